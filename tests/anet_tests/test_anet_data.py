import numpy as np
import pytest
from anet_scenes import put, scene
from PIL import Image

import anet
from anet.model.preprocess import View, square
from anet.training.samples import Sample, split

PIXELS, MASK = scene(0)


def test_pairs_by_relative_name_and_lists_orphans(tmp_path, caplog):
    for name in ("a/IMG_1.JPG", "b/IMG_1.jpg", "lonely.jpg", ".thumbnails/x.jpg", "a/._IMG_1.JPG"):
        put(tmp_path / "images" / name, PIXELS)
    for name in ("0-first.png", "a/img_1.png", "b/IMG_1.png"):
        put(tmp_path / "masks" / name, MASK)
    samples = anet.find_samples(tmp_path / "images", tmp_path / "masks")
    assert [(s.image.parent.name, s.mask.parent.name) for s in samples] == [("a", "a"), ("b", "b")]
    assert "lonely.jpg" in caplog.text and "0-first.png" in caplog.text and ".thumbnails" in caplog.text


def test_masks_inside_the_photo_folder_are_not_photos(tmp_path, caplog):
    put(tmp_path / "x.jpg", PIXELS)
    put(tmp_path / "masks/x.png", MASK)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [s.name for s in anet.find_samples(tmp_path, tmp_path / "masks")] == ["x"]
    assert not caplog.text


@pytest.mark.parametrize(
    ("photos", "message"), [(["x.jpg", "x.png"], "same name"), (["y.jpg"], "no photo shares its name")]
)
def test_unclear_pairing_is_refused(tmp_path, photos, message):
    for name in photos:
        put(tmp_path / "images" / name, PIXELS)
    put(tmp_path / "masks/x.png", MASK)
    with pytest.raises(ValueError, match=message):
        anet.find_samples(tmp_path / "images", tmp_path / "masks")


def test_a_rescaled_mask_is_resized_but_a_turned_one_refused(tmp_path, caplog):
    sample = Sample("x", tmp_path, put(tmp_path / "x.png", MASK.repeat(2, 0).repeat(2, 1)))
    np.testing.assert_array_equal(sample.truth(MASK.shape)[0], MASK)
    assert "resized" in caplog.text
    with pytest.raises(ValueError, match="rotated"):
        sample.truth(MASK.shape[::-1])


def test_split_is_stable_and_keeps_cameras_whole(tmp_path):
    samples = [Sample(f"camera{n % 20}/{n}", tmp_path, tmp_path) for n in range(400)]
    assert set(split(samples[:100], 0.3)[1]) < set(split(samples, 0.3)[1])
    training, validation = (
        {s.name.split("/")[0] for s in side} for side in split(samples, 0.3, by_folder=True)
    )
    assert training and validation and not training & validation


@pytest.mark.parametrize("share", [0.1, 0.99])
def test_a_split_of_few_cameras_has_objects_on_both_sides(tmp_path, share):
    samples = [Sample(f"cam{n % 5 + 1}/{n}", tmp_path, tmp_path) for n in range(20)]
    assert sorted(map(len, split(samples, share, by_folder=True))) == [4, 16]
    with pytest.raises(ValueError, match="at least two subfolders"):
        split(samples[::5], share, by_folder=True)


def test_a_view_moves_photo_and_mask_alike():
    view, mask = View(mirrored=True, crop_seed="x"), MASK * np.uint8(255)
    red, green, _ = square(PIXELS, 64, view)
    assert ((red > green) == (square(mask, 64, view)[0] > 127)).mean() > 0.98
    assert ((red > green) == (square(mask, 64)[0] > 127)).mean() < 0.9


@pytest.mark.parametrize("shape", [(1500, 1400, 3), (70, 30_000), (20_000, 110)])
def test_a_large_photo_is_squeezed_exactly_as_pillow_does(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    whole = np.atleast_3d(Image.fromarray(pixels).resize((392, 392), Image.Resampling.BICUBIC))
    np.testing.assert_array_equal(square(pixels, 392), whole.transpose(2, 0, 1))
