"""Boxes, clicks and strokes give the masks that they should, and a slip destroys nothing."""

import json
import threading

import numpy as np
import pytest
from PIL import Image
from skimage import data

import pgmcore
from annotate_page import running_server, serving, until
from annotate_work import ACROSS_FIRST, FIRST, SECOND, SIZE, THIRD, WORK, downloaded_mask, objects_in
from box_samples import disc, overlap, save_on_its_side
from pgmcore.annotate.cutter import Cutter

HELD_DELETE = {"key": "Delete", "repeat": True, "bubbles": True}


@pytest.fixture
def two_objects(user, images):
    """The first photo with both its discs cut out, and the second selected."""
    with serving(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
        user.draw_box(SECOND)
        assert (len(user.names()), user.selected()) == (2, 1)
        yield user


def test_box_stroke_undo_reload_and_a_killed_server(user, images):
    boxed = pgmcore.infer(images / "a.png", box=FIRST)
    with running_server(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
        np.testing.assert_array_equal(downloaded_mask(user), boxed.mask)
        opacity = np.asarray(Image.open(user.download("cutout")))[..., 3]
        assert overlap(boxed.mask, disc(FIRST)) > 0.9 and overlap(boxed.mask, opacity > 127) > 0.95
        user.paint("g", *ACROSS_FIRST)
        stroked = downloaded_mask(user)
        assert boxed.mask[50, 30:51].all() and not stroked[50, 30:51].any()
        user.press("Ctrl+z")
        user.visit()
        np.testing.assert_array_equal(downloaded_mask(user), boxed.mask)
    user.wait_for("#notices [data-level=error]")
    assert "server has stopped" in user.text("#notices")
    with running_server(images) as address:
        user.visit(address)
        user.press("Ctrl+Shift+z")
        np.testing.assert_array_equal(downloaded_mask(user), stroked)


def test_a_rotated_photo_in_a_zoomed_view(user, images):
    save_on_its_side(Image.open(images / "a.png"), images / "phone.JPG")
    with serving(images / "phone.JPG") as address:
        user.visit(address)
        width = user.find("#photo").rect["width"]
        user.actions().scroll_from_origin(origin_at(user, 120, 80), 0, -200).perform()
        until(lambda: user.find("#photo").rect["width"] > 1.2 * width)
        user.press("h")
        user.drag((120, 80), (100, 65))
        user.press("b")
        user.draw_box(SECOND)
        expected = pgmcore.infer(images / "phone.JPG", box=SECOND).mask
        np.testing.assert_array_equal(downloaded_mask(user), expected)
        assert overlap(expected, disc(SECOND)) > 0.9
        tint = user.tint(SIZE)
        assert tint[80, 120] and not tint[54, 94]
        user.press("[", "[", "[")
        user.paint("f", (85, 60), (85, 70))
        assert downloaded_mask(user)[60:71, 85].all()


def origin_at(user, x, y):
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    return ScrollOrigin.from_viewport(*user.on_screen((x, y))[0])


def test_the_mask_follows_the_drag_and_stale_requests_are_dropped(user, images, monkeypatch):
    asked, go_on, preview = [], threading.Event(), Cutter.preview

    def held_preview(self, prompts, step):
        asked.append(prompts)
        go_on.wait()
        return preview(self, prompts, step)

    monkeypatch.setattr(Cutter, "preview", held_preview)
    with serving(images) as address:
        user.visit(address)
        user.hold(*np.linspace(FIRST[:2], FIRST[2:], 8))
        go_on.set()
        until(lambda: user.tint(SIZE)[60, 55] and asked[-1] == (FIRST,))
        assert len(asked) == 2
        user.press("Escape")
        user.let_go()
        assert not user.tint(SIZE).any()
    assert not (images / WORK).exists()


def test_a_click_starts_an_object_with_no_box(user, images):
    with serving(images) as address:
        user.visit(address)
        user.drag((40, 50))
        assert overlap(downloaded_mask(user), disc(FIRST)) > 0.9
        user.press("n", "f")
        user.drag((120, 80))
        assert overlap(downloaded_mask(user), disc(SECOND)) > 0.9
        user.click(".strokes button")  # an object goes with its only click
        assert len(user.names()) == 1


def test_the_best_model_cuts_new_masks_and_changes_no_saved_one(user, tmp_path, dinov2_file):
    photo, cup, spoon = tmp_path / "a.png", (165, 10, 418, 312), (318, 60, 432, 332)
    Image.fromarray(data.coffee()).save(photo)
    for model, box in {"fast": cup, "best": spoon}.items():
        with serving(photo, model=model) as address:
            user.visit(address)
            assert f"model: {model}" in user.text("#about")
            user.draw_box(box)
            saved = json.loads(user.download("export").read_text())["annotations"]
    assert [item["segmentation"] for item in saved] == [
        pgmcore.infer(photo, box=cup).rle(),
        pgmcore.infer(photo, box=spoon, model="best").rle(),
    ]


def test_a_stroke_can_be_removed(two_objects):
    user = two_objects
    whole = downloaded_mask(user)
    user.paint("g", (110, 70), (130, 70))
    user.paint("f", (80, 20), (84, 20))
    user.click(".strokes button", 0)
    mask = downloaded_mask(user)
    assert mask[70, 110:131].all() and mask[20, 80:85].all()
    user.press("Ctrl+z")
    user.click(".strokes button", 1)
    mask = downloaded_mask(user)
    assert not mask[70, 110:131].any() and not mask[20, 80:85].any()
    user.click(".strokes button", 0)
    np.testing.assert_array_equal(downloaded_mask(user), whole)


def test_a_box_is_adjusted_or_redrawn_and_drops_the_strokes_that_it_leaves(two_objects, images):
    user = two_objects
    user.paint("f", (120, 80))
    user.paint("f", (120, 10), (124, 10))
    user.drag(SECOND[2:], (155, 115))
    assert user.texts(".strokes span") == ["+ click"] and not downloaded_mask(user)[10, 120:125].any()
    user.draw_box((84, 44, 152, 112))
    assert len(user.names()) == 2
    user.press("Ctrl+z", "Ctrl+z")
    assert user.texts(".strokes span") == ["+ click", "+ stroke"]


def test_names_stay_text_and_an_unreadable_photo_can_be_skipped(two_objects, images):
    user, markup = two_objects, "<img src=x onerror=alert(1)>"
    user.rename(markup)
    (images / "b.png").write_text("not a photo")
    user.press("→")
    assert "cannot read b.png" in user.text("#problem") and user.texts("#photos .mark")[1] == "unreadable"
    assert user.texts("img[src=x]") == []
    assert [name for _, name, _ in objects_in(user.download("export"))] == ["object", markup]


def test_undo_of_a_deletion_selects_that_object(user, images):
    with serving(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
        for keys in (["Delete", "Ctrl+z"], ["Ctrl+z", "Ctrl+Shift+z"]):
            user.press(keys[0])
            assert user.names() == []
            user.press(keys[1])
            assert (user.names(), user.selected()) == (["object"], 0)
        user.paint("g", *ACROSS_FIRST)
        ((_, _, mask),) = objects_in(user.download("export"))
    assert mask.any() and not mask[50, 30:51].any()


def test_a_box_after_an_undone_new_object_is_the_new_object_s(user, images):
    with serving(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
        user.press("n")
        user.draw_box(THIRD)
        user.press("Ctrl+z")
        user.draw_box((12, 22, 72, 82))  # so like the first object's box that it would redraw it, if selected
        first, _ = objects_in(user.download("export"))
    np.testing.assert_array_equal(first[2], pgmcore.infer(images / "a.png", box=FIRST).mask)


def test_a_click_that_slips_selects(two_objects, images):
    user, saved = two_objects, (images / WORK).read_bytes()
    ((x, y),) = user.on_screen((40, 50))
    user.mouse([(x, y), (x + 3, y + 3)])
    assert user.selected() == 0
    ((x, y),) = user.on_screen(FIRST[2:])  # on a handle
    user.mouse([(x, y), (x - 3, y - 3)])
    user.settle()
    assert (images / WORK).read_bytes() == saved


@pytest.mark.parametrize("tool", ["b", "f"])
def test_a_pinch_zooms(two_objects, images, tool):
    user, saved = two_objects, (images / WORK).read_bytes()
    user.press(tool)
    width, actions = user.find("#photo").rect["width"], user.actions().w3c_actions
    for name, path in {
        "thumb": [(70, 60), (60, 55), (50, 50)],
        "finger": [(90, 60), (100, 65), (110, 70)],
    }.items():
        finger = actions.add_pointer_input("touch", name)
        for step, (x, y) in enumerate(user.on_screen(*path)):
            finger.create_pointer_move(0, x, y)
            if step == 0:
                finger.create_pointer_down(button=0)
        finger.create_pointer_up(0)
    actions.perform()
    actions.clear_actions()
    user.settle()
    assert user.find("#photo").rect["width"] > 2.5 * width
    assert (images / WORK).read_bytes() == saved


@pytest.mark.parametrize("slip", ["double click", "space", "held key"])
def test_one_deletion_deletes_one_object(two_objects, slip):
    user = two_objects
    user.draw_box((75, 5, 110, 40))
    if slip == "double click":
        # With a pause, in which the next row's button moves under the pointer.
        user.actions().click(user.find("#objects .delete")).pause(0.2).click().perform()
    elif slip == "space":
        user.click("#objects .delete")
        user.press("Space")
    else:
        user.press("Delete", "↓")
        user.script("document.body.dispatchEvent(new KeyboardEvent('keydown', arguments[0]))", HELD_DELETE)
    user.settle()
    assert len(user.names()) == 2


def test_a_click_on_another_photo_ends_a_name_and_opens_it(two_objects):
    user = two_objects
    user.hit("F2")
    user.type("dog")
    # Held for as long as the name takes to be saved.
    user.actions().click_and_hold(user.find("#photos button", 1)).perform()
    user.settle()
    user.let_go()
    assert user.photo_name() == "b.png"
    user.press("←")
    assert user.names() == ["object", "dog"]


def test_a_large_object_keeps_the_mask_that_was_on_show(user, tmp_path):
    size, grid = (4200, 2800), (300, 200)
    Image.fromarray(data.coffee()).resize(size, Image.Resampling.BICUBIC).save(tmp_path / "a.jpg", quality=92)

    def differs_by_a_region(shown, saved):
        changed = shown ^ saved
        return (changed[:-1, :-1] & changed[1:, :-1] & changed[:-1, 1:] & changed[1:, 1:]).any()

    def compare_across_release(*points):
        user.script(
            "masks.addEventListener('maskdrawn', () => (window.isDrawn = true)); window.isDrawn = false"
        )
        user.hold(*points)
        until(lambda: user.script("return isDrawn"))
        shown = user.tint(grid)
        user.let_go()
        assert shown.mean() > 0.03 and not differs_by_a_region(shown, user.tint(grid))
        return downloaded_mask(user)

    with serving(tmp_path / "a.jpg") as address:
        user.visit(address)
        boxed = compare_across_release((500, 80), (3400, 2750))
        user.press("g")
        stroked = compare_across_release((2000, 1200))
    assert boxed.shape == size[::-1] and boxed[1200, 2000] and not stroked[1200, 2000]
    assert not (stroked & ~boxed).any()
    # The edge is finer than the grid of the reduced copy.
    assert (boxed[:, 0::3] != boxed[:, 1::3]).any()
