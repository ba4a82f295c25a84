"""Writers of cut-outs, masks and overlays. They add no metadata but the colour profile."""

import io
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pgmcore.files.atomic import StrPath, atomic_write
from pgmcore.files.mask_png import encode_deep_png, encode_mask_png
from pgmcore.files.overlay import overlay
from pgmcore.inputs.pixels import to_rgb8

_FORMATS = {
    ".png": "PNG",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
}
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    # After PNG's filters, run-length matching is several times faster than the default and nearly as small.
    "PNG": {"compress_level": 1, "compress_type": zlib.Z_RLE},
    "WEBP": {"lossless": True, "quality": 0, "method": 0},
    "TIFF": {"compression": "tiff_lzw"},
    "JPEG": {"quality": 92},
}
_LONGEST_SIDE = {"WEBP": 16_383, "JPEG": 65_500}


def picture_format(
    path: StrPath, size: tuple[int, int] = (1, 1), *, transparent: bool = False, exact: bool = False
) -> str:
    """Return Pillow's name for the format that a suffix asks for, or raise ValueError if it cannot do.

    Call it before the work, to refuse a bad output name early. JPEG is neither `transparent` nor `exact`.
    """
    suffix = Path(path).suffix.lower()
    name = _FORMATS.get(suffix)
    if name is None:
        raise ValueError(f"{path}: a picture's name must end in one of {', '.join(_FORMATS)}")
    if name == "JPEG" and (transparent or exact):
        loss = "cannot hold transparency" if transparent else "would blur the mask's values"
        raise ValueError(f"{path}: JPEG {loss}; use .png, .webp or .tif")
    if name in _LONGEST_SIDE and max(size) > _LONGEST_SIDE[name]:
        limit = f"{suffix} holds at most {_LONGEST_SIDE[name]:,} pixels a side"
        raise ValueError(f"{path}: {limit}, and the photo is {size[0]} x {size[1]}; use .png or .tif")
    return name


def encode_picture(image: Image.Image, name: str, icc_profile: bytes | None = None) -> bytes:
    """Return the file's content. Given a real file, Pillow would miss a write that a full disk cut short."""
    if icc_profile and icc_profile[16:20] == b"GRAY":
        # A grey profile is valid only on grey pixels, which WebP does not have.
        if name == "WEBP":
            icc_profile = None
        else:
            image = image.convert("LA" if image.mode == "RGBA" else "L")
    file = io.BytesIO()
    image.save(file, name, icc_profile=icc_profile, **SAVE_OPTIONS[name])
    return file.getvalue()


def holds_depth(name: str, dtype: np.dtype[Any]) -> bool:
    """Whether a format can hold samples of that type."""
    return dtype == np.uint8 or name == "TIFF" or (name == "PNG" and dtype == np.uint16)


def encode_pixels(pixels: NDArray[Any], name: str, icc_profile: bytes | None = None) -> bytes:
    """Return the file for (H, W, 1 to 4) pixels: with their own values if the format holds them."""
    if not holds_depth(name, pixels.dtype):
        pixels = to_rgb8(pixels)
    if pixels.dtype == np.uint8:
        return encode_picture(
            Image.fromarray(pixels if pixels.shape[2] > 1 else pixels[..., 0]), name, icc_profile
        )
    if name == "PNG":
        return encode_deep_png(pixels, icc_profile)
    from pgmcore.files.tiff import encode_tiff  # slow to import

    return encode_tiff(pixels, icc_profile)


def encode_mask(mask: NDArray[Any], name: str) -> bytes:
    pixels = mask_pixels(mask)
    if name != "PNG":
        return encode_picture(Image.fromarray(pixels), name)
    return encode_mask_png(pixels, 0, 0, *pixels.shape[::-1])


def mask_pixels(mask: NDArray[Any]) -> NDArray[Any]:
    """Return what a mask file holds: booleans as 0 and 255, floats in 0..1 as 0..255, integers unchanged."""
    if mask.dtype == bool:
        return np.asarray(np.multiply(mask, 255, dtype=np.uint8))
    if mask.dtype.kind == "f":
        return np.asarray(mask.clip(0, 1) * 255 + 0.5, np.uint8)
    return mask


def write_picture(path: StrPath, image: Image.Image, icc_profile: bytes | None = None) -> None:
    """Write a picture as it is, in the format that the suffix names."""
    name = picture_format(path, image.size, transparent=image.mode == "RGBA")
    write_content(path, encode_picture(image, name, icc_profile))


def write_mask(path: StrPath, mask: NDArray[Any]) -> None:
    """Write an (H, W) boolean mask, float map in 0..1, or uint8 or uint16 label map, as a grey picture."""
    write_content(path, encode_mask(mask, picture_format(path, (mask.shape[1], mask.shape[0]), exact=True)))


def write_overlay(
    path: StrPath, image: NDArray[Any], mask: NDArray[np.bool_], icc_profile: bytes | None = None
) -> None:
    write_content(path, encode_overlay(path, image, mask, icc_profile))


def encode_overlay(
    path: StrPath, image: NDArray[Any], mask: NDArray[np.bool_], icc_profile: bytes | None = None
) -> bytes:
    """Return a file named `path` of any image that `infer` takes, with the object tinted and outlined."""
    # A grey profile cannot describe the tint.
    is_colour = icc_profile is not None and icc_profile[16:20] == b"RGB "
    picture = overlay(image, mask)
    return encode_picture(picture, picture_format(path, picture.size), icc_profile if is_colour else None)


def write_content(path: StrPath, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
