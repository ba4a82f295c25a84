"""The weights file, which holds a model's networks.

The file is an `.npz` with `format_version` and, for each network, `NAME.steps` (the interpreter's table),
`NAME.weights` (int8 or float16), `NAME.scales` and `NAME.biases` (one of each for every output channel) and
`NAME.lengths` (the number of weights of that channel).
"""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
SHIPPED = os.path.join(os.path.dirname(__file__), "fast.npz")  # noqa: PTH118, PTH120 - pathlib is slow to import
OBJECTS = SHIPPED.removesuffix("fast.npz") + "objects.npz"  # for `infer_objects`, with any model


def read(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    with np.load(path) as arrays:
        return dict(arrays)


def core_networks(
    arrays: Mapping[str, NDArray[Any]],
) -> dict[str, tuple[NDArray[Any], NDArray[Any], NDArray[Any], bool]]:
    """Return each network's steps, weights and biases, and whether the weights were stored in 8 bits."""
    if arrays["format_version"] != FORMAT_VERSION:
        raise ValueError(f"the weights have format {arrays['format_version']}, expected {FORMAT_VERSION}")
    networks = {}
    for name in (key.removesuffix(".steps") for key in arrays if key.endswith(".steps")):
        stored = arrays[f"{name}.weights"]
        weights = arrays[f"{name}.scales"].repeat(arrays[f"{name}.lengths"])
        weights *= stored
        networks[name] = (arrays[f"{name}.steps"], weights, arrays[f"{name}.biases"], stored.dtype == np.int8)
    return networks
