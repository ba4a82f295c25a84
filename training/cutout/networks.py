"""All the networks of a weights file, and the core's view of a photo through them."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from pgmcore import Result, _core
from pgmcore.engine import Engine
from pgmcore.models import Model

from .data import Array, Box
from .export import export
from .image_network import EMBEDDING, SIDE, ImageNetwork
from .layers import Dense, Mix


class UnaryNetwork(nn.Module):
    """Three rounds in which each superpixel hears from its neighbours."""

    def __init__(self, embedding: int = EMBEDDING, width: int = 32, message: int = 16) -> None:
        super().__init__()
        self.first = Dense(1 + embedding + _core.NODE_FEATURES, width, "relu")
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
        "pairwise": perceptron(_core.EDGE_FEATURES, 16, 2),
        "unary": UnaryNetwork(),
        "coarse_edge": perceptron(_core.BAND_FEATURES, 24, 1),
        "fine_edge": perceptron(_core.BAND_FEATURES, 16, 1),
        "first_matte": perceptron(_core.BAND_FEATURES, 32, 24, 1),
        "second_matte": perceptron(_core.BAND_FEATURES, 32, 24, 1),
        "score": perceptron(_core.SCORE_FEATURES, 1),
    }


class Core:
    """The engine with the networks as they stand, so that training sees the very features that users get."""

    def __init__(self, networks: dict[str, nn.Module]) -> None:
        self.engine = Engine(None, 1, "cpu", Model(export(networks), None, SIDE, EMBEDDING))

    def cut(self, image: Array, box: Box) -> Result:
        return self.engine.run([_core.Request(image, 255, box)])[0].result

    def taps(
        self,
        image: Array,
        box: Box,
        *,
        boxed: bool = True,
        marks: Array | None = None,
        prior: Array | None = None,
    ) -> dict[str, Any]:
        """Each stage's output in the frame around `box`, which is part of the prompt only if `boxed`."""
        request = _core.Request(image, 255, box if boxed else None, marks, prior=prior, frame_box=box)
        return self.engine.run([request], taps=True)[0].taps
