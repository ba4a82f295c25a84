import io

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from box_samples import disc, overlap, photo_of
from pgmcore import Session, infer, infer_batch, infer_objects
from pgmcore.cli import main
from pgmcore.files.images import read_image
from pgmcore.inputs.pixels import checked_pixels, to_rgb8

BOX = (40, 10, 120, 90)
PHOTO, TRUTH = np.asarray(photo_of([BOX])), disc(BOX)
NOISE = np.random.default_rng(0).integers(0, 7, TRUTH.shape)
THERMAL = (29_450 + NOISE + 60 * TRUTH).astype(np.uint16)


@pytest.mark.parametrize(
    "image",
    [
        THERMAL,
        (THERMAL.astype(np.int32) - 30_000).astype(np.int16),
        THERMAL.astype(np.int64) + 2**40,
        THERMAL * np.float32(0.04) - 1200,
        THERMAL * 1e-9 + 5,
        np.dstack([THERMAL, np.full_like(THERMAL, 65535)]),
    ],
)
def test_a_narrow_range_anywhere_gives_the_object(simd_level, image):
    result = infer(image, BOX)
    assert overlap(result.mask, TRUTH) > 0.98 and not result.flags


@pytest.mark.parametrize(
    ("white", "dtype", "outlier"), [(4095, "u2", 4096), (1023, "u2", 65535), (1, "f4", 1.6)]
)
def test_one_outlying_pixel_changes_neither_mask_nor_cutout(white, dtype, outlier):
    image = (PHOTO * (white / 255) + 0.5 * (dtype == "u2")).astype(dtype)
    image[50, 80] = outlier
    expected = PHOTO.copy()
    expected[50, 80] = 255
    np.testing.assert_array_equal(infer(image, BOX).cutout(), infer(expected, BOX).cutout())


@given(st.integers(0, 597), st.integers(0, 797))
def test_a_small_hot_object_is_within_the_range_wherever_it_is(y, x):
    image = np.tile(29_450 + NOISE, (5, 5))
    image[y : y + 3, x : x + 3] = 31_000
    image[(y + 300) % 600, x] = 60_000
    assert checked_pixels(image)[1].white == 31_000


def test_what_lies_far_from_the_box_changes_neither_the_mask_nor_its_colours_meaning():
    image = THERMAL.copy()
    image[:, :12], image[:, 150:] = 0, 65535
    result = infer(image, BOX)
    assert overlap(result.mask, TRUTH) > 0.98
    np.testing.assert_array_equal(result.cutout()[50, 80, :3], to_rgb8(image)[50, 80])


def test_transparent_pixels_are_no_part_of_the_range():
    image = np.dstack([THERMAL, np.full_like(THERMAL, 65535)])
    image[:20, :55] = 0
    assert overlap(infer(image, BOX).mask, TRUTH) > 0.98


def test_each_box_of_a_session_has_its_own_range():
    image = np.hstack([THERMAL, THERMAL - 20_000])
    session = Session(image)
    for box in (BOX, np.add(BOX, (160, 0, 160, 0))):
        session.set_box(box)
        np.testing.assert_array_equal(session.result.mask, infer(image, box).mask)


def test_value_range_overrides_the_estimate_everywhere():
    session = Session(THERMAL, value_range=(0, 20_000))
    session.set_box(BOX)
    results = [
        session.result,
        infer(THERMAL, BOX, value_range=(0, 20_000)),
        *infer_batch([THERMAL], [BOX], value_range=(0, 20_000)),
        *infer_objects(THERMAL, [BOX], value_range=(0, 20_000)),
    ]
    assert all("flat_image" in result.flags for result in results)
    dim = PHOTO // 5
    np.testing.assert_array_equal(infer(dim, BOX, value_range=(0, 51)).cutout(), infer(dim * 5, BOX).cutout())


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("png", THERMAL),
        ("tif", THERMAL),
        ("png", PHOTO.astype(np.uint16) * 16),
        ("tif", (THERMAL.astype(np.int32) - 30_000).astype(np.int16)),
        ("tif", PHOTO / np.float32(25) - 3),
    ],
)
def test_a_saved_cutout_keeps_the_sources_values(tmp_path, name, source):
    tifffile.imwrite(tmp_path / "a.tif", source, photometric="rgb" if source.ndim == 3 else "minisblack")
    output = tmp_path / f"out.{name}"
    words = ["cut", str(tmp_path / "a.tif"), "--box", "40,10,120,90", "-o", str(output)]
    assert main(words) == 0
    saved = cv2.imread(str(output), -1)[..., [2, 1, 0, 3]] if name == "png" else tifffile.imread(output)
    seen = saved[..., 3] > 0
    assert saved.dtype == source.dtype and overlap(seen, TRUTH) > 0.9
    assert (saved[seen, :3] == np.atleast_3d(source)[seen]).all() and not saved[~seen].any()
    assert overlap(infer(output, BOX).mask, TRUTH) > 0.9

    assert main([*words, "--pad", "3", "--fill", "black"]) == 0
    framed = read_image(output).pixels
    assert framed.shape == (*(np.ptp(np.nonzero(seen), axis=1) + 7), 3)
    top, left = np.min(np.nonzero(seen), axis=1) - 3
    assert (framed[50 - top, 80 - left] == source[50, 80]).all()


def test_images_come_as_tensors_bytes_and_open_files(tmp_path):
    torch = pytest.importorskip("torch")
    Image.fromarray(PHOTO).save(written := io.BytesIO(), "PNG")
    (tmp_path / "a.png").write_bytes(written.getvalue())
    planes = torch.from_numpy(PHOTO.transpose(2, 0, 1).copy())
    with (tmp_path / "a.png").open("rb") as file:
        forms = [planes, planes[None], (planes / 255).requires_grad_(), planes.bfloat16(), planes.numpy()]
        forms += [written, written.getvalue(), bytearray(written.getvalue()), file, file]
        for result in infer_batch(forms, [BOX] * len(forms)):
            np.testing.assert_array_equal(result.mask, infer(PHOTO, BOX).mask)
    with pytest.raises(OSError, match="not an image"):
        infer(b"hello")
    with pytest.raises(TypeError, match="binary mode"):
        infer(io.StringIO("hello"))
