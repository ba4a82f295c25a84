"""The settings of the one pipeline."""

import functools
import numbers
from dataclasses import dataclass, replace
from typing import Any, Literal

from pgmcore import _core

_RANGES = {
    "superpixels": (1, 50_000),
    "votes": (1, 100),
    "rounds": (1, 100),
    "foreground_components": (1, 16),
    "background_components": (1, 16),
    "max_steps": (0, 100_000),
    "seed": (0, 2**32 - 1),
    "neighbors": (1, 1000),
    "ring": (1, 100),
    "unary_weight": (0.0, 1000.0),
    "tol": (0.0, 1.0),
}
_CHOICES = {
    "potentials": ("learned", "colour"),
    "bandwidth": ("all", "adjacent"),
    "start": ("thirds", "box", "background"),
}
# For these, lambda is an exponent or a cost, on another scale than in Eq. 16.
_ENERGY_SOLVERS = ("lbp", "maxflow", "maxflow_printed")


@dataclass(frozen=True, kw_only=True)
class Config:
    """Settings for `infer`. `Config()` is the default method and `Config.paper()` the published one.

    The learned potentials were trained with the default `superpixels`, `solver`, `unary_weight` and
    `max_steps`.

    Attributes
    ----------
    potentials : {"learned", "colour"}
        Where the unary and pairwise probabilities come from: the model's networks, or Eq. 5-14.
    superpixels : int
        About how many fill the box; a thumbnail gets fewer.
    votes : int
        Random partitions that are labelled separately; the majority decides each pixel. The colour
        potentials take at most one, and two more for each 11,000 pixels of the box.
    rounds : int
        At most this many times, the colour mixtures are fitted and the graph is solved (III-D).
    foreground_components, background_components : int
        K, the Gaussians in each colour mixture.
    solver : str
        Any solver of `marginals`.
    unary_weight : float
        Lambda in Eq. 16. The colour potentials raise it where a thumbnail gets fewer superpixels.
    max_steps, tol
        The solver stops after `max_steps` steps, or when no probability moves by `tol`.
    refine_edges : bool
        Decide the pixels along the edge at full size. Otherwise the mask follows the superpixels.
    multiscale : bool
        Label a partition of a quarter as many superpixels first, and weight each pair by its marginals
        (Eq. 19-20).
    seed : int
        Of the partitions.
    neighbors : int
        Colour potentials: m, the most similar neighbours that each superpixel keeps.
    second_neighbors : bool
        Colour potentials: superpixels that share a neighbour count as neighbours too.
    ring : int
        Colour potentials: the width of known background around the box, in working pixels.
    repulsion : bool
        Colour potentials: unlike neighbours push each other's labels apart (Eq. 12).
    bandwidth : {"all", "adjacent"}
        Colour potentials: the pairs of superpixels over which Eq. 13 takes its median.
    auto_tune : bool
        Colour potentials: after the first round, take the bandwidths from the labels (Eq. 17-18).
    start : {"thirds", "box", "background"}
        Colour potentials: the first foreground mixture is fitted to the third of the box least like the known
        background, or to all that is not known; or the first round has only the background's (Eq. 24-26).
    """

    potentials: Literal["learned", "colour"] = "learned"
    superpixels: int = 900
    votes: int = 1
    rounds: int = 1
    foreground_components: int = 5
    background_components: int = 5
    solver: str = "power"
    unary_weight: float = 2.0
    max_steps: int = 8
    tol: float = 0.0
    refine_edges: bool = True
    multiscale: bool = False
    seed: int = 0
    neighbors: int = 4
    second_neighbors: bool = False
    ring: int = 10
    repulsion: bool = True
    bandwidth: Literal["all", "adjacent"] = "all"
    auto_tune: bool = True
    start: Literal["thirds", "box", "background"] = "thirds"

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            kind, noun = (
                (numbers.Integral, "an integer") if isinstance(low, int) else (numbers.Real, "a number")
            )
            if not isinstance(value, kind) or not low <= float(value) <= high:
                raise ValueError(f"{name} must be {noun} from {low} to {high}, got {value!r}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, got {getattr(self, name)!r}")
        core_settings(self)

    @classmethod
    def paper(cls, **changes: Any) -> "Config":
        """Heimowitz and Keller's method, with its vote of ten; keywords change single settings.

        `unary_weight` is 0.7, or 2 with the solver "lbp" or either max-flow.
        """
        published = cls(
            potentials="colour",
            superpixels=600,
            votes=10,
            rounds=10,
            foreground_components=3,
            background_components=3,
            solver="pgm",
            unary_weight=2.0 if changes.get("solver") in _ENERGY_SOLVERS else 0.7,
            max_steps=30,
            tol=1e-3,
            refine_edges=False,
        )
        return replace(published, **changes)

    @classmethod
    def paper_automatic(cls, **changes: Any) -> "Config":
        """The paper's settings for `automatic.LocationPrior.segment` (IV-B)."""
        published = cls.paper(
            background_components=5,
            unary_weight=2.0,
            neighbors=8,
            second_neighbors=True,
            start="box",
        )
        return replace(published, **changes)


@functools.lru_cache(maxsize=64)
def core_settings(config: Config) -> _core.Settings:
    colour = _core.ColourSettings(
        ring=config.ring,
        second_neighbours=config.second_neighbors,
        repulsion=config.repulsion,
        adjacent_bandwidth=config.bandwidth == "adjacent",
        auto_tune=config.auto_tune,
        start=config.start,
    )
    return _core.Settings(
        superpixels=config.superpixels,
        votes=config.votes,
        rounds=config.rounds,
        components=(config.background_components, config.foreground_components),
        solver=config.solver,
        unary_weight=config.unary_weight,
        max_steps=config.max_steps,
        tol=config.tol,
        refine_edges=config.refine_edges,
        multiscale=config.multiscale,
        seed=config.seed,
        neighbours=config.neighbors,
        colour=colour if config.potentials == "colour" else None,
    )
