from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

def available_threads() -> int: ...
def physical_memory() -> int: ...
def simd_levels() -> list[str]: ...
def simd_level() -> str: ...
def set_simd_level(name: str, /) -> None: ...

_Box: TypeAlias = tuple[int, int, int, int]
_Colours: TypeAlias = Sequence[NDArray[np.uint8]]
_Mixtures: TypeAlias = tuple[NDArray[np.float32], NDArray[np.float32]]
_Networks: TypeAlias = Mapping[str, tuple[NDArray[Any], NDArray[Any], NDArray[Any], bool]]
_Planes: TypeAlias = tuple[NDArray[np.int8], tuple[NDArray[np.uint8], ...], NDArray[np.uint8] | None]

LOGIT_SCALE: float
CERTAIN: int
# The widths of the networks' inputs. A node has the predictor's channels before its NODE_FEATURES.
NODE_FEATURES: int
EDGE_FEATURES: int
BAND_FEATURES: int
CONTEST_NODE_FEATURES: int
CONTEST_EDGE_FEATURES: int

CONTEST_STEPS: int
SHARE_OF_OWN_LOGIT: float

def score_feature_count(embedding: int, /) -> int: ...

class Cache: ...

class ContestNetworks:
    def __init__(self, networks: _Networks, /) -> None: ...

class Model:
    def __init__(
        self,
        networks: _Networks,
        predictor: object,
        grid: int,
        embedding: int,
    ) -> None: ...
    @property
    def reads_marks(self) -> bool: ...

class Amendment:
    def __init__(
        self,
        logits: NDArray[np.int8],
        window: _Box,
        frame_box: _Box | None = None,
        stroke: NDArray[np.int8] | None = None,
        stroke_place: _Box | None = None,
        foreground: bool = True,
    ) -> None: ...

class Request:
    source: tuple[NDArray[Any], Any]
    def __init__(
        self,
        image: NDArray[Any],
        levels: float | tuple[Any, ...],
        box: _Box | None = None,
        marks: NDArray[np.int8] | None = None,
        marked_area: _Box | None = None,
        prior: NDArray[np.float32] | None = None,
        mixtures: _Mixtures | None = None,
        refit: bool = True,
        cache: Cache | None = None,
        frame_box: _Box | None = None,
        amendment: Amendment | None = None,
    ) -> None: ...

class ColourSettings:
    def __init__(
        self,
        ring: int,
        second_neighbours: bool,
        repulsion: bool,
        adjacent_bandwidth: bool,
        auto_tune: bool,
        start: str,
    ) -> None: ...

class Settings:
    def __init__(
        self,
        superpixels: int,
        votes: int,
        rounds: int,
        neighbours: int,
        components: tuple[int, int],
        solver: str,
        unary_weight: float,
        max_steps: int,
        tol: float,
        refine_edges: bool,
        multiscale: bool,
        seed: int,
        colour: ColourSettings | None,
    ) -> None: ...

def segment(
    requests: Sequence[Request], settings: Settings, model: Model, cuda: bool, threads: int, taps: bool, /
) -> list[
    tuple[float, list[str], _Box, tuple[int, int], _Planes, _Mixtures, Cache, dict[str, Any], _Box | None]
]: ...
def compete(
    claims: Sequence[tuple[_Box, _Box, _Colours, NDArray[np.int8], float]],
    networks: ContestNetworks,
    threads: int,
    taps: bool,
    /,
) -> list[tuple[NDArray[np.int8] | None, dict[str, Any]]]: ...
def estimate_alpha(
    colours: _Colours, logits: NDArray[np.int8], model: Model, threads: int, /
) -> NDArray[np.uint8]: ...
def compose_cutout(
    colours: _Colours,
    alpha: NDArray[np.uint8],
    opacity: NDArray[np.uint8] | None,
    out: NDArray[np.uint8],
    threads: int,
) -> None: ...
def look_up(
    table: NDArray[np.float32], bytes: NDArray[np.uint8], out: NDArray[np.float32], threads: int
) -> None: ...
def paint_stroke(
    marks: NDArray[np.int8], points: NDArray[np.float64], radius: float, foreground: bool
) -> _Box: ...
def superpixels(
    image: NDArray[Any], levels: float | tuple[Any, ...], count: int, seed: int, /
) -> NDArray[np.int32]: ...
def take_stage_seconds() -> dict[str, float]: ...
def predictor_inputs(
    request: Request, side: int, /
) -> tuple[NDArray[np.float32], NDArray[np.float32], _Box]: ...
def network_inputs(
    colours: NDArray[Any], planes: NDArray[np.float32] | None, window: _Box, box: _Box, /
) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...
def band_features(
    colours: _Colours, logits: NDArray[np.int8], detail: NDArray[np.int8] | None, name: str, /
) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...
def first_matte_pass(colours: _Colours, cover: NDArray[np.int8], model: Model, /) -> NDArray[np.int8]: ...
def double_logits(logits: NDArray[np.int8], width: int, height: int, /) -> NDArray[np.int8]: ...
def to_lab(rgb: NDArray[Any], /) -> NDArray[np.float32]: ...
def calm_doubt(logits: NDArray[np.int8], /) -> NDArray[np.int8]: ...
def remove_specks(logits: NDArray[np.int8], least_evidence: float, /) -> NDArray[np.int8]: ...
