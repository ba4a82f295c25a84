"""The weights file, which holds a model's networks.

The file is an `.npz` with `format_version` and, for each network, `NAME.steps` (the interpreter's table),
`NAME.weights` (int8 or float16), `NAME.scales` and `NAME.biases` (one of each for every output channel) and
`NAME.lengths` (the number of weights of that channel).

Version 2 adds to version 1 an "image" network that reads marks, a "score" network that reads the predictor's
summary, and the bytes "encoder.onnx" and "decoder.onnx" of a head in place of "image".
"""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 2


def shipped(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), f"{name}.npz")  # noqa: PTH118, PTH120 - pathlib is slow to import


OBJECTS = shipped("objects")  # for `infer_objects`, with any model


def read(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    with np.load(path) as arrays:
        return dict(arrays)


def core_networks(
    arrays: Mapping[str, NDArray[Any]],
) -> dict[str, tuple[NDArray[Any], NDArray[Any], NDArray[Any], bool]]:
    """Return each network's steps, weights and biases, and whether the weights were stored in 8 bits."""
    if arrays["format_version"] not in (1, FORMAT_VERSION):
        raise ValueError(f"the weights have format {arrays['format_version']}, not 1 to {FORMAT_VERSION}")
    networks = {}
    for name in (key.removesuffix(".steps") for key in arrays if key.endswith(".steps")):
        stored = arrays[f"{name}.weights"]
        weights = arrays[f"{name}.scales"].repeat(arrays[f"{name}.lengths"])
        weights *= stored
        networks[name] = (arrays[f"{name}.steps"], weights, arrays[f"{name}.biases"], stored.dtype == np.int8)
    return networks
