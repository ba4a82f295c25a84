"""The trained models: their weights, and what runs their predictors."""

import functools
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from pgmcore.models import weights
from pgmcore.models.model import Model, Predictor

__all__ = ["NAMES", "Model", "Predictor", "from_weights", "load", "resolve"]

NAMES = ("fast", "best")


class _ShippedModel(Model):
    """Pickles as its name, and so comes back as the one loaded copy."""

    name: str

    def __reduce__(self) -> tuple[object, ...]:
        return load, (self.name,)


def from_weights(arrays: Mapping[str, NDArray[Any]], kind: type[Model] = Model) -> Model:
    """Return the model that a weights file holds, with the predictor that it calls for."""
    if "encoder.onnx" not in arrays:
        return kind(arrays)
    try:
        from pgmcore.models import best
    except ModuleNotFoundError as error:
        message = f'the model "best" needs {error.name}; install its extra: pip install ".[best]"'
        raise ModuleNotFoundError(message, name=error.name) from None
    return kind(arrays, best.BestPredictor(arrays), best.GRID)


@functools.cache
def load(name: str) -> Model:
    """Return the shipped model of that name. It is read once."""
    if name not in NAMES:
        raise ValueError(f"model must be one of {', '.join(map(repr, NAMES))}, got {name!r}")
    model = from_weights(weights.read(weights.shipped(name)), _ShippedModel)
    assert isinstance(model, _ShippedModel)
    model.name = name
    return model


def resolve(model: str | Model) -> Model:
    """Return the model that a `model=` argument stands for."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str):
        raise TypeError(f"model must be a name or a pgmcore.models.Model, got {type(model).__name__}")
    return load(model)
