"""The one way into the core's pipeline."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmcore import _core
from pgmcore.config import Config, core_settings
from pgmcore.inputs.pixels import DeepWindow
from pgmcore.inputs.prompts import Box, checked_threads
from pgmcore.models import Model, resolve
from pgmcore.models.model import Hardware, hardware
from pgmcore.result import Result

_DEFAULT = Config()


class Cut(NamedTuple):
    """All that the core made of one request."""

    result: Result
    mixtures: tuple[NDArray[np.float32], NDArray[np.float32]]  # background, foreground; in Lab
    cache: _core.Cache  # for the next request on the same image
    taps: dict[str, Any]  # what passed between the stages, if asked for; see docs/architecture.md
    frame_box: Box | None  # the object was looked for within it


class Engine:
    """Checked settings and a model, ready to run requests."""

    def __init__(
        self, config: Config | None, threads: int | None, device: str, model: str | Model = "fast"
    ) -> None:
        if config is not None and not isinstance(config, Config):
            raise TypeError(f"config must be a pgmcore.Config, got {type(config).__name__}")
        if str(device) not in ("cpu", "cuda"):
            raise ValueError(f'device must be "cpu" or "cuda", got {device!r}')
        self.settings = core_settings(config or _DEFAULT)
        self.model = resolve(model)
        self.threads = checked_threads(threads)
        self.cuda = str(device) == "cuda"

    def run(
        self, requests: Sequence[_core.Request], threads: int | None = None, *, taps: bool = False
    ) -> list[Cut]:
        """Advance the requests in step, so that a GPU or a predictor in Python gets them as one batch."""
        threads = threads or self.threads
        hardware.set(Hardware(threads, self.cuda))
        cuts = _core.segment(requests, self.settings, self.model.core, self.cuda, threads, taps)
        return [
            Cut(
                Result(
                    score,
                    frozenset(flags),
                    window,
                    shape,
                    *planes,
                    self.threads,
                    self.model,
                    DeepWindow.of(*request.source, window),
                    getattr(request.source[1], "icc_profile", None),
                ),
                mixtures,
                cache,
                tapped,
                frame_box,
            )
            for request, (score, flags, window, shape, planes, mixtures, cache, tapped, frame_box) in zip(
                requests, cuts, strict=True
            )
        ]
