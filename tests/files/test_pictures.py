import numpy as np
import pytest
from PIL import Image, ImageCms

from pgmcore.files.atomic import atomic_write, refuse_overwrite
from pgmcore.files.images import read_image
from pgmcore.files.pictures import write_cutout, write_mask, write_overlay

RGBA = np.random.default_rng(0).integers(1, 256, (12, 20, 4), np.uint8)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.mark.parametrize("suffix", [".png", ".PNG", ".webp", ".tif"])
def test_a_cutout_keeps_pixels_and_profile_but_no_location(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x8825] = {2: (48.0, 51.0, 30.0)}
    Image.fromarray(RGBA).save(tmp_path / "in.png", exif=exif, icc_profile=SRGB)
    assert Image.open(tmp_path / "in.png").getexif().get_ifd(0x8825)
    photo = read_image(tmp_path / "in.png")
    write_cutout(tmp_path / f"out{suffix}", photo.pixels, photo.icc_profile)
    written = Image.open(tmp_path / f"out{suffix}")
    assert not written.getexif().get_ifd(0x8825)
    assert written.info["icc_profile"] == SRGB
    np.testing.assert_array_equal(written, RGBA)


def test_jpeg_takes_a_cutout_only_on_a_background(tmp_path):
    with pytest.raises(ValueError, match="transparency"):
        write_cutout(tmp_path / "a.jpg", RGBA)
    assert not list(tmp_path.iterdir())
    write_cutout(tmp_path / "a.jpg", np.zeros_like(RGBA), background=(0, 200, 0))
    np.testing.assert_allclose(Image.open(tmp_path / "a.jpg").getpixel((3, 3)), (0, 200, 0), atol=2)


def test_masks_are_grey_and_exact(tmp_path):
    write_mask(tmp_path / "a.png", RGBA[..., 0] > 99)
    np.testing.assert_array_equal(Image.open(tmp_path / "a.png"), (RGBA[..., 0] > 99) * 255)
    write_mask(tmp_path / "a.png", RGBA[..., 0] / 255)
    np.testing.assert_array_equal(Image.open(tmp_path / "a.png"), RGBA[..., 0])
    with pytest.raises(ValueError, match="JPEG"):
        write_mask(tmp_path / "a.jpg", RGBA[..., 0] > 99)


def test_an_overlay_changes_only_the_object(tmp_path):
    mask = np.zeros((12, 20), bool)
    mask[3:9, 4:15] = True
    write_overlay(tmp_path / "a.png", RGBA, mask)
    changed = (np.asarray(Image.open(tmp_path / "a.png")) != RGBA[..., :3]).any(axis=2)
    np.testing.assert_array_equal(changed, mask)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    with atomic_write(tmp_path / "new" / "a.txt", "w") as file:
        file.write("old")
    with pytest.raises(RuntimeError), atomic_write(tmp_path / "new" / "a.txt") as file:
        file.write(b"half")
        raise RuntimeError
    assert [path.read_text() for path in (tmp_path / "new").iterdir()] == ["old"]


def test_an_input_is_recognised_through_a_link(tmp_path):
    (tmp_path / "in.png").touch()
    (tmp_path / "out.png").symlink_to(tmp_path / "in.png")
    refuse_overwrite(tmp_path / "other.png", [tmp_path / "in.png"])
    with pytest.raises(ValueError, match="also an input"):
        refuse_overwrite(tmp_path / "out.png", [None, tmp_path / "in.png"])
