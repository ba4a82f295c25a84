"""The networks that follow a model's predictor."""

from itertools import pairwise

from torch import Tensor, nn

from pgmcore import _core

from .image_network import EMBEDDING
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
        "pairwise": perceptron(_core.EDGE_FEATURES, 16, 2),
        "unary": UnaryNetwork(),
        "coarse_edge": perceptron(_core.BAND_FEATURES, 24, 1),
        "fine_edge": perceptron(_core.BAND_FEATURES, 16, 1),
        "first_matte": perceptron(_core.BAND_FEATURES, 32, 24, 1),
        "second_matte": perceptron(_core.BAND_FEATURES, 32, 24, 1),
        "score": perceptron(_core.score_feature_count(EMBEDDING), 16, 1),
    }
