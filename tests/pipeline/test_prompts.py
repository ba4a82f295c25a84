"""Strokes, priors, no prompt at all, and the Session."""

import numpy as np
import pytest
from PIL import Image
from scenes import BOX, PHOTO, TRUTH, compose, ellipse, iou

from pgmcore import Config, Session, _core, infer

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


def test_a_very_tall_and_narrow_image_gives_the_result_of_its_transpose():
    truth = marked((12, 9000), np.s_[3:9, 1000:7000])
    photo, back = compose(truth), marked(truth.shape, np.s_[5, 2000])
    wide = infer(photo, (500, 1, 8000, 11), background=back, prior=truth[::2, ::50])
    tall = infer(photo.swapaxes(0, 1), (1, 500, 11, 8000), background=back.T, prior=truth[::2, ::50].T)
    assert iou(tall.mask, truth.T) > 0.9 and not tall.mask[2000, 5]
    np.testing.assert_array_equal(tall.probability, wide.probability.T)
    np.testing.assert_array_equal(tall.cutout()[tall.alpha == 1, :3], photo.swapaxes(0, 1)[tall.alpha == 1])
    session = Session(photo.swapaxes(0, 1))
    session.add_stroke((5, 2000), foreground=False, radius=0)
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
    np.testing.assert_array_equal(after[:, :150], before[:, :150])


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


def test_a_session_equals_infer_with_the_same_prompts_and_the_later_stroke_wins():
    session = Session(PHOTO)
    session.set_box(BOX)
    assert session.result.mask.any()
    session.add_stroke([(100, 90), (140, 90)], radius=0)
    session.add_stroke([(120, 80), (120, 100)], foreground=False, radius=0)
    back = marked(TRUTH.shape, np.s_[80:101, 120])
    expected = infer(PHOTO, BOX, foreground=marked(TRUTH.shape, np.s_[90, 100:141]) & ~back, background=back)
    np.testing.assert_array_equal(session.result.probability, expected.probability)


def test_reusing_edge_work_changes_nothing_on_a_large_photo():
    photo = np.asarray(Image.fromarray(PHOTO).resize((1200, 900)))
    box, session = 5 * np.array(BOX), Session(photo)
    session.set_box(box)
    back = np.zeros(photo.shape[:2], bool)
    for x, y in ((330, 450), (600, 230), (850, 500)):
        assert session.result.mask[y, x]
        session.add_stroke((x, y), foreground=False, radius=0)
        back[y, x] = True
        np.testing.assert_array_equal(
            session.result.probability, infer(photo, box, background=back).probability
        )


def test_undo_and_redo_retrace_every_step():
    session = Session(PHOTO)
    edits = [
        lambda: session.add_stroke((120, 90)),
        lambda: session.set_box(BOX),
        lambda: session.add_stroke([(90, 70), (150, 75)], foreground=False, radius=6),
        lambda: session.add_stroke([(-50, -50), (-40, -40)]),
        lambda: session.set_box((60, 40, 130, 140)),
        lambda: session.set_box(None),
    ]
    seen = [session.result.probability]
    for edit in edits:
        edit()
        seen.append(session.result.probability)
    for expected in seen[-2::-1]:
        assert session.undo()
        np.testing.assert_array_equal(session.result.probability, expected)
    assert not session.undo()
    for expected in seen[1:]:
        assert session.redo()
        np.testing.assert_array_equal(session.result.probability, expected)
    session.undo()
    session.add_stroke((5, 5))
    assert not session.redo()


def test_a_stroke_reuses_the_scene_and_the_session_keeps_its_own_image():
    photo = PHOTO.copy()
    session = Session(photo, threads=1)
    photo[:] = 0
    session.set_box(BOX)
    assert iou(session.result.mask, TRUTH) > 0.97
    _core.take_stage_seconds()
    session.add_stroke((120, 90), foreground=False)
    assert not session.result.mask[90, 120]
    ran = {stage for stage, seconds in _core.take_stage_seconds().items() if seconds}
    assert "solver" in ran and not ran & {"pixels", "predictor", "superpixels", "gaussians"}


@pytest.mark.parametrize(
    ("points", "radius"), [([], 3), ([(1, 2, 3)], 3), ([(np.nan, 2)], 3), ([(1, 2)], -1)]
)
def test_a_bad_stroke_is_refused_and_not_recorded(points, radius):
    session = Session(PHOTO)
    with pytest.raises(ValueError, match=r"points|radius"):
        session.add_stroke(points, radius=radius)
    assert not session.undo()
