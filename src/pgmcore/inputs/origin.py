"""Where an image came from, so that a result can show it without keeping a large one alive."""

import os
import weakref
from contextlib import suppress
from typing import Any, NamedTuple

from numpy.typing import NDArray

from pgmcore.inputs.pixels import decoded

# A result keeps the pixels of an image that is small, or costs it at most about thrice its own arrays.
_SMALL_BYTES = 1 << 20
_BYTES_A_WINDOW_PIXEL = 16


class Origin(NamedTuple):
    value_range: Any = None
    # A file's absolute path, and its size and time when it was read.
    path: str | None = None
    stamp: tuple[int, int] | None = None
    # The pixels or a file's bytes, and a weak reference to the caller's own object.
    kept: NDArray[Any] | bytes | None = None
    borrowed: "weakref.ref[Any] | None" = None

    def for_window(self, window_pixels: int) -> "Origin":
        """Return what a result with a window of that size should hold."""
        if getattr(self.kept, "nbytes", 0) <= max(_SMALL_BYTES, _BYTES_A_WINDOW_PIXEL * window_pixels):
            return self
        return self._replace(kept=None)

    def pixels(self) -> NDArray[Any] | None:
        """Return the image, or None if it has been freed, or its file has changed."""
        with suppress(OSError, ValueError):
            if self.path is not None:
                return decoded(self.path)[0] if _stamp(self.path) == self.stamp else None
            image = self.borrowed() if self.kept is None and self.borrowed else self.kept
            return None if image is None else decoded(image)[0]
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self.value_range, self.path, self.stamp)


def origin_of(image: Any, pixels: NDArray[Any], value_range: Any) -> Origin:
    """`image` is anything that `infer` takes, and `pixels` what was read from it."""
    if isinstance(image, str | os.PathLike):
        path = os.path.abspath(image)  # noqa: PTH100 - pathlib is slow to import
        return Origin(value_range, path, _stamp(path))
    if isinstance(image, bytes):
        return Origin(value_range, kept=image)
    try:
        borrowed = None if hasattr(image, "read") else weakref.ref(image)
    except TypeError:  # a list, for one
        borrowed = None
    return Origin(value_range, kept=pixels, borrowed=borrowed)


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)  # noqa: PTH116
    return status.st_size, status.st_mtime_ns
