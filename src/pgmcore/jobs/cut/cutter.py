"""The prompts of the command line, applied to a photo."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore import Config, Result, _core, infer
from pgmcore.files.images import Photo, read_image, read_mask
from pgmcore.inputs.prompts import checked_box, checked_stroke


@dataclass(frozen=True)
class Cutter:
    """The options as they were typed. A stroke is either numbers or the name of a mask file."""

    box: str | None
    foreground: list[str]
    background: list[str]
    radius: float
    prior: str | None
    model: str
    paper: bool
    value_range: list[float] | None = None

    def check(self) -> None:
        """Raise the errors that every photo would give."""
        for path in self.files():
            if not path.is_file():
                raise ValueError(f"{path} is neither a file nor a list of numbers")
        if self.box is not None:
            checked_box(self._box(), (sys.maxsize, sys.maxsize))

    def _box(self) -> Any:
        return None if self.box is None else _numbers(self.box) or self.box

    def files(self) -> list[Path]:
        strokes = [value for value in self.foreground + self.background if _numbers(value) is None]
        return [Path(name) for name in (*strokes, self.prior) if name]

    def cut(self, photo: Photo, threads: int | None = None) -> Result:
        shape = photo.pixels.shape[:2]
        return infer(
            photo.pixels,
            self._box(),
            foreground=_strokes("foreground", self.foreground, self.radius, shape),
            background=_strokes("background", self.background, self.radius, shape),
            prior=_prior(Path(self.prior)) if self.prior else None,
            value_range=self.value_range,
            model=self.model,
            config=Config.paper() if self.paper else None,
            threads=threads,
        )


def _numbers(text: str) -> list[float] | None:
    try:
        return [float(word) for word in text.strip("()[] ").replace(",", " ").split()]
    except ValueError:
        return None


def _strokes(name: str, values: list[str], radius: float, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    if not values:
        return None
    marks = np.zeros(shape, np.int8)
    for value in values:
        numbers = _numbers(value)
        if numbers is None:
            marked = read_mask(value)[0]
            if marked.shape != shape:
                raise ValueError(f"--{name} {value} has shape {marked.shape}, the photo {shape}")
            marks |= marked
        elif len(numbers) % 2:
            raise ValueError(f"--{name} must be pairs X,Y, got {value!r}")
        else:
            x0, _, x1, _ = _core.paint_stroke(
                marks, *checked_stroke(np.reshape(numbers, (-1, 2)), True, radius)
            )
            if x1 <= x0:
                raise ValueError(f"--{name} {value} lies outside the {shape[1]} x {shape[0]} photo")
    return marks.view(bool)


def _prior(path: Path) -> NDArray[Any]:
    """Unlike a photo's, a probability map's range is its type's: a dark one means that nothing is there."""
    values = read_image(path).pixels[..., 0]
    if values.dtype.kind == "f":
        return values
    white = np.iinfo(values.dtype).max
    if values.max() == 1:
        raise ValueError(f"--prior {path} holds only 0 and 1 out of {white}; save a mask as 0 and {white}")
    return np.asarray(values / np.float32(white))
