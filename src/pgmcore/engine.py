"""The one way into the core's pipeline."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmcore import _core
from pgmcore.config import Config, core_settings
from pgmcore.inputs.prompts import checked_threads
from pgmcore.models.weights import shipped_model
from pgmcore.result import Result

_DEFAULT = Config()


class Outcome(NamedTuple):
    result: Result
    mixtures: tuple[NDArray[np.float32], NDArray[np.float32]]  # background, foreground; in Lab
    memory: _core.Memory


class Engine:
    """Checked settings, ready to run requests."""

    def __init__(
        self, config: Config | None, threads: int | None, device: str, model: _core.Model | None = None
    ) -> None:
        if config is not None and not isinstance(config, Config):
            raise TypeError(f"config must be a pgmcore.Config, got {type(config).__name__}")
        if str(device) not in ("cpu", "cuda"):
            raise ValueError(f'device must be "cpu" or "cuda", got {device!r}')
        self.settings = core_settings(config or _DEFAULT)
        self.model = model or shipped_model()
        self.threads = checked_threads(threads)
        self.cuda = str(device) == "cuda"

    def run(self, requests: Sequence[_core.Request], threads: int | None = None) -> list[Outcome]:
        cuts = _core.segment(requests, self.settings, self.model, self.cuda, threads or self.threads)
        return [
            Outcome(Result(score, frozenset(flags), window, shape, *planes, self.threads), mixtures, memory)
            for score, flags, window, shape, planes, mixtures, memory in cuts
        ]
