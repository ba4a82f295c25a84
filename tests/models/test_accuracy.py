"""Both models, on scikit-image's photos and on the benchmark sets."""

import functools
import io
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
import skimage.filters
import skimage.segmentation
from scipy import ndimage

from pgmcore import Session, infer
from pgmcore.formats.labelled import labelled_cases
from pgmcore.inputs.prompts import bounding_box
from pgmcore.models import from_weights


@pytest.fixture(params=["fast", "best"])
def model(request):
    if request.param == "best":
        request.getfixturevalue("dinov2_file")
    return request.param


def disc(shape, centre, radius):
    return cv2.circle(np.zeros(shape, np.uint8), centre, radius, 1, cv2.FILLED) > 0


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


# The centre and radius of a coin in each row.
COINS = [((335, 44), 29), ((206, 124), 19), ((347, 186), 31), ((114, 266), 21)]


@pytest.mark.parametrize(("centre", "radius"), COINS)
def test_one_click_picks_one_coin(model, centre, radius):
    coins = skimage.data.coins()
    assert iou(infer(coins, points=[centre], model=model).mask, disc(coins.shape, centre, radius)) > 0.8


def test_a_background_click_on_a_hub_takes_out_the_hub(model):
    rng = np.random.default_rng(0)
    tyre, hub = (disc((300, 300), (150, 150), radius) for radius in (110, 45))
    colours = np.array([(150, 170, 120), (35, 35, 40), (190, 190, 200)])[tyre.astype(int) + hub]
    photo = (colours + rng.normal(0, 6, colours.shape)).clip(0, 255).astype(np.uint8)
    session = Session(photo, model=model)
    session.set_box((35, 35, 265, 265))
    session.set_mask(tyre)
    session.add_stroke((150, 150), foreground=False, radius=0)
    assert iou(session.result.mask, tyre & ~hub) > 0.95


def test_a_background_click_on_a_shirt_takes_out_the_shirt(model, shared_data):
    case = next(case for case in labelled_cases(shared_data / "grabcut50") if case.name == "person8")
    assert iou(three_clicks(case.image, case.truth, model), case.truth) > 0.8


def test_a_correction_leaves_distant_parts_alone(model, shared_data):
    session = Session(next(shared_data.glob("grabcut50/images/person2.*")), model=model)
    session.add_stroke([(346, 152), (346, 282)])
    before = session.result.mask
    session.add_stroke((382, 117), foreground=False)
    changed = np.argwhere(session.result.mask != before)
    assert np.hypot(*(changed - (117, 382)).T).max(initial=0) < 100


# A hundredth under what was measured, on every second photo.
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("grabcut50", {"fast": 0.932, "best": 0.964}),
        ("people60", {"fast": 0.883, "best": 0.913}),
        ("coco100", {"fast": 0.839, "best": 0.867}),
    ],
)
def test_boxes_keep_their_accuracy(model, shared_data, name, least):
    cases = list(labelled_cases(shared_data / name))[::2]
    ious = [case.error_and_iou(infer(case.image, case.box, model=model).mask)[1] for case in cases]
    assert np.mean(ious) > least[model]


def test_the_weights_of_0_2_0_open_and_give_its_mask():
    released = subprocess.run(
        ["git", "show", "0435d99:src/pgmcore/weights.npz"], cwd=Path(__file__).parent, capture_output=True
    )
    if released.returncode:
        pytest.skip("needs the repository's history")
    model = from_weights(dict(np.load(io.BytesIO(released.stdout))))
    result = infer(skimage.data.coffee(), (70, 10, 488, 395), model=model)
    assert result.mask.sum() == pytest.approx(112819, rel=0.002)
    assert result.score == pytest.approx(0.889, abs=0.005)


def three_clicks(image, truth, model):
    """The mask after each click has gone to the deepest point of the remaining error."""
    session, mask = Session(image, model=model), np.zeros_like(truth)
    for _ in range(3):
        depth = sum(
            ndimage.distance_transform_edt(np.pad(wrong, 1)) for wrong in (truth & ~mask, mask & ~truth)
        )
        y, x = np.unravel_index(depth[1:-1, 1:-1].argmax(), truth.shape)
        session.add_stroke((x, y), foreground=bool(truth[y, x]), radius=0)
        mask = session.result.mask
    return mask


def test_clicks_keep_their_accuracy(model, shared_data):
    cases = list(labelled_cases(shared_data / "coco100"))[::2]
    ious = [case.error_and_iou(three_clicks(case.image, case.truth, model))[1] for case in cases]
    assert np.mean(ious) > {"fast": 0.82, "best": 0.885}[model]


@functools.cache
def bundled_objects():
    """Photos and true masks that need no data set: the coins, and a horse's outline between two photos."""
    coins = skimage.data.coins()
    seeds = (coins < 30) + 2 * (coins > 150)
    found = ndimage.binary_fill_holes(
        skimage.segmentation.watershed(skimage.filters.sobel(coins), seeds) == 2
    )
    labels, count = ndimage.label(found)
    cases = [(coins, labels == n) for n in range(1, count + 1) if 1000 < (labels == n).sum() < 3500][::2]
    horse = np.pad(~skimage.data.horse(), 50)
    photos = [skimage.data.chelsea(), skimage.data.rocket(), skimage.data.coffee(), skimage.data.astronaut()]
    photos = [cv2.resize(photo, horse.shape[::-1]) for photo in photos]
    fur = [cv2.resize(photo[150:260, 150:280], horse.shape[::-1]) for photo in photos[:2]]
    return cases + [
        (np.where(horse[..., None], fur[k], back), horse)
        for k in (0, 1)
        for back in photos
        if back is not photos[k]
    ]


def test_boxes_keep_their_accuracy_on_bundled_photos(model):
    ious = [
        iou(infer(image, bounding_box(truth), model=model).mask, truth) for image, truth in bundled_objects()
    ]
    assert np.mean(ious) > {"fast": 0.926, "best": 0.911}[model]


def test_clicks_keep_their_accuracy_on_bundled_photos(model):
    ious = [iou(three_clicks(image, truth, model), truth) for image, truth in bundled_objects()]
    assert np.mean(ious) > {"fast": 0.91, "best": 0.943}[model]
