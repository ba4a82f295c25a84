"""Writers of cut-outs, masks and overlays. They add no metadata but the colour profile."""

import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pgmcore.files.atomic import StrPath, atomic_write
from pgmcore.pixels import to_rgb8

_FORMATS = {
    ".png": "PNG",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
}
_OPTIONS: dict[str, dict[str, Any]] = {
    # After PNG's filters, run-length matching is several times faster than the default and nearly as small.
    "PNG": {"compress_level": 1, "compress_type": zlib.Z_RLE},
    "WEBP": {"lossless": True, "quality": 0, "method": 0},
    "TIFF": {"compression": "tiff_lzw"},
    "JPEG": {"quality": 92},
}
_TINT = (255, 64, 129)


def picture_format(path: StrPath, *, transparent: bool = False, exact: bool = False) -> str:
    """Return Pillow's name for the format that a suffix asks for, or raise ValueError if it cannot do.

    Call it before the work, to refuse a bad output name early. JPEG is neither `transparent` nor `exact`.
    """
    name = _FORMATS.get(Path(path).suffix.lower())
    if name is None:
        raise ValueError(f"{path}: a picture's name must end in one of {', '.join(_FORMATS)}")
    if name == "JPEG" and (transparent or exact):
        loss = "cannot hold transparency" if transparent else "would blur the mask's values"
        raise ValueError(f"{path}: JPEG {loss}; use .png, .webp or .tif")
    return name


def encode_picture(
    file: IO[bytes], pixels: NDArray[Any], name: str, icc_profile: bytes | None = None
) -> None:
    """Encode (H, W), (H, W, 3) or (H, W, 4) pixels into an open file, in the format of that name."""
    image = Image.fromarray(pixels)
    if icc_profile and icc_profile[16:20] == b"GRAY" and pixels.ndim == 3:
        # A grey profile is valid only on grey pixels, which WebP does not have.
        if name == "WEBP":
            icc_profile = None
        else:
            image = image.convert("LA" if image.mode == "RGBA" else "L")
    image.save(file, name, icc_profile=icc_profile, **_OPTIONS[name])


def write_picture(path: StrPath, pixels: NDArray[Any], icc_profile: bytes | None = None) -> None:
    """Write pixels as they are, in the format that the suffix names."""
    name = picture_format(path, transparent=pixels.shape[2:] == (4,), exact=pixels.ndim == 2)
    with atomic_write(path) as file:
        encode_picture(file, pixels, name, icc_profile)


def write_cutout(
    path: StrPath,
    rgba: NDArray[np.uint8],
    icc_profile: bytes | None = None,
    *,
    background: tuple[int, int, int] | None = None,
) -> None:
    """Write (H, W, 4) straight RGBA; laid on a flat `background` colour if one is given, as JPEG needs."""
    if background is not None:
        cutout = Image.fromarray(rgba)
        flat = Image.new("RGB", cutout.size, background)
        flat.paste(cutout, mask=cutout)
        rgba, icc_profile = np.asarray(flat), _colour_profile(icc_profile)
    write_picture(path, rgba, icc_profile)


def mask_pixels(mask: NDArray[Any]) -> NDArray[Any]:
    """Return what a mask file holds: booleans as 0 and 255, floats in 0..1 as 0..255, integers unchanged."""
    if mask.dtype == bool:
        return np.asarray(np.multiply(mask, 255, dtype=np.uint8))
    if mask.dtype.kind == "f":
        return np.asarray(mask.clip(0, 1) * 255 + 0.5, np.uint8)
    return mask


def write_mask(path: StrPath, mask: NDArray[Any]) -> None:
    """Write an (H, W) boolean mask, float map in 0..1, or uint8 or uint16 label map, as a grey picture."""
    write_picture(path, mask_pixels(mask))


def overlay(image: NDArray[Any], mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Return the image as (H, W, 3) uint8, with the object tinted and outlined."""
    inner = mask.copy()
    step = max(1, max(mask.shape) // 600)
    inner[step:] &= mask[:-step]
    inner[:-step] &= mask[step:]
    inner[:, step:] &= mask[:, :-step]
    inner[:, :-step] &= mask[:, step:]
    strength = np.multiply(mask, 255, dtype=np.uint8) - np.multiply(inner, 165, dtype=np.uint8)
    picture = Image.fromarray(to_rgb8(image))
    picture.paste(_TINT, mask=Image.fromarray(strength))
    return np.asarray(picture)


def write_overlay(
    path: StrPath, image: NDArray[Any], mask: NDArray[np.bool_], icc_profile: bytes | None = None
) -> None:
    """Write any image that `infer` takes, with the object tinted and outlined."""
    write_picture(path, overlay(image, mask), _colour_profile(icc_profile))


def _colour_profile(icc_profile: bytes | None) -> bytes | None:
    """Return the profile unless it is a grey one, which cannot describe the colours that we paint on."""
    return icc_profile if icc_profile and icc_profile[16:20] == b"RGB " else None
