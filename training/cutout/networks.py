"""All the networks of a weights file, and the core's view of a photo through them."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from pgmcore import Result, _core
from pgmcore.engine import Engine
from pgmcore.models.weights import model_from

from .data import Array, Box
from .export import export
from .image_network import ImageNetwork
from .layers import Dense, Mix

NODE_FEATURES, CONTACT_FEATURES, EDGE_FEATURES, SCORE_FEATURES = 40, 8, 16, 13


class UnaryNetwork(nn.Module):
    """Three rounds in which each superpixel hears from its neighbours."""

    def __init__(self, width: int = 32, message: int = 16) -> None:
        super().__init__()
        self.first = Dense(NODE_FEATURES, width, "relu")
        self.mix = Mix()
        self.tell = nn.ModuleList(Dense(width, message, "relu") for _ in range(3))
        self.hear = nn.ModuleList(Dense(message, width) for _ in range(3))
        self.middle = Dense(width, width, "relu")
        self.last = nn.Sequential(Dense(width, message, "relu"), Dense(message, 1))

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for index, (tell, hear) in enumerate(zip(self.tell, self.hear, strict=True)):
            heard = self.mix(tell(x))
            x = x + hear(self.mix(heard) if index else heard)
            if index == 1:
                x = x + self.middle(x)
        return self.last(x)  # type: ignore[no-any-return]


def perceptron(*widths: int) -> nn.Module:
    hidden = (Dense(inputs, outputs, "relu") for inputs, outputs in pairwise(widths[:-1]))
    return nn.Sequential(*hidden, Dense(widths[-2], widths[-1]))


def untrained() -> dict[str, nn.Module]:
    return {
        "image": ImageNetwork().eval(),
        "pairwise": perceptron(CONTACT_FEATURES, 16, 2),
        "unary": UnaryNetwork(),
        "coarse_edge": perceptron(EDGE_FEATURES, 24, 1),
        "fine_edge": perceptron(EDGE_FEATURES, 16, 1),
        "first_matte": perceptron(EDGE_FEATURES, 32, 24, 1),
        "second_matte": perceptron(EDGE_FEATURES, 32, 24, 1),
        "score": perceptron(SCORE_FEATURES, 1),
    }


class Core:
    """The engine with the networks as they stand, so that training sees the very features that users get."""

    def __init__(self, networks: dict[str, nn.Module]) -> None:
        self.engine = Engine(None, 1, "cpu", model_from(export(networks)))

    def cut(self, image: Array, box: Box) -> Result:
        return self.engine.run([_core.Request(image, 255, box)])[0].result

    def trace(
        self,
        image: Array,
        box: Box,
        *,
        boxed: bool = True,
        marks: Array | None = None,
        prior: Array | None = None,
    ) -> dict[str, Any]:
        """Each stage's output in the frame around `box`, which is part of the prompt only if `boxed`."""
        request = _core.Request(image, 255, box if boxed else None, marks, prior=prior)
        return _core.trace(request, box, self.engine.settings, self.engine.model)
