import io
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from box_samples import photo_of
from pgmcore import infer
from pgmcore.files.images import read_image, read_mask, read_size
from pgmcore.files.opening import opened_image
from pgmcore.files.pictures import encode_pixels
from pgmcore.inputs.pixels import to_rgb8

RGB = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".jpg", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_read_as_displayed_or_as_stored(tmp_path, orientation, suffix):
    plain, tagged = tmp_path / f"plain{suffix}", tmp_path / f"tagged{suffix}"
    Image.fromarray(RGB).save(plain, lossless=True)
    Image.fromarray(RGB).save(tagged, lossless=True, exif=turned(orientation))
    stored = Image.fromarray(np.asarray(Image.open(plain)))
    stored.getexif()[0x0112] = orientation
    photo = read_image(tagged)
    np.testing.assert_array_equal(photo.pixels, ImageOps.exif_transpose(stored))
    np.testing.assert_array_equal(read_image(Image.open(tagged)).pixels, photo.pixels)
    np.testing.assert_array_equal(read_image(tagged, orient=False).pixels, stored)
    assert photo.orientation == orientation
    assert (read_size(tagged), read_size(tagged, orient=False)) == (photo.size, stored.size)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_strided_photo_has_the_same_pixels_and_gives_the_same_cutout(tmp_path, orientation, mode):
    profile = None if mode == "CMYK" else b"profile"
    image = photo_of([(30, 30, 90, 90)]).convert(mode)
    image.save(tmp_path / "a.jpg", exif=turned(orientation), icc_profile=profile)
    for orient in (True, False):
        view, copy = (read_image(tmp_path / "a.jpg", orient=orient, strided=each) for each in (True, False))
        np.testing.assert_array_equal(view.pixels, copy.pixels, strict=True)
        assert (view.icc_profile, view.orientation) == (profile, orientation)
        np.testing.assert_array_equal(
            *(infer(each.pixels, (9, 9, 110, 115)).cutout() for each in (view, copy))
        )


@pytest.mark.parametrize("suffix", [".png", ".webp", ".jpg"])
def test_damaged_exif_does_not_spoil_the_photo(tmp_path, suffix):
    Image.fromarray(RGB).save(tmp_path / f"a{suffix}", exif=b"Exif\0\0not a TIFF header")
    assert read_image(tmp_path / f"a{suffix}").size == (20, 12)


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".tif"])
def test_an_orientation_in_the_xmp_turns_nothing(tmp_path, suffix):
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    Image.fromarray(RGB).save(tmp_path / f"a{suffix}", xmp=xmp, tiffinfo={700: xmp})
    Image.fromarray(RGB).save(tmp_path / f"plain{suffix}")
    assert read_size(tmp_path / f"a{suffix}") == (20, 12)
    found, plain = (read_image(tmp_path / f"{name}{suffix}").pixels for name in ("a", "plain"))
    np.testing.assert_array_equal(found, plain)


def test_an_edited_image_is_taken_as_it_stands(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=turned(6))
    upright = Image.open(tmp_path / "a.jpg").rotate(-90, expand=True)
    np.testing.assert_array_equal(read_image(upright).pixels, read_image(tmp_path / "a.jpg").pixels)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    ("bands", "kept", "options"),
    [
        (1, 1, {}),
        (3, 3, {"photometric": "rgb", "planarconfig": "separate"}),
        (4, 3, {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        (4, 4, {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
        (4, 3, {"photometric": "minisblack", "planarconfig": "contig"}),
        (6, 3, {"photometric": "minisblack", "planarconfig": "separate"}),
    ],
)
def test_a_tiff_keeps_its_values_and_only_declared_opacity(tmp_path, dtype, bands, kept, options):
    values = np.random.default_rng(0).integers(-100, 100, (9, 7, bands)).astype(dtype)
    stored = np.moveaxis(values, 2, 0) if options.get("planarconfig") == "separate" else values.squeeze()
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").pixels, values[..., :kept], strict=True)
    assert read_size(tmp_path / "a.tif") == (7, 9)


def test_sixteen_bits_of_grey_and_opacity_are_kept():
    deep = np.random.default_rng(1).integers(0, 65536, (9, 7, 2), np.uint16)
    np.testing.assert_array_equal(read_image(encode_pixels(deep, "PNG")).pixels, deep)


def test_of_a_phones_jpeg_with_two_pictures_the_first_is_read(tmp_path):
    first, second = Image.fromarray(RGB), Image.new("RGB", (9, 9))
    first.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[second], exif=turned(6))
    first.save(tmp_path / "b.jpg", exif=turned(6))
    photos = read_image(tmp_path / "a.jpg", strided=True), read_image(tmp_path / "b.jpg")
    np.testing.assert_array_equal(*(photo.pixels for photo in photos))


def test_heic_is_read_as_displayed_or_names_its_extra(tmp_path, monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    ramp = Image.linear_gradient("L").resize((96, 64)).convert("RGB")
    pillow_heif.from_pillow(ramp).save(tmp_path / "a.HEIC", exif=turned(6).tobytes(), quality=95)
    np.testing.assert_allclose(read_image(tmp_path / "a.HEIC").pixels, np.rot90(ramp, -1).astype(int), atol=6)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImportError, match="'heic' extra"):
        read_image(tmp_path / "a.HEIC")


def test_cmyk_is_converted_through_its_profile(tmp_path):
    # A printer profile whose table prints every mix without black ink as the same grey, L* = 50.
    ramp, identity = bytes(range(256)), struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + b"\x80\x80\x80\0\x80\x80" * 8 + ramp * 3
    header = struct.pack(">I4xI12s12x4s", 144 + len(table), 0x02000000, b"prtrCMYKLab ", b"acsp").ljust(
        128, b"\0"
    )
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "a.jpg", icc_profile=profile)
    photo = read_image(tmp_path / "a.jpg")
    np.testing.assert_allclose(photo.pixels.astype(int), 119, atol=2)
    assert photo.icc_profile is None


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bits_are_kept(tmp_path, suffix, channels):
    deep = np.random.default_rng(1).integers(0, 65536, (9, 7, channels), np.uint16)
    cv2.imwrite(str(tmp_path / f"a{suffix}"), deep[..., [2, 1, 0, 3][:channels]] if channels > 1 else deep)
    # OpenCV does not mark a TIFF's fourth band as opacity.
    expected = deep[..., :3] if suffix == ".tif" else deep
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}").pixels, expected)


def test_twelve_bit_colour_keeps_its_contrast(tmp_path):
    twelve = np.round(RGB * (4095 / 255)).astype(np.uint16)
    cv2.imwrite(str(tmp_path / "a.tif"), twelve[..., ::-1], [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    np.testing.assert_array_equal(to_rgb8(read_image(tmp_path / "a.tif").pixels), RGB)


@pytest.mark.parametrize(
    ("mode", "name", "channels"),
    [
        ("CMYK", "a.tif", 3),
        ("P", "a.gif", 3),
        ("P", "ÉTÉ 写真.PNG", 3),
        ("L", "a.bmp", 1),
        ("1", "a.png", 1),
        ("LA", "a.png", 2),
        ("RGBA", "a.tif", 4),
        ("F", "a.tif", 1),
        ("I", "a.tif", 1),
    ],
)
def test_modes_show_the_colours_that_a_viewer_shows(tmp_path, mode, name, channels):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / name)
    pixels = read_image(tmp_path / name).pixels
    assert pixels.shape == (12, 20, channels)
    np.testing.assert_allclose(to_rgb8(pixels).astype(int), image.convert("RGB"), atol=1)


def test_a_photo_large_enough_to_be_copied_in_strips(tmp_path):
    large = np.tile(RGB, (101, 70, 1))
    Image.fromarray(large).save(tmp_path / "a.bmp")
    assert np.array_equal(read_image(tmp_path / "a.bmp").pixels, large)


def test_a_transparent_palette_entry_becomes_alpha(tmp_path):
    image = Image.fromarray(RGB).quantize(4)
    image.save(tmp_path / "a.png", transparency=2)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").pixels[..., 3] == 0, np.asarray(image) == 2)


def test_the_colour_profile_is_kept(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(RGB).save(tmp_path / "a.jpg", icc_profile=profile)
    assert read_image(tmp_path / "a.jpg").icc_profile == profile


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".bmp"])
def test_a_truncated_photo_is_an_error_that_names_it(tmp_path, suffix):
    path = tmp_path / f"cut{suffix}"
    Image.fromarray(np.tile(RGB, (9, 9, 1))).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(OSError, match=f"cut{suffix}"):
        read_image(path, strided=True)


@pytest.mark.parametrize("content", [b"", b"hello", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"])
def test_other_files_are_not_images(tmp_path, content):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(OSError, match="not an image"):
        read_image(tmp_path / "a.jpg")


def test_the_pixel_limit_is_checked_on_the_header(tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(ValueError, match="30000 x 30000"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", [".tif", ".jpg", ".webp", ".png", ".gif"])
def test_pillows_own_limit_neither_applies_nor_changes(tmp_path, monkeypatch, suffix):
    Image.fromarray(RGB).save(path := tmp_path / f"a{suffix}")
    expected = read_image(path).pixels
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with opened_image(path), ThreadPoolExecutor() as others, pytest.raises(Image.DecompressionBombError):
        others.submit(Image.open, io.BytesIO(path.read_bytes())).result()
    np.testing.assert_array_equal(read_image(path).pixels, expected)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(path.read_bytes()))


OBJECT = np.zeros((32, 32), bool)
OBJECT[8:24, 8:16] = True
BAND = np.roll(OBJECT, 8, axis=1)
CLASSES = OBJECT * (1 + (np.arange(32) < 12))
COLOURS = np.array([[0, 0, 0], [0, 0, 70], [250, 50, 83]])


def paletted(indices, palette):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    return image


def grey(values):
    return Image.fromarray(values.astype(np.uint8))


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("a.png", grey(OBJECT)),
        ("a.png", grey(OBJECT * 255)),
        ("a.png", grey(OBJECT * 38)),
        ("a.png", grey(OBJECT * 255 + BAND * np.arange(32) * 5)),
        ("a.jpg", grey(OBJECT * 255)),
        ("a.png", Image.fromarray(OBJECT)),
        ("a.png", Image.fromarray(OBJECT.astype(np.uint16) * 65535)),
        ("a.png", grey(OBJECT * 255).convert("RGB")),
        ("a.png", grey(OBJECT * 255).convert("RGBA")),
        ("a.png", grey(OBJECT[..., None] * [128, 0, 0])),
        ("a.png", grey(OBJECT[..., None] * [0, 0, 0, 255])),
        ("a.png", grey(CLASSES * 100 + OBJECT * 55)),
        ("a.png", grey(CLASSES * 110)),
        ("a.png", grey(COLOURS[CLASSES])),
        ("a.png", grey(COLOURS[CLASSES]).quantize(3)),
        ("a.png", paletted(2 - CLASSES, COLOURS[::-1].ravel().tolist())),
        ("a.jpg", grey(OBJECT[..., None] * [0, 200, 0])),
        ("a.png", grey((OBJECT * 255 + BAND * np.arange(32) * 5)[..., None] * [1, 0, 0])),
        ("a.png", paletted(OBJECT, [0, 0, 0, 128, 0, 0])),
        ("a.png", paletted(~OBJECT, [255, 255, 255, 0, 0, 0])),
    ],
)
def test_masks_are_the_same_however_they_were_saved(tmp_path, name, image):
    image.save(tmp_path / name)
    mask, known = read_mask(tmp_path / name)
    np.testing.assert_array_equal(mask, OBJECT)
    assert known.all()


@pytest.mark.parametrize(
    "image",
    [
        grey(OBJECT * 255 + BAND * 128),
        grey(OBJECT * 255 + BAND * 128).convert("RGB"),
        grey(OBJECT * 15 + BAND * 255),
        grey(COLOURS[CLASSES] + BAND[..., None] * [224, 224, 192]),
        paletted(OBJECT * 15 + BAND * 255, [0, 0, 0] + [192, 128, 128] * 255),
    ],
)
def test_the_unknown_band_is_neither_object_nor_known(tmp_path, image):
    image.save(tmp_path / "a.png")
    mask, known = read_mask(tmp_path / "a.png")
    np.testing.assert_array_equal(mask, OBJECT)
    np.testing.assert_array_equal(known, ~BAND)
