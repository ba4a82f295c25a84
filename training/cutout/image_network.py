"""The predictor of `fast`: a small convolutional network, with an output for each 4 x 4 cells."""

from typing import Any

import numpy as np
import timm
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from pgmcore import _core

from .episodes import Episode, View
from .export import export, restore
from .fitting import muon
from .layers import Bottleneck, Conv, Double, Likeness, Prediction
from .sets import Array

EMBEDDING = 15
CELL_CHANNELS, BLOCK_CHANNELS = 6, 16
PRETRAINED = "mobilenetv3_small_100.lamb_in1k"


class ImageNetwork(nn.Module):
    """MobileNetV3-small less its last block, under a light decoder. Output channel 0 is the logit."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(
                    Conv(CELL_CHANNELS, 16, "hardswish", size=3, stride=2),
                    Bottleneck(16, 16, 16, 3, 2, "relu", 8),
                ),
                nn.Sequential(Bottleneck(16, 72, 24, 3, 2, "relu"), Bottleneck(24, 88, 24, 3, 1, "relu")),
                nn.Sequential(
                    Bottleneck(24, 96, 40, 5, 2, "hardswish", 24),
                    Bottleneck(40, 240, 40, 5, 1, "hardswish", 64),
                    Bottleneck(40, 240, 40, 5, 1, "hardswish", 64),
                    Bottleneck(40, 120, 48, 5, 1, "hardswish", 32),
                    Bottleneck(48, 144, 48, 5, 1, "hardswish", 40),
                ),
                nn.Sequential(
                    Bottleneck(48, 288, 96, 5, 2, "hardswish", 72),
                    Bottleneck(96, 576, 96, 5, 1, "hardswish", 144),
                ),
            ]
        )
        self.from32 = nn.Sequential(Conv(96, 48), Double())
        self.skip16, self.place = Conv(48, 48), Conv(BLOCK_CHANNELS, 48)
        self.from16 = nn.Sequential(
            Bottleneck(48, 144, 48, 5, 1, "relu", 24),
            Likeness(48, 64),
            Bottleneck(48, 144, 48, 5, 1, "relu", 24),
            Likeness(48, 64),
            Conv(48, 32),
            Double(),
        )
        self.skip8 = Conv(24, 32)
        self.from8 = nn.Sequential(
            Bottleneck(32, 64, 32, 3, 1, "relu", 16),
            Likeness(32, 32),
            Bottleneck(32, 64, 32, 3, 1, "relu"),
            Conv(32, 16),
            Double(),
        )
        self.skip4 = Conv(16, 16)
        self.from4 = nn.Sequential(
            Bottleneck(16, 32, 16, 3, 1, "relu"),
            Conv(16, 16, "relu"),
            Conv(16, 1 + EMBEDDING, normalise=False),
        )

    def forward(self, colours: Tensor, place: Tensor) -> Tensor:
        x4 = self.encoder[0](colours)
        x8 = self.encoder[1](x4)
        x16 = self.encoder[2](x8)
        x = self.from32(self.encoder[3](x16)) + self.skip16(x16) + self.place(place)
        x = self.from16(x) + self.skip8(x8)
        return self.from4(self.from8(x) + self.skip4(x4))  # type: ignore[no-any-return]

    def load_pretrained(self) -> None:
        """Both networks list their tensors in the same order; the prompt's input channels start at zero."""
        source = list(timm.create_model(PRETRAINED, pretrained=True).state_dict().values())
        source[0] = F.pad(source[0], (0, 0, 0, 0, 0, CELL_CHANNELS - 3))
        self.encoder.load_state_dict(dict(zip(self.encoder.state_dict(), source, strict=False)))


class FastTrainee:
    grid = 192
    fresh_views = 5
    gains_from_bfloat16 = False
    steps = 24_000
    rate = 1.1e-3

    def __init__(self) -> None:
        self.network = ImageNetwork().to(memory_format=torch.channels_last)

    def start(self, weights: dict[str, Array] | None, examples: list[Episode]) -> None:
        if weights is None:
            self.network.load_pretrained()
            return
        columns = zip(*map(self.inputs, examples), strict=True)
        inputs = [torch.from_numpy(np.stack(column)).permute(0, 3, 1, 2) for column in columns]
        restore(self.network, weights, "image", inputs)

    def optimisers(self, rate: float) -> list[Optimizer]:
        return muon(self.network, rate, 0.03)

    def encode(self, colours: Array) -> Any:
        return None

    def regions(self, view: View, rng: Generator) -> list[Array]:
        return []

    def inputs(self, episode: Episode) -> tuple[Array, Array]:
        view = episode.view
        return _core.network_inputs(view.colours, episode.planes(), view.window, view.box)

    def predict(self, *inputs: Tensor) -> Prediction:
        output = self.network(*(each.permute(0, 3, 1, 2) for each in inputs))
        return Prediction(Double()(output[:, :1].float().contiguous()), output[:, 1:])

    def export(self) -> dict[str, Array]:
        arrays = export({"image": self.network.eval()})
        return {name: array for name, array in arrays.items() if name.startswith("image.")}
