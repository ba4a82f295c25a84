"""Clicks and strokes in order: each amends the mask before it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import BOX, PHOTO, TRUTH, compose, ellipse, iou
from scipy import ndimage

from pgmcore import Config, Session, _core, editing, infer

LEFT, RIGHT = ellipse((180, 360), (90, 90), (55, 60)), ellipse((180, 360), (270, 90), (55, 60))
TWINS = compose(LEFT | RIGHT)
clicks = st.lists(st.tuples(st.integers(0, 359), st.integers(0, 179), st.booleans()), min_size=1, max_size=5)
boxes = st.sampled_from([None, (28, 22, 152, 158), (28, 22, 332, 158)])


@given(boxes, clicks, st.sampled_from([Config(), Config.paper(votes=1)]))
def test_a_click_changes_one_region_in_its_own_direction_and_infer_agrees(box, clicks, config):
    clicks = [(90, 90, True), *clicks]
    session, marks, before = Session(TWINS, config=config), {}, None
    if box:
        session.set_box(box)
    for x, y, foreground in clicks:
        session.add_stroke((x, y), foreground, radius=0)
        marks[y, x] = foreground
        mask = session.result.mask
        assert all(mask[place] == label for place, label in marks.items())
        if before is not None:
            regions, count = ndimage.label(mask != before, np.ones((3, 3)))
            assert count == (before[y, x] != foreground) and (mask[regions > 0] == foreground).all()
        before = mask
    at_once = infer(TWINS, box, points=np.array(clicks)[:, :2], labels=np.array(clicks)[:, 2], config=config)
    np.testing.assert_array_equal(at_once.probability, session.result.probability)
    assert at_once.score == session.result.score


def test_the_first_foreground_click_picks_the_object():
    assert iou(infer(TWINS, points=[(270, 90)]).mask, RIGHT) > 0.95
    assert iou(infer(TWINS, points=[(90, 90), (270, 90)], labels=[0, 1]).mask, RIGHT) > 0.95


def test_later_clicks_add_an_object_and_remove_one():
    assert iou(infer(TWINS, points=[(270, 90), (90, 90)]).mask, LEFT | RIGHT) > 0.95
    assert iou(infer(TWINS, (28, 22, 332, 158), points=[(270, 90)], labels=[0]).mask, LEFT) > 0.95


def test_a_click_at_the_outline_stays_local_and_one_well_inside_takes_the_part():
    left_end = TRUTH & (np.arange(TRUTH.shape[1]) < 90)

    def added_by(point):
        session = Session(PHOTO)
        session.set_box(BOX)
        session.set_mask(left_end)
        session.add_stroke(point, radius=0)
        return session.result.mask & ~left_end

    assert iou(added_by((130, 90)), TRUTH & ~left_end) > 0.95
    near_the_outline = np.argwhere(added_by((96, 90)))
    assert len(near_the_outline) > 100 and np.hypot(*(near_the_outline - (90, 96)).T).max() < 25


def test_a_main_object_that_has_been_seen_is_amended_and_not_replaced():
    session = Session(PHOTO)
    seen = session.result.mask
    session.add_stroke((10, 10), radius=0)
    assert seen.any() and session.result.mask[seen].all() and session.result.mask[10, 10]


def test_a_given_mask_stays_exact_away_from_the_stroke():
    # Too small all round, so the model disagrees with its whole outline, and lacking its right side.
    rough = ndimage.binary_erosion(TRUTH)
    rough[:, 150:] = False
    session = Session(PHOTO)
    session.set_box((0, 0, 30, 30))
    session.set_mask(rough)
    np.testing.assert_array_equal(session.result.mask, rough)
    np.testing.assert_array_equal(session.result.cutout()[90, 120], [*PHOTO[90, 120], 255])
    session.add_stroke([(160, 75), (160, 105)], radius=2)
    assert iou(session.result.mask[:, 150:], TRUTH[:, 150:]) > 0.9
    np.testing.assert_array_equal(session.result.mask[:, :110], rough[:, :110])


def test_a_given_mask_overrules_earlier_strokes_and_may_be_empty():
    session = Session(TWINS)
    session.add_stroke((90, 90))
    session.set_mask(np.zeros_like(LEFT))
    assert session.result.flags == {"empty"}
    session.add_stroke((20, 20), foreground=False)
    assert session.result.flags == {"empty"} and not session.result.mask.any()
    session.add_stroke((270, 90))
    assert iou(session.result.mask, RIGHT) > 0.95
    with pytest.raises(ValueError, match="mask must have the image's shape"):
        session.set_mask(LEFT.T)


def test_a_new_box_drops_the_strokes_outside_it_and_undo_brings_them_back():
    session = Session(TWINS)
    session.set_box((28, 22, 152, 158))
    session.add_stroke([(80, 90), (100, 90)])
    session.add_stroke([(100, 100), (270, 100)], foreground=False, radius=0)
    session.set_box((208, 22, 332, 158))
    assert not session.result.mask[:, :200].any() and not session.result.mask[100, 270]
    session.undo()
    assert session.result.probability[90, 90] == 1


def test_a_background_stroke_does_not_take_the_whole_object():
    session = Session(np.where(TRUTH[..., None], (200, 40, 40), (40, 140, 180)).astype(np.uint8))
    session.set_box(BOX)
    session.add_stroke([(70, 90), (170, 90)], foreground=False)
    assert not session.result.mask[90, 70:171].any() and session.result.mask[TRUTH].mean() > 0.1


def test_the_later_stroke_wins():
    session = Session(PHOTO)
    session.add_stroke([(100, 90), (140, 90)], radius=0)
    session.add_stroke([(120, 80), (120, 100)], foreground=False, radius=0)
    for _ in range(2):
        np.testing.assert_array_equal(session.result.probability[90, 119:122], [1, 0, 1])
        session.set_box(BOX)


def test_cached_work_and_forgotten_steps_change_nothing_on_a_large_photo(monkeypatch):
    photo = np.asarray(Image.fromarray(PHOTO).resize((1200, 900)))
    points = [(330, 450), (600, 230), (850, 500), (600, 650)]

    def history():
        session = Session(photo)
        session.set_box(5 * np.array(BOX))
        for point in points:
            session.add_stroke(point, foreground=False, radius=0)
        return [(session.result.probability, session.undo())[0] for _ in points]

    kept = history()
    monkeypatch.setattr(editing, "_KEPT_PIXELS", 0)
    monkeypatch.setattr(editing.Editor, "_cache", property(lambda _: None, lambda *_: None), raising=False)
    np.testing.assert_array_equal(history(), kept)


def test_writing_into_a_result_does_not_reach_the_session():
    session = Session(PHOTO)
    session.set_box(BOX)
    session.result.mask[:] = False
    session.add_stroke((120, 90))
    session.undo()
    assert iou(session.result.mask, TRUTH) > 0.97


def test_clicks_on_a_very_tall_image_keep_their_labels():
    truth = np.zeros((9000, 12), bool)
    truth[1000:7000, 3:9] = True
    points = np.array([(5, 2000), (4, 5000), (2, 8000)])
    mask = infer(compose(truth), points=points, labels=[1, 0, 1]).mask
    assert mask[points[:, 1], points[:, 0]].tolist() == [True, False, True]
    assert mask[1900:2100, 5].all()


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ({"points": [(1, 2)], "labels": [1, 0]}, "for each of the 1 points"),
        ({"points": [(1, 2)], "labels": [2]}, "a 1 or a 0"),
        ({"labels": [1]}, "for each of the 0 points"),
        ({"points": [(90, 230)]}, "outside the 240 x 180 image"),
        ({"points": [(1, 2, 3)]}, r"\(x, y\) pairs"),
    ],
)
def test_bad_clicks_are_refused(prompt, message):
    with pytest.raises(ValueError, match=message):
        infer(PHOTO, **prompt)


def test_undo_and_redo_retrace_every_step():
    session = Session(PHOTO)
    edits = [
        lambda: session.add_stroke((120, 90)),
        lambda: session.set_box(BOX),
        lambda: session.add_stroke([(90, 70), (150, 75)], foreground=False, radius=6),
        lambda: session.add_stroke([(-50, -50), (-40, -40)]),
        lambda: session.set_mask(TRUTH),
        lambda: session.add_stroke((150, 90), foreground=False),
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
    assert "solver" in ran and not ran & {"pixels", "superpixels", "gaussians"}


@pytest.mark.parametrize(
    ("points", "radius"), [([], 3), ([(1, 2, 3)], 3), ([(np.nan, 2)], 3), ([(1, 2)], -1)]
)
def test_a_bad_stroke_is_refused_and_not_recorded(points, radius):
    session = Session(PHOTO)
    with pytest.raises(ValueError, match=r"points|radius"):
        session.add_stroke(points, radius=radius)
    assert not session.undo()
