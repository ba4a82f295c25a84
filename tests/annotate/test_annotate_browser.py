import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import pgmcore
from annotate_page import Annotator, chromium, running_server
from box_samples import BOXES, disc, overlap, save_on_its_side, write_annotations, write_photos
from pgmcore.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")
FIRST, SECOND, THIRD = (box for _, _, box in BOXES)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def user(browser):
    page = browser.new_page(viewport={"width": 1100, "height": 620})
    errors, addresses = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: addresses.append(request.url))
    yield Annotator(page)
    page.close()
    assert not errors
    assert all(address.removeprefix("blob:").startswith("http://127.0.0.1:") for address in addresses)


@pytest.fixture
def images(tmp_path):
    return write_photos(tmp_path / "images")


def exported_mask(user):
    return np.asarray(Image.open(user.export("mask"))) == 255


def is_tinted(user, x, y):
    script = """(canvas, [x, y]) => {
        const { left, top } = canvas.getBoundingClientRect();
        return canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data[3] > 0;
    }"""
    return user.page.locator("#masks").evaluate(script, user.on_screen(x, y))


def test_box_stroke_undo_reload_and_export(user, images):
    pixels = np.asarray(Image.open(images / "a.png"))
    boxed = pgmcore.infer(pixels, box=FIRST)
    with running_server(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
        np.testing.assert_array_equal(exported_mask(user), boxed.mask)
        np.testing.assert_array_equal(Image.open(user.export("cutout")), boxed.cutout())
        assert overlap(boxed.mask, disc(FIRST)) > 0.9
        user.press("g")
        user.drag((30.5, 50.5), (50.5, 50.5))
        stroked = exported_mask(user)
        assert boxed.mask[50, 30:51].all() and not stroked[50, 30:51].any()
        user.press("Control+z")
        user.page.reload()
        user.settle()
        np.testing.assert_array_equal(exported_mask(user), boxed.mask)
    # The server was killed: the page says so, and a new one has the prompts and even the redo.
    user.page.keyboard.press("Control+Shift+z")
    assert "server has stopped" in user.page.wait_for_selector("#alert").inner_text()
    with running_server(images) as address:
        user.visit(address)
        user.press("Control+Shift+z")
        np.testing.assert_array_equal(exported_mask(user), stroked)


def test_a_rotated_photo_in_a_zoomed_view(user, images):
    save_on_its_side(Image.open(images / "a.png"), images / "phone.JPG")
    with running_server(images / "phone.JPG") as address:
        user.visit(address)
        width = user.page.locator("#photo").bounding_box()["width"]
        user.page.mouse.move(*user.on_screen(120, 80))
        user.page.mouse.wheel(0, -200)
        user.page.wait_for_selector(f"#photo:not([style*='width: {width:g}px'])")
        user.press("h")
        user.drag((120, 80), (100, 65))
        assert user.page.locator("#photo").bounding_box()["width"] > 1.4 * width
        user.press("b")
        user.draw_box(SECOND)
        expected = pgmcore.infer(images / "phone.JPG", box=SECOND).mask
        np.testing.assert_array_equal(exported_mask(user), expected)
        assert overlap(expected, disc(SECOND)) > 0.9
        assert is_tinted(user, 120, 80) and not is_tinted(user, 93, 53)
        user.press("f", "[", "[", "[")
        user.drag((85.5, 60.5), (85.5, 70.5))
        assert exported_mask(user)[60:71, 85].all()


def test_the_mask_follows_the_drag_and_stale_requests_are_dropped(user, images):
    with running_server(images) as address:
        user.visit(address)
        held = []
        user.page.route("**/preview", lambda route: held.append(route))
        user.hold(FIRST[:2], FIRST[2:], steps=12)
        with user.page.expect_response(lambda reply: reply.request.post_data_json["box"] == list(FIRST)):
            (first,) = held
            user.page.route("**/preview", lambda route: (held.append(route), route.continue_()))
            first.continue_()
        assert len(held) == 2
        while not is_tinted(user, 55, 60):
            user.page.wait_for_timeout(20)
        user.press("Escape")
        user.page.mouse.up()
        assert not is_tinted(user, 55, 60)
    assert not (images / "pgmcore-prompts.jsonl").exists()


def test_named_objects_in_several_photos_past_an_unreadable_one(user, images):
    hostile = "<img src=x onerror=alert(1)>"
    (images / f"a{hostile}.jpg").write_text("not a photo")
    with running_server(images) as address:
        user.visit(address)
        user.draw_box((10, 20, 50, 60))
        user.press("n")
        user.draw_box(SECOND)
        user.drag((35, 45))  # a click selects the first object again
        user.drag((50, 60), FIRST[2:])  # and its corner can be moved
        user.press("ArrowDown")
        user.press("F2")
        user.page.keyboard.type(hostile)
        user.press("Enter", "ArrowRight")
        assert f"cannot read a{hostile}.jpg" in user.page.inner_text("#problem")
        assert user.page.locator("img[src=x]").count() == 0
        user.page.click("#problem button")
        user.settle()
        user.draw_box(THIRD)
        user.press("n")
        user.draw_box((5, 5, 30, 30))
        user.press("Delete")
        coco = COCO(user.export("coco"))
    for item, (photo, _, box), name in zip(
        coco.anns.values(), BOXES, ["object", hostile, "object"], strict=True
    ):
        assert (coco.imgs[item["image_id"]]["file_name"], coco.cats[item["category_id"]]["name"]) == (
            photo,
            name,
        )
        np.testing.assert_array_equal(coco.annToMask(item), pgmcore.infer(images / photo, box=box).mask)


def test_an_output_of_masks_opens_at_its_lowest_score(user, images, tmp_path):
    output = tmp_path / "out.json"
    main(["masks", str(write_annotations(tmp_path, "coco")), "--images", str(images), "-o", str(output)])
    before = json.loads(output.read_text())
    before["annotations"][2] |= {"mask_score": 0.01, "score": 0.01}
    before["annotations"][0]["segmentation"] = before["annotations"][1]["segmentation"]
    output.write_text(json.dumps(before))
    with running_server(output, "--images", images) as address:
        user.visit(address)
        assert user.page.locator("#photos .name").all_inner_texts() == ["b.png", "a.png"]
        user.press("g")
        user.drag((70.5, 50.5), (90.5, 50.5))
        after = COCO(user.export("coco"))
    assert after.dataset["annotations"][:2] == before["annotations"][:2]
    assert (after.anns[52]["image_id"], after.anns[52]["category_id"]) == (3, 18)
    assert not after.annToMask(after.anns[52])[50, 70:91].any()
