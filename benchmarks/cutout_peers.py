"""What the cut-out benchmarks share: OpenCV as its users call it, scaled copies of a case, and a meter."""

import ctypes
import re
import time
from pathlib import Path

import cv2
import numpy as np

from pgmcore.inputs.pixels import to_rgb8

cv2.setNumThreads(1)


def grabcut(image, box, function=cv2.grabCut, iterations=5):
    """OpenCV refuses a box with no outside, so that one loses its rim."""
    x0, y0, x1, y1 = box
    whole = (x1 - x0, y1 - y0) == image.shape[1::-1]
    rect = (1, 1, x1 - 2, y1 - 2) if whole else (x0, y0, x1 - x0, y1 - y0)
    cv2.setRNGSeed(0)
    return (
        function(to_rgb8(image)[..., ::-1], None, rect, None, None, iterations, cv2.GC_INIT_WITH_RECT)[0] & 1
        > 0
    )


def grabcut_cropped(image, box):
    """The same on the box plus 20 pixels."""
    x0, y0, x1, y1 = box
    left, top = max(x0 - 20, 0), max(y0 - 20, 0)
    window = np.s_[top : y1 + 20, left : x1 + 20]
    mask = np.zeros(image.shape[:2], bool)
    mask[window] = grabcut(image[window], (x0 - left, y0 - top, x1 - left, y1 - top))
    return mask


def resized(image, box, size):
    """The image at (width, height), and its box."""
    scale = np.tile(np.divide(size, image.shape[1::-1]), 2)
    method = cv2.INTER_AREA if scale[0] < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=method), tuple((box * scale).round().astype(int).tolist())


def cost(function, *arguments):
    """The call's result, its CPU seconds, and the bytes by which it raised the peak of resident memory."""

    def resident_bytes(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = resident_bytes("VmRSS"), time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start, resident_bytes("VmHWM") - before
