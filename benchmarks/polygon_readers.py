"""How the formats' own readers draw our polygons: python benchmarks/polygon_readers.py FOLDER

FOLDER has `images/` and `boxes.csv`. Needs Ultralytics and supervision, which pgmcore itself never uses.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO

from pgmcore.cli import main


def write_outputs(folder, scratch):
    def masks(boxes, images, output, *options):
        words = [
            boxes,
            *(["--images", images] if images else []),
            "-o",
            scratch / output,
            "--workers",
            1,
            *options,
        ]
        assert main(["masks", *map(str, words)]) == 0

    given = folder / "boxes.csv", folder / "images"
    masks(*given, "rle.json")
    masks(*given, "polygons.json", "--format", "coco-polygons")
    masks(*given, "exact.json", "--format", "coco-polygons", "--tolerance", 0)
    masks(*given, "yolo", "--format", "yolo-dataset")
    masks(scratch / "yolo", None, "back.json")


def by_pycocotools(path):
    coco = COCO(path)
    return {
        Path(coco.imgs[item["image_id"]]["file_name"]).stem: coco.annToMask(item)
        for item in coco.anns.values()
    }


def by_ultralytics(folder, truth):
    """The training loader, at each photo's own size."""
    from ultralytics.data import YOLODataset, utils

    utils.check_font = lambda name: None  # it would download one
    data = utils.check_det_dataset(folder / "data.yaml", autodownload=False)
    dataset = YOLODataset(data["train"], data=data, task="segment", augment=False)
    masks = {}
    for label in dataset.labels:
        name = Path(label["im_file"]).stem
        instances = dataset.update_labels_info(dict(label))["instances"]
        instances.denormalize(*truth[name].shape[::-1])
        masks[name] = utils.polygons2masks(truth[name].shape, instances.segments, color=1)[0]
    return masks


def by_supervision(dataset):
    return {Path(path).stem: found.mask[0] for path, found in dataset.annotations.items()}


def mean_vertices(path):
    return np.mean([sum(map(len, item["segmentation"])) / 2 for item in COCO(path).anns.values()])


def compare(folder, scratch):
    os.environ |= {"YOLO_CONFIG_DIR": str(scratch), "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
    from supervision import DetectionDataset

    write_outputs(folder, scratch)
    yolo, polygons = scratch / "yolo", scratch / "polygons.json"
    truth = by_pycocotools(scratch / "rle.json")
    yolo_paths = (str(yolo / name) for name in ("images/train", "labels/train", "data.yaml"))
    drawn = {
        "YOLO, by Ultralytics": by_ultralytics(yolo, truth),
        "YOLO, by supervision": by_supervision(DetectionDataset.from_yolo(*yolo_paths, force_masks=True)),
        "COCO polygons, by pycocotools": by_pycocotools(polygons),
        "COCO polygons, by supervision": by_supervision(
            DetectionDataset.from_coco(str(folder / "images"), str(polygons), force_masks=True)
        ),
        "YOLO back to COCO, by pycocotools": by_pycocotools(scratch / "back.json"),
    }
    lines = [path.read_text().split() for path in (yolo / "labels/train").glob("*.txt")]
    counts = (
        mean_vertices(polygons),
        np.mean([len(line) // 2 for line in lines]),
        mean_vertices(scratch / "exact.json"),
    )
    print("Mean vertices: COCO {:.0f}, YOLO {:.0f}, along pixel edges {:.0f}".format(*counts))
    print("| Drawn | Mean IoU | Worst | Area |\n|---|---|---|---|")
    for reader, masks in drawn.items():
        pairs = [(masks[name] > 0, mask > 0) for name, mask in truth.items()]
        ious = [(found & mask).sum() / (found | mask).sum() for found, mask in pairs]
        area = np.mean([found.sum() / mask.sum() for found, mask in pairs])
        print(f"| {reader} | {np.mean(ious):.4f} | {min(ious):.3f} | {area - 1:+.1%} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        compare(Path(sys.argv[1]), Path(place))
