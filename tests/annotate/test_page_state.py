"""The page shows what is saved: with two tabs, failed writes, reloads and a slow server."""

import random
import subprocess
import threading
from contextlib import ExitStack, nullcontext

import numpy as np
import pytest

import pgmcore
from annotate_page import command, running_server, serving, until
from annotate_work import (
    ACROSS_FIRST,
    FIRST,
    SECOND,
    SIZE,
    THIRD,
    WORK,
    downloaded_mask,
    labels_in,
    objects_in,
    run,
    unwritable,
)
from pgmcore.annotate import export, project


@pytest.fixture
def one_object(user, images):
    with serving(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
        yield user


def test_a_name_from_one_tab_and_a_stroke_from_another_are_both_kept(one_object):
    a = one_object
    with a.second_tab() as b:
        a.rename("cat")
        b.paint("g", *ACROSS_FIRST)
        for tab in (a, b):
            until(lambda tab=tab: (tab.names(), tab.texts(".strokes span")) == (["cat"], ["− stroke"]))  # noqa: RUF001
        a.press("Ctrl+z")  # takes the name back, and leaves the later stroke
        ((_, name, mask),) = objects_in(b.download("export"))
    assert name == "object" and not mask[50, 30:51].any()


def test_a_tab_shows_and_downloads_the_box_that_another_moved(one_object, images):
    a, moved = one_object, (10, 20, 70, 50)
    with a.second_tab() as b:
        b.drag((40, 80), (40, 50))
        until(lambda: not a.tint(SIZE)[65, 40])
    np.testing.assert_array_equal(downloaded_mask(a), pgmcore.infer(images / "a.png", box=moved).mask)


def test_undo_takes_only_the_tab_s_own_edits(one_object):
    a = one_object
    with a.second_tab() as b:
        b.paint("g", *ACROSS_FIRST)
        a.press("Ctrl+z")
        assert "Another tab has changed this" in a.text("#notices")
        a.draw_box(SECOND)
        b.press("Ctrl+z", "Ctrl+z")
        for tab in (a, b):
            until(lambda tab=tab: len(tab.names()) == 2 and tab.texts(".strokes span") == [])
            assert tab.tint(SIZE)[50, 30:51].all()


def test_a_class_that_one_tab_renames_is_the_other_s_next(one_object):
    a = one_object
    a.rename("cta")
    with a.second_tab() as b:
        b.click("#classes .rename")
        b.type("cat")
        b.press("Enter")
    until(lambda: a.names() == ["cat"])
    a.draw_box(SECOND)
    assert a.names() == ["cat", "cat"] and a.texts("#classes input") == ["cat"]


def test_a_second_server_is_refused(one_object, images):
    second = subprocess.run(command(images / "b.png"), capture_output=True, text=True, timeout=100)
    assert second.returncode == 1 and "another `pgmcore annotate` is saving" in second.stderr
    one_object.draw_box(SECOND)
    assert len(objects_in(one_object.download("export"))) == 2


def test_a_failed_write_is_a_warning_until_it_is_made_good(one_object, images):
    user = one_object
    with unwritable(images / WORK):
        user.draw_box(SECOND)
    user.press("→")
    # The warning hides the status that would say that the photo is still loading.
    user.wait_for("#photo[src*='/1/']")
    user.draw_box(THIRD)
    assert labels_in(user.download("export")) == [("a.png", "object"), ("b.png", "object")]
    assert user.text("#status") == "Not saved"
    assert "Not saved: 1 edit in a.png" in user.text("#notices") and "It lacks the 1 edit" in user.text(
        "#notices"
    )
    user.click("#notices [data-level=error] button")
    assert user.text("#status") == "Saved" and len(objects_in(user.download("export"))) == 3


def test_a_name_that_is_being_typed_survives_a_reload(one_object):
    user = one_object
    user.hit("F2")
    user.type("cat")
    assert user.text("#status") == "Typing…"
    user.visit()
    until(lambda: user.names() == ["cat"])


def test_nothing_is_done_to_the_photo_being_left(one_object, images, monkeypatch):
    user, saved = one_object, (images / WORK).read_bytes()
    go_on, load = threading.Event(), project.OpenPhoto
    monkeypatch.setattr(project, "OpenPhoto", lambda *arguments: go_on.wait() and load(*arguments))
    user.hit("→", "Delete", "Ctrl+z", "d")
    user.mouse(user.on_screen(FIRST[2:], (100, 100)))
    go_on.set()
    user.settle()
    assert (user.photo_name(), user.names()) == ("b.png", [])
    assert (images / WORK).read_bytes() == saved


def test_painting_goes_on_during_an_export(one_object, images, monkeypatch):
    user, go_on, write = one_object, threading.Event(), export.write_dataset

    def slow_write(*arguments, progress, **options):
        progress(0)
        go_on.wait()
        return write(*arguments, progress=progress, **options)

    monkeypatch.setattr(export, "write_dataset", slow_write)
    with user.downloading() as found:
        try:
            user.click("[data-action=export]")
            until(lambda: user.text("[data-action=export]") == "Exporting 50%")
            user.paint("g", *ACROSS_FIRST)
            assert user.text("#status") == "Saved" and b'"stroke"' in (images / WORK).read_bytes()
        finally:
            go_on.set()
    assert objects_in(found[0])[0][2][50, 30:51].all()  # the work as it was when the export began


def random_edit(user, rng):
    x, y = rng.randrange(15, 100), rng.randrange(15, 70)
    match rng.choice(
        ["box", "box", "paint", "paint", "name", "delete", "undo", "undo", "redo", "photo", "stroke"]
    ):
        case "box":
            user.draw_box((x, y, x + rng.randrange(20, 50), y + rng.randrange(20, 45)))
        case "paint":
            user.paint(rng.choice("fg"), (x, y), (x + 20, y + 10))
        case "name" if user.selected() is not None:
            user.rename(rng.choice(["cat", "dog", "7"]))
        case "delete":
            user.press("↓", "Delete")
        case "undo":
            user.press("Ctrl+z")
        case "redo":
            user.press("Ctrl+z", "Ctrl+Shift+z")
        case "photo":
            user.press(rng.choice("←→"))
        case "stroke" if user.texts(".strokes button"):
            user.click(".strokes button")


def clear_notices(user, rng):
    """Try failed edits again or discard them, as notices cover the photo."""
    while buttons := user.texts("#notices button"):
        user.script(
            "document.querySelectorAll('#notices button')[arguments[0]].click()", rng.randrange(len(buttons))
        )
        user.settle()


def shown_objects(user):
    """Return each photo's names, and the pixels under any of its masks."""
    shown = {}
    for key in "←→":
        user.press(key, "n")
        names = [
            name
            for name, note in zip(user.names(), user.texts("#objects .note"), strict=True)
            if "No mask" not in note
        ]
        shown[user.photo_name()] = names, user.tint(SIZE).tolist()
    return shown


def exported_objects(path):
    objects = objects_in(path)
    return {
        photo: (
            [name for each, name, _ in objects if each == photo],
            np.any(
                [np.zeros(SIZE[::-1], bool), *(mask for each, _, mask in objects if each == photo)], axis=0
            ).tolist(),
        )
        for photo in ("a.png", "b.png")
    }


def test_screen_disk_and_export_agree_after_random_work(user, images, tmp_path):
    rng, before_the_kill, failed_writes = random.Random(0), None, 0
    with ExitStack() as stack:
        tabs = [user]
        for life in range(3):
            with running_server(images) as address:
                for tab in tabs:
                    tab.visit(address)
                if life == 0:
                    user.draw_box(FIRST)
                    tabs.append(stack.enter_context(user.second_tab()))
                else:
                    assert shown_objects(user) == before_the_kill
                for _ in range(20):
                    tab = rng.choice(tabs)
                    with unwritable(images / WORK) if rng.random() < 0.2 else nullcontext():
                        random_edit(tab, rng)
                    failed_writes += tab.text("#status") == "Not saved"
                    clear_notices(tab, rng)
                user.press("n")
                user.draw_box(SECOND)  # so that there is something to export
                before_the_kill = shown_objects(user)
                assert shown_objects(tabs[1]) == before_the_kill == exported_objects(user.download("export"))
            assert run("annotate", images, "-o", tmp_path / f"{life}.json") in (0, 3)
            assert exported_objects(tmp_path / f"{life}.json") == before_the_kill
    assert failed_writes >= 3 and sum(len(names) for names, _ in before_the_kill.values()) >= 3
