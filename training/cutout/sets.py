"""The public training sets, and how plain copies of them are packed into one form."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import scipy.io
from numpy.typing import NDArray

from pgmcore.files.atomic import atomic_write

from . import teacher

Array = NDArray[Any]
LONGEST_SIDE = 640
COCO_COPIES = ("coco_yolo", "COCO128", "COCO-MINI", "COCO_Tiny", "tiny_coco_dataset")


class Folders(NamedTuple):
    data: Path  # the small sets, and the benchmark sets whose photos are left out
    copies: Path  # a checkout of each larger set, under its repository's name


class Labelled(NamedTuple):
    name: str  # the same for all crops of one photo
    image: Path
    labels: Array  # 0, then one number for each object


@dataclass(frozen=True)
class TrainingSet:
    read: Callable[[Folders], Iterable[Labelled]]
    share: float  # of the training views, relative to the other sets
    traced: bool = False  # the outlines are right to the pixel; polygons are not
    salient: bool = False  # the objects together are the photo's subject
    parts: bool = False  # the labels are parts of one object, which one click would not single out
    overhead: bool = False  # any way up is natural


def _left_out(folders: Folders) -> set[str]:
    return set((folders.data / "not-for-training.txt").read_text().split())


def _grey(path: Path) -> Array:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))


def _pairs(images: Path, masks: Path, is_object: Callable[[Array], Array] = lambda grey: grey > 127) -> Any:
    """Photos and binary masks whose sorted names correspond."""
    photos = sorted(images.glob("*.jpg"), key=lambda path: path.stem)
    for image, mask in zip(photos, sorted(masks.iterdir(), key=lambda path: path.stem), strict=True):
        yield Labelled(image.stem, image, is_object(_grey(mask)).astype(np.uint8))


def _separate(photos: Iterable[Labelled]) -> Iterator[Labelled]:
    """Number the objects that do not touch. Small pieces belong to the largest object."""
    for photo in photos:
        _, pieces, statistics, _ = cv2.connectedComponentsWithStats(photo.labels)
        areas = statistics[1:, cv2.CC_STAT_AREA]
        if len(areas):
            owners = np.where(areas > 0.3 * areas.max(), np.arange(len(areas)), areas.argmax())
            yield photo._replace(labels=np.r_[0, 1 + owners][pieces])


def _polygons(annotations: Path, photo_named: Callable[[str], Path]) -> Iterator[Labelled]:
    content = json.loads(annotations.read_text())
    objects = defaultdict(list)
    for annotation in sorted(content["annotations"], key=lambda annotation: -annotation["area"]):
        if not annotation.get("iscrowd") and isinstance(annotation["segmentation"], list):
            objects[annotation["image_id"]].append(annotation["segmentation"])
    for image in content["images"]:
        # Drawn three times as large, since OpenCV also fills the pixels that an outline only touches.
        labels = np.zeros((3 * image["height"], 3 * image["width"]), np.uint8)
        for number, polygons in enumerate(objects[image["id"]][:255], 1):
            for polygon in polygons:
                cv2.fillPoly(labels, [(3 * np.reshape(polygon, (-1, 2))).astype(np.int32)], (number,))
        path = photo_named(image["file_name"])
        yield Labelled(path.stem, path, labels[1::3, 1::3])


def _duts(folders: Folders) -> Iterator[Labelled]:
    root = folders.copies / "DUTS-TR"
    return _separate(_pairs(root / "DUTS-TR-Image", root / "DUTS-TR-Mask"))


def _crops(folders: Folders, prefix: str) -> Iterator[Labelled]:
    for photo in _pairs(folders.data / "cutout-train/images", folders.data / "cutout-train/masks"):
        if photo.name.startswith(prefix):
            yield photo._replace(name=photo.name.split("_")[-1])


def _coco_photos(folders: Folders) -> dict[str, Path]:
    return {path.name: path for copy in COCO_COPIES for path in (folders.copies / copy).rglob("*.jpg")}


def _coco(folders: Folders) -> Iterator[Labelled]:
    return _polygons(folders.data / "coco-train/instances.json", _coco_photos(folders).__getitem__)


def _thumbnail(path: Path) -> Array:
    small = cv2.resize(_grey(path), (16, 16), interpolation=cv2.INTER_AREA).ravel().astype(float)
    return np.asarray((small - small.mean()) / (16 * small.std()))


def _camouflaged(folders: Folders) -> Iterator[Labelled]:
    """CAMO shares photos with `ecssd250` under other names."""
    benchmark = np.array([_thumbnail(path) for path in (folders.data / "ecssd250/images").iterdir()])
    for photo in _pairs(folders.data / "camo/train/images", folders.data / "camo/train/masks"):
        if (benchmark @ _thumbnail(photo.image)).max() < 0.9:
            yield photo


def _pets(folders: Folders) -> Iterator[Labelled]:
    root = folders.copies / "Sample_Pets_dataset"
    for image in sorted(root.glob("images/*.jpg")):
        # 1 is the animal and 2 the background. The outline is put in the middle of the band between them.
        trimap = _grey(root / "trimaps" / f"{image.stem}.png")
        to_animal, to_background = (
            cv2.distanceTransform((trimap != value).astype(np.uint8), cv2.DIST_L2, 3) for value in (1, 2)
        )
        yield Labelled(image.stem, image, (to_animal < to_background).astype(np.uint8))


def _garments(folders: Folders) -> Iterator[Labelled]:
    root = folders.copies / "clothing-co-parsing"
    for path in sorted(root.glob("annotations/pixel-level/*.mat")):
        yield Labelled(path.stem, root / "photos" / f"{path.stem}.jpg", scipy.io.loadmat(path)["groundtruth"])


def _bags(folders: Folders) -> Any:
    root = folders.copies / "pytorch-FCN-easiest-demo"
    return _pairs(root / "bag_data", root / "bag_data_msk", lambda grey: grey < 128)


def _car_parts(folders: Folders) -> Iterator[Labelled]:
    for split in ("trainingset", "testset"):
        root = folders.copies / "Car-Parts-Segmentation" / split
        yield from _polygons(root / "annotations.json", (root / "JPEGImages").joinpath)


def _polyps(folders: Folders) -> Iterator[Labelled]:
    root = folders.copies / "effisegnet/Kvasir-SEG/train"
    return _separate(_pairs(root / "images", root / "masks"))


def _lesions(folders: Folders) -> Any:
    root = folders.copies / "melanoma_segmentation"
    return _pairs(root / "trainx", root / "trainy")


def _in_domains120(folders: Folders, name: str) -> bool:
    return (folders.data / "domains120/masks" / f"{name}.png").exists()


def _nuclei(folders: Folders) -> Iterator[Labelled]:
    for folder in sorted((folders.copies / "kaggle-dsbowl-2018-dataset-fixes/stage1_train").iterdir()):
        if not _in_domains120(folders, f"nucleus-{folder.name[:8]}"):
            image = next(folder.glob("images/*.png"))
            labels = np.zeros_like(_grey(image))
            for number, mask in enumerate(sorted(folder.glob("masks/*.png"))[:255], 1):
                labels[_grey(mask) > 127] = number
            yield Labelled(folder.name[:8], image, labels)


def _aerial(folders: Folders) -> Iterator[Labelled]:
    inner = "NWPU VHR-10_dataset_coco"
    photos = folders.copies / "DeepLab_NWPU-VHR-10_Dataset_coco" / inner / "positive image set"
    for photo in _polygons(
        folders.copies / "VHR-10_dataset_coco" / inner / "annotations.json", photos.joinpath
    ):
        if not _in_domains120(folders, f"aerial-{photo.name}"):
            yield photo


def _people(folders: Folders, as_subject: bool) -> Iterator[Labelled]:
    for path, labels in teacher.people(folders.copies / "coco_yolo/coco", as_subject):
        yield Labelled(path.stem, path, labels)


def _belongings(folders: Folders) -> Iterator[Labelled]:
    """In the COCO photos that have no masks."""
    images = json.loads((folders.data / "coco-train/instances.json").read_text())["images"]
    passed_over = _left_out(folders) | {Path(image["file_name"]).stem for image in images}
    photos = sorted(path for path in _coco_photos(folders).values() if path.stem not in passed_over)
    for path, labels in teacher.detected_things(photos):
        yield Labelled(path.stem, path, labels)


def _things(folders: Folders) -> Iterator[Labelled]:
    for path, labels in teacher.main_objects(folders.copies / "Caltech101-dataset/101_ObjectCategories"):
        yield Labelled(f"{path.parent.name}-{path.stem}", path, labels)


SETS = {
    "duts": TrainingSet(_duts, 36, traced=True, salient=True),
    "ecssd": TrainingSet(lambda folders: _crops(folders, "ecssd"), 5, traced=True, salient=True),
    "coco": TrainingSet(_coco, 19),
    "coco-crops": TrainingSet(lambda folders: _crops(folders, "coco"), 6),
    "camouflaged": TrainingSet(_camouflaged, 3, salient=True),
    "pets": TrainingSet(_pets, 1, salient=True),
    "garments": TrainingSet(_garments, 5, salient=True, parts=True),
    "bags": TrainingSet(_bags, 1, salient=True),
    "car-parts": TrainingSet(_car_parts, 2, parts=True),
    "polyps": TrainingSet(_polyps, 3.5, overhead=True),
    "lesions": TrainingSet(_lesions, 3.5, overhead=True),
    "nuclei": TrainingSet(_nuclei, 3, overhead=True),
    "aerial": TrainingSet(_aerial, 4, overhead=True),
    "people": TrainingSet(lambda folders: _people(folders, as_subject=True), 7, salient=True),
    "passers-by": TrainingSet(lambda folders: _people(folders, as_subject=False), 4),
    "belongings": TrainingSet(_belongings, 10),
    "things": TrainingSet(_things, 6, salient=True),
}


def pack(name: str, folders: Folders, target: Path) -> None:
    """Write a set as one `.npz` with the bytes of a JPEG and of a PNG of labels for each photo."""
    left_out = _left_out(folders)
    arrays = {}
    for index, photo in enumerate(SETS[name].read(folders)):
        if photo.name in left_out or not photo.labels.any():
            continue
        encoded = np.fromfile(photo.image, np.uint8)
        image = cv2.imdecode(encoded, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        labels: Array = photo.labels.astype(np.uint8)
        if image is None or image.shape[:2] != labels.shape:
            print(f"{photo.image} is unreadable or differs in size from its mask; left out")
            continue
        # Seen from overhead, objects are small and need every pixel.
        scale = 1 if SETS[name].overhead else LONGEST_SIDE / max(labels.shape)
        if scale < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            labels = cv2.resize(labels, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        if scale < 1 or photo.image.suffix != ".jpg":
            encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 93])[1]
        arrays[f"{index} {photo.name} image"] = encoded
        arrays[f"{index} {photo.name} labels"] = cv2.imencode(".png", labels)[1]
    with atomic_write(target) as file:
        np.savez(file, allow_pickle=False, **arrays)
    print(f"packed {len(arrays) // 2} photos of {name}", flush=True)
