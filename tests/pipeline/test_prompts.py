"""Strokes, priors, and no prompt at all."""

import numpy as np
import pytest
from PIL import Image
from scenes import BOX, PHOTO, TRUTH, compose, ellipse, iou

from pgmcore import Config, Session, infer

LEFT, RIGHT = ellipse((180, 360), (90, 90), (55, 60)), ellipse((180, 360), (270, 90), (55, 60))
TWINS = compose(LEFT | RIGHT)
both_methods = pytest.mark.parametrize("config", [Config(), Config.paper()], ids=["default", "paper"])


def marked(shape, *areas):
    marks = np.zeros(shape, bool)
    for area in areas:
        marks[area] = True
    return marks


@both_methods
def test_strokes_alone_give_the_object(config):
    front, back = (
        marked(TRUTH.shape, np.s_[90, 80:160]),
        marked(TRUTH.shape, np.s_[15, 20:220], np.s_[20:160, 20]),
    )
    assert iou(infer(PHOTO, foreground=front, background=back, config=config).mask, TRUTH) > 0.95


def test_strokes_may_be_one_bit_images():
    # Pillow's booleans are bytes of 255.
    front, back = marked(TRUTH.shape, np.s_[36, 55:70]), marked(TRUTH.shape, np.s_[90, 100:140])
    result = infer(PHOTO, BOX, foreground=Image.fromarray(front), background=Image.fromarray(back))
    assert result.mask[front].all() and not result.mask[back].any()


def test_a_very_tall_and_narrow_image_is_cut_like_any_other():
    truth = marked((12, 9000), np.s_[3:9, 1000:7000])
    photo, back = compose(truth), marked(truth.shape, np.s_[3, 1000])
    tall = infer(photo.swapaxes(0, 1), (1, 500, 11, 8000), background=back.T, prior=truth[::2, ::50].T)
    assert iou(tall.mask, truth.T) > 0.9 and not tall.mask[1000, 3]
    np.testing.assert_array_equal(tall.cutout()[tall.alpha == 1, :3], photo.swapaxes(0, 1)[tall.alpha == 1])
    session = Session(photo.swapaxes(0, 1))
    session.add_stroke((3, 1000), foreground=False, radius=0)
    for box in ((1, 500, 11, 8000), (1, 500, 11, 3000), None):
        session.set_box(box)
        expected = infer(photo.swapaxes(0, 1), box, background=back.T)
        np.testing.assert_array_equal(session.result.probability, expected.probability)


def test_a_click_picks_one_of_two_like_objects():
    for wanted, x in ((LEFT, 90), (RIGHT, 270)):
        assert iou(infer(TWINS, foreground=marked(LEFT.shape, np.s_[90, x])).mask, wanted) > 0.9


@both_methods
def test_every_marked_pixel_keeps_its_label(config):
    # Side by side within one superpixel, against the evidence, and far outside the box.
    front = marked(TRUTH.shape, np.s_[90, 100:140], np.s_[2, 3], np.s_[36, 55:70], np.s_[170:, 230])
    back = marked(TRUTH.shape, np.s_[91, 100:140], np.s_[70, 120])
    result = infer(PHOTO, BOX, foreground=front, background=back, config=config)
    for values in (result.mask, result.probability, result.alpha):
        assert (values[front] == 1).all() and (values[back] == 0).all()
    np.testing.assert_array_equal(result.cutout()[2, 3], [*PHOTO[2, 3], 255])


def test_a_correction_removes_its_own_region_and_leaves_distant_ones():
    box = (28, 22, 332, 158)
    before = infer(TWINS, box).mask
    after = infer(
        TWINS, box, background=marked(LEFT.shape, np.s_[88:92, 240:300], np.s_[55:125, 268:272])
    ).mask
    assert iou(before, LEFT | RIGHT) > 0.9
    assert after[RIGHT].mean() < 0.2
    assert iou(after[:, :150], before[:, :150]) > 0.999


@both_methods
def test_a_coarse_prior_comes_back_sharp(config):
    prior = np.asarray(Image.fromarray(RIGHT.astype(np.float32)).resize((22, 11), Image.Resampling.BOX))
    assert iou(infer(TWINS, prior=prior, config=config).mask, RIGHT) > 0.97


def test_a_prior_that_sees_nothing_gives_a_flagged_empty_mask():
    result = infer(PHOTO, prior=np.full((8, 8), 0.1))
    assert result.flags == {"empty"} and not result.mask.any() and not result.cutout().any()


def test_no_prompt_gives_the_main_object():
    small = ellipse(centre=(150, 80), radii=(35, 40))
    assert iou(infer(compose(small)).mask, small) > 0.95
