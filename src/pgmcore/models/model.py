"""A model, and the first stage that it may have in Python."""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pgmcore import _core
from pgmcore.models.weights import core_networks


class Hardware(NamedTuple):
    threads: int
    cuda: bool


# What the call under way may use, for its predictor to read.
hardware = ContextVar("hardware", default=Hardware(threads=1, cuda=False))  # noqa: B039 - it is immutable


class Predictor(Protocol):
    """From a frame's colours and the prompt to a logit and an embedding for each place in the frame.

    Both steps get all the jobs that are in step as one batch, on the thread that runs them. Several threads
    may do so at once.
    """

    @property
    def reads_marks(self) -> bool:
        """Whether `predict` needs the marks and the prior.

        If not, their planes are zero, and its output is kept for as long as the box stands.
        """

    def encode(self, colours: NDArray[np.float32], /) -> Iterable[Any]:
        """Return one object for each item of (batch, grid, grid, 3) sRGB colours from 0 to 255.

        A `Session` keeps the object for as long as the frame's window stands.
        """

    def predict(self, encodings: list[Any], planes: NDArray[np.float32], /) -> ArrayLike:
        """Return (batch, h, w, 1 + embedding): the logit, then the embedding, at any size up to 1,024.

        `planes` is (batch, grid, grid, 4). Plane 0 is each cell's share inside the prompt's box. Planes 1
        and 2 are one in each cell that holds a pixel marked as foreground or as background. Plane 3 is
        2p - 1, for the cell's mean p of the prior. A plane is zero if the prompt lacks that part.
        """


class Model:
    """All that was learned: a predictor, and the potentials, edge, matte and score that were trained on it.

    Parameters
    ----------
    weights : mapping of arrays
        The contents of a weights file, as `pgmcore.models.weights.read` returns them.
    predictor : Predictor, optional
        By default the weights' own "image" network, which runs in the core.
    grid : int
        The frame is stretched over this many cells each way, from 32 to 1,024.
    embedding : int
        The predictor's channels after its logit.
    """

    def __init__(
        self,
        weights: Mapping[str, NDArray[Any]],
        predictor: Predictor | None = None,
        grid: int = 192,
        embedding: int = 15,
    ) -> None:
        self.weights = dict(weights)
        self.predictor = predictor
        self.grid = grid
        self.embedding = embedding
        self.core = _core.Model(core_networks(self.weights), predictor, grid, embedding)

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self.weights, self.predictor, self.grid, self.embedding)
