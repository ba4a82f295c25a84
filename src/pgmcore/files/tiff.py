"""The TIFFs that Pillow has no mode for: colour in floats or signed integers, planes, and further bands."""

import io
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from pgmcore.files.opening import ImageSource, check_pixel_count, opened_file

_ICC_PROFILE = 34675
_MAX_BANDS = 64


def read_tiff(source: ImageSource) -> tuple[NDArray[Any], bytes | None, int]:
    """Return the (H, W, 1 to 4) pixels as stored, the colour profile and the orientation."""
    with opened_file(source) as file, tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        check_pixel_count(source, page.imagewidth, page.imagelength * page.imagedepth)
        if page.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB):
            raise OSError("only grey and RGB TIFFs are read with samples of this kind")
        if page.samplesperpixel > _MAX_BANDS:
            raise OSError(f"it has more than the limit of {_MAX_BANDS} bands")
        # One of the two axes that may hold the bands has length 1.
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        bands = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        extras = list(enumerate(page.extrasamples, bands.shape[2] - len(page.extrasamples)))
        alpha = [band for band, meaning in extras if meaning != tifffile.EXTRASAMPLE.UNSPECIFIED][:1]
        colours = [0, 1, 2] if bands.shape[2] - len(alpha) >= 3 else [0]
        orientation = int(page.tags.valueof("Orientation", 1))
        return bands[..., colours + alpha], page.tags.valueof(_ICC_PROFILE), orientation


def encode_tiff(pixels: NDArray[Any], icc_profile: bytes | None) -> bytes:
    """Return the file for (H, W, 1 to 4) pixels of any type."""
    file, channels = io.BytesIO(), pixels.shape[2]
    tifffile.imwrite(
        file,
        pixels if channels > 1 else pixels[..., 0],
        photometric="rgb" if channels >= 3 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unassalpha"] if channels % 2 == 0 else None,
        compression="zlib",
        compressionargs={"level": 1},
        iccprofile=icc_profile,
        metadata=None,
        software=False,
    )
    return file.getvalue()
