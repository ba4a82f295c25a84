import cv2
import numpy as np
import pytest
import skimage.data
from scenes import BOX, PHOTO, TRUTH, iou

from pgmcore import infer
from pgmcore.opencv import grabCut
from pgmcore.opencv.colour_models import mixture_from_model, model_from_mixture

BGR, RECT = np.ascontiguousarray(PHOTO[..., ::-1]), (52, 32, 136, 116)


def started(image=BGR, rect=RECT, rounds=5):
    mask, back, front = np.zeros(image.shape[:2], np.uint8), np.zeros((1, 65)), np.zeros((1, 65))
    returned = grabCut(image, mask, rect, back, front, rounds, cv2.GC_INIT_WITH_RECT)
    assert all(a is b for a, b in zip(returned, (mask, back, front), strict=True))
    return mask, back, front


def test_the_calls_of_opencvs_tutorial():
    mask, back, front = started()
    assert set(np.unique(mask)) == {0, 2, 3}
    assert iou(mask & 1 > 0, TRUTH) > 0.97
    mask[88:92, 100:140], mask[5:8, 5:30] = 0, 1
    certain = mask < 2
    before = mask.copy()
    mask, back, front = grabCut(BGR, mask, None, back, front, 5, cv2.GC_INIT_WITH_MASK)
    np.testing.assert_array_equal(mask[certain], before[certain])
    assert (mask[~certain] >= 2).all() and not (mask & 1)[~TRUTH & ~certain].mean() > 0.05


def test_the_image_is_bgr_and_one_round_is_infer():
    np.testing.assert_array_equal(started(rounds=1)[0] & 1, infer(PHOTO, BOX).mask)


@pytest.mark.parametrize(
    "start", ["strokes", "rough mask", "probable rectangle", "seed", "round seed", "trimap"]
)
def test_masks_as_people_prepare_them(start):
    mask = np.full(TRUTH.shape, 2, np.uint8)
    if start == "strokes":
        mask[90, 90:150], mask[10, 10:230] = 1, 0
    elif start == "rough mask":
        mask[np.roll(TRUTH, 2, 1)] = 3
    elif start == "probable rectangle":
        mask[32:148, 52:188] = 3
    elif start == "seed":
        mask[75:105, 100:140] = 3
    elif start == "round seed":
        cv2.circle(mask, (120, 90), 15, 3, cv2.FILLED)
    else:
        inner, outer = (
            change(TRUTH.astype(np.uint8), np.ones((21, 21))) for change in (cv2.erode, cv2.dilate)
        )
        mask[outer == 0], mask[inner == 1] = 0, 1
    grabCut(BGR, mask, None, None, None, 3, cv2.GC_INIT_WITH_MASK)
    assert iou(mask & 1 > 0, TRUTH) > 0.95


def test_the_models_are_the_colours_in_opencvs_layout_and_opencv_can_use_them():
    mask, back, front = started()
    weights, means, covariances = front[0, :5], front[0, 5:20].reshape(5, 3), front[0, 20:].reshape(5, 3, 3)
    assert weights.sum() == pytest.approx(1) and (weights > 0).sum() >= 3
    np.testing.assert_allclose(weights @ means, BGR[TRUTH].mean(0), atol=2)
    assert (np.linalg.eigvalsh(covariances[weights > 0]) > 0).all()
    np.testing.assert_allclose(model_from_mixture(mixture_from_model(front)), front, rtol=0.02, atol=0.3)
    mask[mask > 0] = 3
    cv2.grabCut(BGR, mask, None, back, front, 1, cv2.GC_EVAL_FREEZE_MODEL)
    assert iou(mask & 1 > 0, TRUTH) > 0.97


def test_frozen_models_stay_and_decide_while_others_are_refitted():
    image = skimage.data.coffee()[..., ::-1]
    mask, back, front = started(image, (71, 10, 417, 385))
    masks = []
    for models in ((back, front), (front, back)):
        copies = [model.copy() for model in models]
        masks.append(grabCut(image, mask.copy(), None, *copies, 1, cv2.GC_EVAL_FREEZE_MODEL)[0])
        np.testing.assert_array_equal(copies, models)
    assert (masks[0] != masks[1]).mean() > 0.005
    refitted = grabCut(image, mask, None, front.copy(), back.copy(), 3)[2]
    mean_colour = [model[0, :5] @ model[0, 5:20].reshape(5, 3) for model in (refitted, front, back)]
    assert abs(mean_colour[0] - mean_colour[1]).sum() < abs(mean_colour[0] - mean_colour[2]).sum() / 2


def test_opencvs_own_models_are_accepted():
    mask, back, front = cv2.grabCut(BGR, None, RECT, None, None, 1, cv2.GC_INIT_WITH_RECT)
    assert iou(grabCut(BGR, mask, None, back, front, 1, cv2.GC_EVAL)[0] & 1 > 0, TRUTH) > 0.97


def test_no_iterations_only_initialise():
    mask, _, front = started(rounds=0)
    assert (mask[32:148, 52:188] == 3).all() and mask.sum() == 3 * 136 * 116 and front.any()
    assert not grabCut(BGR, np.zeros_like(mask), None, None, None, 5)[0].any()


def test_the_documented_departures():
    mask = grabCut(BGR, None, (-20, -10, 208, 158), None, None, 0, cv2.GC_INIT_WITH_RECT)[0]
    assert mask[:148, :188].all() and not mask[148:].any() and not mask[:, 188:].any()
    assert iou(started(rect=(0, 0, 240, 180))[0] & 1 > 0, TRUTH) > 0.95


def test_views_and_one_channel_masks_are_written_in_place():
    larger = np.zeros((200, 300, 1), np.uint8)
    returned = grabCut(
        img=BGR, mask=larger[:180, :240], rect=RECT, bgdModel=None, fgdModel=None, iterCount=1, mode=0
    )[0]
    assert returned.shape == (180, 240, 1) and iou(larger[:180, :240, 0] & 1 > 0, TRUTH) > 0.97


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"img": BGR[..., 0]}, -5),
        ({"img": BGR.astype(np.float32)}, -5),
        ({"rect": (1.5, 2, 30, 40)}, -5),
        ({"rect": (10, 10, 0, 0)}, -215),
        ({"rect": (400, 10, 20, 20)}, -215),
        ({"bgdModel": np.zeros((1, 64))}, -5),
        ({"iterCount": 1.5}, -5),
        ({"mode": 1, "mask": None}, -5),
        ({"mode": 1, "mask": np.full(TRUTH.shape, 7, np.uint8)}, -5),
        ({"mode": 1}, -215),
    ],
)
def test_errors_are_opencvs(change, code):
    call = {
        "img": BGR,
        "mask": np.zeros(TRUTH.shape, np.uint8),
        "rect": RECT,
        "bgdModel": None,
        "fgdModel": None,
    }
    for function in (cv2.grabCut, grabCut):
        with pytest.raises(cv2.error) as caught:
            function(**{**call, "iterCount": 1, "mode": 0, **change})
    assert caught.value.code == code
