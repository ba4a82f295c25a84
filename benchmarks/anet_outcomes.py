"""Write the shipped ANet's tables in docs/anet.md: python benchmarks/anet_outcomes.py ../shared/data"""

import functools
import sys
from collections import Counter
from pathlib import Path

from tables import share, write_table

import anet
from anet.scoring.scorer import score_model
from anet.training.samples import split

data = Path(sys.argv[1])
model = anet.load_predictor(device="cpu")
model.predict = functools.cache(model.predict)
OPTIONS = {"refine": False, "fused": True, "second_look": None}  # as `score_model` passes them
STATUSES = "present", "visible", "empty"


def samples(part):
    camo = data / "camo" / part
    return anet.find_samples(camo / "images", camo / "masks", [data / "coco-negatives" / part / "images"])


def outcomes(label, photos):
    counts = Counter(model.predict(photo.image, **OPTIONS).status for photo in photos)
    return [label, str(len(photos)), *(f"{counts[status] / len(photos):.1%}" for status in STATUSES)]


test, validation = samples("test"), split(samples("train"), 0.1)[1]
sets = {
    "Camouflaged (`camo/test`)": [sample for sample in test if sample.mask],
    "Camouflaged, with more people (validation)": [sample for sample in validation if sample.mask],
    "Everyday scenes (`coco-negatives/test`)": [sample for sample in test if not sample.mask],
    "Plain objects (`grabcut50`)": anet.find_frames(data / "grabcut50/images"),
    "Animals on trail cameras (`trap-animals`)": anet.find_frames(data / "trap-animals/images"),
    "Empty habitat (`empty-scenes`)": anet.find_frames(data / "empty-scenes/images"),
}
header = ["Photos", "Count", *(f"`{status}`" for status in STATUSES)]
write_table("anet.md", "outcomes", header, [outcomes(*each) for each in sets.items()])

# The paper's best figures, on its own 250 + 250 photos.
MEASURES = [
    ("CAMO: S-measure", ".682", "fair_objects", "s_measure"),
    ("CAMO: MAE", ".120", "fair_objects", "mae"),
    ("CAMO: IoU at 0.5", ".498", "fair_objects", "iou_fixed"),
    ("CAMO: weighted F", ".484", "fair_objects", "weighted_f"),
    ("CAMO: mean E", ".685", "fair_objects", "e_measure"),
    ("With negatives, authors' rules: MAE", ".063", "authors_all", "mae"),
    ("With negatives, authors' rules: IoU at 0.5", ".727", "authors_all", "iou_fixed"),
    ("Classification accuracy", ".914", "authors_all", "accuracy"),
]
scores = [score_model(model, part) for part in (test, validation)]
rows = [
    [label, paper, *(share(each[group][name]) for each in scores)] for label, paper, group, name in MEASURES
]
write_table("anet.md", "maps", ["The fused map", "The paper's best", "Test", "Validation"], rows)
