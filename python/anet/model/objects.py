"""The separate objects of a map."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmcore.inputs.prompts import Box, bounding_box

# A patch that is smaller than this share of the largest is a speck, not an object.
SPECK_SHARE = 0.01


class FoundObject(NamedTuple):
    """`box` is (x0, y0, x1, y1) with exclusive ends, and `area` is in pixels.

    `confidence` is the segmentation's peak times the probability that the photo holds any object.
    """

    box: Box
    area: int
    confidence: float


def find_objects(
    confidences: NDArray[np.float32], outline: NDArray[np.bool_], scale: float = 1
) -> list[FoundObject]:
    """Return the connected parts of `outline`, largest first, with their peak confidence times `scale`."""
    bounds = bounding_box(outline)
    if bounds is None:
        return []
    from scipy import ndimage

    left, top, right, bottom = bounds
    labels, _ = ndimage.label(outline[top:bottom, left:right], np.ones((3, 3)))
    confidences = confidences[top:bottom, left:right]
    objects = []
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        values = confidences[rows, columns][labels[rows, columns] == label]
        box = (left + columns.start, top + rows.start, left + columns.stop, top + rows.stop)
        objects.append(FoundObject(box, values.size, scale * float(values.max())))
    objects.sort(key=lambda found: -found.area)
    return [found for found in objects if found.area >= SPECK_SHARE * objects[0].area]
