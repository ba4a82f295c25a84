"""The trained models: their weights, and what runs their predictors."""

import functools

from pgmcore.models import weights
from pgmcore.models.model import Model, Predictor

__all__ = ["NAMES", "Model", "Predictor", "load", "resolve"]

NAMES = ("fast",)


class _ShippedModel(Model):
    """Pickles as its name, and so comes back as the one loaded copy."""

    name: str

    def __reduce__(self) -> tuple[object, ...]:
        return load, (self.name,)


@functools.cache
def load(name: str) -> Model:
    """Return the shipped model of that name. It is read once."""
    if name not in NAMES:
        raise ValueError(f"model must be one of {', '.join(map(repr, NAMES))}, got {name!r}")
    model = _ShippedModel(weights.read(weights.SHIPPED))
    model.name = name
    return model


def resolve(model: str | Model) -> Model:
    """Return the model that a `model=` argument stands for."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str):
        raise TypeError(f"model must be a name or a pgmcore.models.Model, got {type(model).__name__}")
    return load(model)
