"""A result as a box, polygons, RLE, a picture and a file."""

import io
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms
from pycocotools import mask as coco_mask
from scenes import BOX, PHOTO, iou

from pgmcore import Session, infer, infer_batch, infer_objects
from pgmcore.cli import main

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# The object lies far from the corner, so that the result's window does not reach it.
WIDE = np.pad(PHOTO, [(700, 0), (900, 0), (0, 0)], "edge")
WIDE_BOX = np.add(BOX, (900, 700, 900, 700))


def in_a_session(image, box):
    session = Session(image)
    session.set_box(box)
    return session.result, session


WAYS_IN = {
    "infer": lambda image, box: (infer(image, box), None),
    "clicks": lambda image, box: (infer(image, box, points=[np.add(box[:2], box[2:]) / 2]), None),
    "batch": lambda image, box: (infer_batch([image], [box])[0], None),
    "objects": lambda image, box: (infer_objects(image, [box])[0], None),
    "session": in_a_session,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_the_box_the_rle_and_the_polygons_are_the_masks():
    result = infer(WIDE, WIDE_BOX)
    expected = coco_mask.encode(np.asfortranarray(result.mask))
    assert result.rle() == expected | {"counts": expected["counts"].decode()}
    x, y, width, height = coco_mask.toBbox(expected)
    assert result.bbox == (x, y, x + width, y + height)

    def drawn(polygons):
        parts = coco_mask.frPyObjects([part.ravel().tolist() for part in polygons], *result.shape)
        return coco_mask.decode(coco_mask.merge(parts)).astype(bool)

    np.testing.assert_array_equal(drawn(result.polygons(0)), result.mask)
    assert iou(drawn(result.polygons()), result.mask) > 0.98
    assert len(result.polygons()[0]) < len(result.polygons(0)[0]) / 3


def test_an_empty_result_has_no_box_and_no_polygons():
    result = infer(PHOTO, prior=np.zeros((4, 4)))
    assert (result.bbox, result.polygons(), coco_mask.area(result.rle())) == (None, [], 0)
    np.testing.assert_array_equal(result.overlay(), PHOTO)
    with pytest.raises(ValueError, match="nothing to crop"):
        result.save("a.png", crop=True)


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_saved_result_is_what_the_command_writes(way):
    Image.fromarray(WIDE).save("photo.png", icc_profile=PROFILE, compress_level=1)
    words = ["cut", "photo.png", "--box", ",".join(map(str, WIDE_BOX))]
    assert main([*words, "-o", "a.jpg", "--fill", "white", "--pad", "9", "--overlay", "o.png"]) == 0
    result, _ = WAYS_IN[way]("photo.png", WIDE_BOX)
    result.save("b.jpg", fill="white", pad=9)
    assert Image.open("b.jpg").info["icc_profile"] == PROFILE
    np.testing.assert_array_equal(result.overlay()[~result.mask], WIDE[~result.mask])
    if way == "infer":
        assert Path("a.jpg").read_bytes() == Path("b.jpg").read_bytes()
        np.testing.assert_array_equal(result.overlay(), Image.open("o.png"))
    with pytest.raises(ValueError, match="also an input"):
        result.save("photo.png")


def test_a_saved_result_keeps_the_sources_depth():
    deep = PHOTO[..., 0] * np.uint16(200)
    result = infer(deep, BOX)
    result.save("a.tif")
    saved = pytest.importorskip("tifffile").imread("a.tif")
    np.testing.assert_array_equal(saved[..., 0][result.mask], deep[result.mask])
    assert result.overlay().shape == PHOTO.shape


def test_a_large_image_is_shown_while_it_lives_and_is_not_kept_alive():
    image = WIDE.copy()
    result, watch = infer(image, WIDE_BOX), weakref.ref(image)
    whole = result.overlay()
    np.testing.assert_array_equal(whole[~result.mask], WIDE[~result.mask])
    del image
    assert watch() is None
    x0, y0, x1, y1 = result.window
    for each in (result, pickle.loads(pickle.dumps(result))):
        np.testing.assert_array_equal(each.overlay()[y0:y1, x0:x1], whole[y0:y1, x0:x1])
        assert (each.overlay()[:y0] == 128).all()
        np.testing.assert_array_equal(each.overlay(WIDE), whole)
    with pytest.raises(ValueError, match="shape"):
        result.overlay(PHOTO)


def test_a_notebook_gets_a_small_picture():
    assert Image.open(io.BytesIO(infer(WIDE, WIDE_BOX)._repr_png_())).size == (640, 494)
    result = infer(PHOTO[:, :, :], BOX)
    np.testing.assert_array_equal(Image.open(io.BytesIO(result._repr_png_())), result.overlay())
