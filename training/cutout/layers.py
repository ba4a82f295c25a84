"""The layers that the core's network interpreter runs, in their trainable form."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ACTIVATIONS = {"none": nn.Identity, "relu": nn.ReLU, "hardswish": nn.Hardswish, "hardsigmoid": nn.Hardsigmoid}


class Prediction(NamedTuple):
    logits: Tensor  # (B, 1, h, w)
    embedding: Tensor  # (B, channels, h', w')
    coarse_logits: Tensor | None = None
    iou_logit: Tensor | None = None  # (B, 1): how good the network expects its mask to be


class Conv(nn.Module):
    """A dense or depthwise convolution, batch normalisation if asked for, and an activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        activation: str = "none",
        *,
        size: int = 1,
        stride: int = 1,
        depthwise: bool = False,
        normalise: bool = True,
    ) -> None:
        super().__init__()
        groups = inputs if depthwise else 1
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=not normalise)
        self.norm = nn.BatchNorm2d(outputs) if normalise else nn.Identity()
        self.activation_name = activation
        self.activation = ACTIVATIONS[activation](inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))  # type: ignore[no-any-return]


class Mean(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3), keepdim=True)


class Double(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(x, scale_factor=2, mode="bilinear")


class Centre(nn.Module):
    """Subtracts from each channel its mean over the map, under weights of its own."""

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        return x - (x * weights).mean((2, 3), keepdim=True) / (weights.mean((2, 3), keepdim=True) + 1e-3)


class Likeness(nn.Module):
    """Tells each cell how far it is from chosen parts of this photo, such as what was clicked."""

    def __init__(self, channels: int, wide: int) -> None:
        super().__init__()
        self.describe, self.choose = Conv(channels, wide), Conv(channels, wide, "relu")
        self.centre = Centre()
        self.report = Conv(wide, channels)
        nn.init.zeros_(self.report.get_parameter("norm.weight"))

    def forward(self, x: Tensor) -> Tensor:
        apart = self.centre(self.describe(x), self.choose(x))
        return self.report(torch.mul(apart, apart)) + x  # type: ignore[no-any-return]


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            Mean(),
            Conv(channels, squeezed, "relu", normalise=False),
            Conv(squeezed, channels, "hardsigmoid", normalise=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.mul(x, self.gate(x))


class Bottleneck(nn.Module):
    """MobileNet's inverted residual block."""

    def __init__(
        self, inputs: int, wide: int, outputs: int, size: int, stride: int, activation: str, squeezed: int = 0
    ) -> None:
        super().__init__()
        self.residual = stride == 1 and inputs == outputs
        self.layers = nn.Sequential(
            *([Conv(inputs, wide, activation)] if wide != inputs else []),
            Conv(wide, wide, activation, size=size, stride=stride, depthwise=True),
            *([SqueezeExcite(wide, squeezed)] if squeezed else []),
            Conv(wide, outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.layers(x)
        return y + x if self.residual else y


class Dense(nn.Module):
    """A linear layer over rows of nodes, edges or pixels, and an activation."""

    def __init__(self, inputs: int, outputs: int, activation: str = "none") -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.activation_name = activation
        self.activation = ACTIVATIONS[activation](inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.linear(x))  # type: ignore[no-any-return]


class Mix(nn.Module):
    """Each node's weighted sum of its neighbours, over the directed edges last given to `connect`."""

    def connect(self, sources: Tensor, targets: Tensor, weights: Tensor) -> None:
        self.sources, self.weights = sources, weights
        self.starts = torch.searchsorted(targets, torch.arange(int(targets[-1]) + 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.embedding_bag(self.sources, x, self.starts, mode="sum", per_sample_weights=self.weights)
