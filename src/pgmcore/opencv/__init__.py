"""A drop-in for `cv2.grabCut`."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore import _core
from pgmcore.config import Config
from pgmcore.engine import Cut, Engine
from pgmcore.inputs.pixels import checked_pixels
from pgmcore.inputs.prompts import Box, bounding_box, checked_box
from pgmcore.opencv.colour_models import MODEL_SHAPE, mixture_from_model, model_from_mixture

try:
    from cv2 import error as _OpenCVError
except ImportError:
    _OpenCVError = Exception  # type: ignore[assignment, misc]

GC_BGD, GC_FGD, GC_PR_BGD, GC_PR_FGD = range(4)
GC_INIT_WITH_RECT, GC_INIT_WITH_MASK, GC_EVAL, GC_EVAL_FREEZE_MODEL = range(4)

_BAD_ARGUMENT, _FAILED_ASSERTION = -5, -215
_MOST_ROUNDS = 100
# The object under a seed is taken unless its score is this much below that of the seed read as a box.
_SEED_MARGIN = 0.05
# Certain background is a box, unless it leaves this many times the room that the foreground takes.
_LEAST_ROOM = 3

Array = NDArray[Any]


class error(_OpenCVError):
    """A `cv2.error` where OpenCV is installed, with the `code` that OpenCV would give."""

    def __init__(self, message: str, code: int = _BAD_ARGUMENT) -> None:
        super().__init__(f"grabCut: {message}")
        self.code, self.err, self.msg, self.func = code, message, str(self), "grabCut"


def _described(value: object) -> str:
    return f"{value.dtype} of shape {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__


def _integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise error(f"{name} must be an integer, got {value!r}") from None


def _checked_model(name: str, model: Array | None) -> Array:
    if model is None or (isinstance(model, np.ndarray) and model.size == 0):
        return np.zeros(MODEL_SHAPE)
    if not isinstance(model, np.ndarray) or model.dtype != np.float64 or model.shape != MODEL_SHAPE:
        raise error(f"{name} must be float64 of shape {MODEL_SHAPE}, got {_described(model)}")
    if not model.flags.writeable:
        raise error(f"{name} is read-only")
    return model


def _box_of_rect(rect: Any, shape: tuple[int, ...]) -> Box:
    if np.shape(rect) != (4,):
        raise error(f"rect must be (x, y, width, height), got {rect!r}")
    x, y, width, height = (_integer("each part of rect", value) for value in rect)
    try:
        return checked_box((x, y, x + width, y + height), shape)
    except ValueError:
        raise error(f"rect {(x, y, width, height)} holds no pixel of the image", _FAILED_ASSERTION) from None


def _area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def _prompt_of(labels: Array, box: Box) -> dict[str, Any]:
    """Read OpenCV's labels, whose certain background ends at `box`, as a box, strokes or a prior."""
    marks = np.subtract(labels == GC_FGD, labels == GC_BGD, dtype=np.int8, order="C")
    strokes = {"marks": marks, "marked_area": box}
    likely = labels & 1
    near = bounding_box(likely)
    bounded = _area(box) < labels.size
    if near is None or (bounded and _area(box) < _LEAST_ROOM * _area(near)):
        return {"box": box, **strokes}
    if np.count_nonzero(likely) == _area(near) > np.count_nonzero(labels == GC_FGD):
        # A filled rectangle of probable foreground is a box, but one that is everything says nothing.
        return {"box": near if _area(near) < labels.size else None, **strokes}
    if (labels == GC_PR_FGD).any():
        return {"prior": likely.astype(np.float32), **strokes}
    return {"box": box if bounded else None, **strokes}


def _grown_from_seed(labels: Array, prompt: dict[str, Any], cut_with: Callable[..., Cut]) -> Cut | None:
    """Return the object under the probable foreground, if that proves to be a seed within it."""
    seed = labels == GC_PR_FGD
    near, room = bounding_box(seed), prompt["marked_area"]
    if near is None or (prompt.get("box") == room) or near == room:
        return None
    x0, y0, x1, y1 = near
    seed = seed[y0:y1, x0:x1]
    middle_row = np.flatnonzero(seed.any(1))[seed.any(1).sum() // 2]
    columns = np.flatnonzero(seed[middle_row])
    marks = prompt["marks"].copy()
    marks[y0 + middle_row, x0 + columns[len(columns) // 2]] = 1
    box = room if _area(room) < labels.size else None
    # The photo's main object if the seed lies on it, or else the object at the seed's middle.
    for tried in (prompt["marks"], marks):
        cut = cut_with(box=box, marks=tried, marked_area=room)
        inside = cut.result.mask[y0:y1, x0:x1]
        if inside[seed].mean() > 0.3:
            reaches_beyond = np.count_nonzero(inside) < 0.85 * np.count_nonzero(cut.result.mask)
            return cut if reaches_beyond else None
    return None


@functools.cache
def _config(rounds: int) -> Config:
    return Config(rounds=rounds)


def grabCut(
    img: Array,
    mask: Array | None,
    rect: Any,
    bgdModel: Array | None,
    fgdModel: Array | None,
    iterCount: int,
    mode: int = GC_EVAL,
) -> tuple[Array, Array, Array]:
    """Do what `cv2.grabCut` does, with this library's method.

    Parameters
    ----------
    img : (H, W, 3) uint8, BGR
    mask : (H, W) uint8
        0 background, 1 foreground, 2 probable background, 3 probable foreground.
        Only 2 and 3 change, in place.
    rect : (x, y, width, height)
        Used by GC_INIT_WITH_RECT, which overwrites the mask. It is clipped to the image.
    bgdModel, fgdModel : (1, 65) float64 or None
        Five weights, means and covariances in BGR, written in place.
    iterCount : int
        At most this many refinement rounds. Zero or less only initialises.
    mode : int
        The two GC_INIT modes fit new models. GC_EVAL starts from the given ones and refits them;
        GC_EVAL_FREEZE_MODEL leaves them as they are.

    Returns
    -------
    mask, bgdModel, fgdModel
    """
    rounds, mode = _integer("iterCount", iterCount), _integer("mode", mode)
    if not isinstance(img, np.ndarray) or img.dtype != np.uint8 or img.shape[2:] != (3,) or img.size == 0:
        raise error(f"img must be uint8 of shape (H, W, 3), got {_described(img)}")
    pixels, levels = checked_pixels(img[..., ::-1])
    shape = img.shape[:2]
    models = _checked_model("bgdModel", bgdModel), _checked_model("fgdModel", fgdModel)
    if np.shares_memory(*models):
        raise error("bgdModel and fgdModel must be different arrays")
    starts = mode in (GC_INIT_WITH_RECT, GC_INIT_WITH_MASK)
    if not starts and rounds <= 0:
        return mask, *models  # type: ignore[return-value]
    if not isinstance(mask, np.ndarray) or mask.dtype != np.uint8 or mask.shape not in (shape, (*shape, 1)):
        if mode != GC_INIT_WITH_RECT:
            raise error(f"mask must be uint8 of shape {shape}, got {_described(mask)}")
        mask = np.empty(shape, np.uint8)
    if not mask.flags.writeable:
        raise error("mask is read-only")
    labels = mask if mask.ndim == 2 else mask[..., 0]

    prompt: dict[str, Any]
    if mode == GC_INIT_WITH_RECT:
        x0, y0, x1, y1 = rectangle = _box_of_rect(rect, shape)
        labels[:] = GC_BGD
        labels[y0:y1, x0:x1] = GC_PR_FGD
        prompt = {"box": rectangle}
    else:
        if labels.max() > GC_PR_FGD:
            raise error(f"mask must hold values 0 to 3, got {labels.max()}")
        if starts and not (labels & 1).any():
            raise error("mask marks no foreground, certain or probable", _FAILED_ASSERTION)
        box = bounding_box(labels)
        if box is None:
            return mask, *models
        prompt = _prompt_of(labels, box)
    frozen = mode == GC_EVAL_FREEZE_MODEL
    if not starts:
        if not all(np.abs(model).max() < 1e6 for model in models):
            raise error("bgdModel and fgdModel must hold finite colour statistics", _FAILED_ASSERTION)
        prompt |= {"mixtures": tuple(map(mixture_from_model, models)), "refit": not frozen}

    engine = Engine(_config(1 if frozen else min(max(rounds, 1), _MOST_ROUNDS)), None, "cpu")

    def cut_with(**parts: Any) -> Cut:
        return engine.run([_core.Request(pixels, levels, **parts)])[0]

    cut = cut_with(**prompt)
    grown = _grown_from_seed(labels, prompt, cut_with) if mode == GC_INIT_WITH_MASK else None
    # A rectangle may as well be a box around the object. A prior's score says nothing against a seed.
    if grown and ("prior" in prompt or grown.result.score > cut.result.score - _SEED_MARGIN):
        cut = grown
    if rounds > 0:
        np.copyto(labels, cut.result.mask + np.uint8(GC_PR_BGD), where=labels >= GC_PR_BGD)
    if not frozen:
        for model, mixture in zip(models, cut.mixtures, strict=True):
            model[:] = model_from_mixture(mixture)
    return mask, *models
