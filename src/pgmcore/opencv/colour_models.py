"""Our Lab mixtures in OpenCV's layout: 5 weights, 5 means and 5 covariances, in BGR from 0 to 255.

A covariance moves between the two spaces by the conversion's Jacobian at its mean, which loses nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore import _core

MODEL_SHAPE = (1, 65)

Array = NDArray[Any]

_RESPONSES_OF_LAB = np.array([[1 / 116] * 3, [1 / 500, 0, 0], [0, 0, -1 / 200]])
_BGR_OF_RELATIVE_XYZ = np.array(
    [[0.052890, -0.204041, 1.151233], [-0.921248, 1.875990, 0.045247], [3.079980, -1.537152, -0.542821]]
).T


def _bgr_and_jacobian(lab: Array) -> tuple[Array, Array]:
    responses = (lab[:, None] + 1e-3 * np.eye(4, 3, -1) + [16, 0, 0]) @ _RESPONSES_OF_LAB
    linear = (
        np.where(responses > 0.206893, responses**3, (responses - 16 / 116) / 7.787) @ _BGR_OF_RELATIVE_XYZ
    )
    bgr = 255 * np.where(linear > 0.0031308, 1.055 * np.abs(linear) ** (1 / 2.4) - 0.055, 12.92 * linear)
    return bgr[:, 0], (bgr[:, 1:] - bgr[:, :1]).mT / 1e-3


def _parts(model: Array) -> tuple[Array, Array, Array]:
    return model[0, :5], model[0, 5:20].reshape(5, 3), model[0, 20:].reshape(5, 3, 3)


def model_from_mixture(mixture: Array) -> Array:
    """`mixture` has a row for each component: its weight, mean and covariance."""
    model = np.zeros(MODEL_SHAPE)
    weights, means, covariances = (part[: len(mixture)] for part in _parts(model))
    means[:], jacobian = _bgr_and_jacobian(mixture[:, 1:4])
    weights[:], covariances[:] = mixture[:, 0], jacobian @ mixture[:, 4:].reshape(-1, 3, 3) @ jacobian.mT
    return model


def mixture_from_model(model: Array) -> NDArray[np.float32]:
    weights, means, covariances = (part[model[0, :5] > 1e-9] for part in _parts(model))
    if not len(weights):
        return np.zeros((0, 13), np.float32)
    lab = _core.to_lab(means[:, ::-1].clip(-20, 275))
    inverse = np.linalg.inv(_bgr_and_jacobian(lab)[1])
    # As in the core, no direction has a variance under 1; OpenCV's own models can be singular.
    variances, axes = np.linalg.eigh(inverse @ covariances @ inverse.mT)
    floored = axes * variances.clip(1, 1e5)[:, None] @ axes.mT
    return np.column_stack([weights / weights.sum(), lab, floored.reshape(-1, 9)]).astype(np.float32)
