"""SRM (Wang et al., ICCV 2017): a coarse map from one trunk, refined in two stages by a second."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anet.backbones import Backbone
from anet.model.streams.base import (
    Stream,
    StreamOutput,
    conv,
    conv_norm_relu,
    foreground_logit,
    resize,
    standardise,
)

BINS = (1, 2, 3, 6)
BIN_WIDTH = 512


class Refinement(nn.Module):
    """Pyramid pooling over a trunk's features, merged with the stage before."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bins = nn.ModuleList(nn.Sequential(conv(channels, BIN_WIDTH, 1), nn.ReLU()) for _ in BINS)
        self.squeeze = nn.Sequential(
            conv_norm_relu(channels + len(BINS) * BIN_WIDTH, 256), conv(256, 64), nn.ReLU()
        )
        self.merge = nn.Sequential(conv(64 + 2, 2), conv(2, 2))

    def forward(self, features: Tensor, scores: Tensor) -> Tensor:
        pyramid = [
            resize(layer(F.adaptive_avg_pool2d(features, bins)), features)
            for bins, layer in zip(BINS, self.bins, strict=True)
        ]
        squeezed = self.squeeze(torch.cat([features, *pyramid], 1))
        refined: Tensor = self.merge(torch.cat([squeezed, resize(scores, features)], 1))
        return refined


class SRM(Stream):
    """Its loss, two-class softmax cross-entropy on each stage, is the base class's on score differences."""

    def __init__(self, backbone: Backbone, size: int) -> None:
        coarse_trunk = backbone.pyramid((32,))
        (deepest,) = coarse_trunk.feature_info.channels()
        super().__init__(size, deepest)
        self.coarse_trunk, self.fine_trunk = coarse_trunk, backbone.pyramid((8, 16))
        self.coarse = nn.Sequential(conv_norm_relu(deepest, 256), conv(256, 2, 1))
        self.stages = nn.ModuleList(Refinement(c) for c in reversed(self.fine_trunk.feature_info.channels()))

    def forward(self, images: Tensor) -> StreamOutput:
        images = standardise(images)
        (deepest,) = self.coarse_trunk(images)
        scores = [self.coarse(deepest)]
        for stage, features in zip(self.stages, reversed(self.fine_trunk(images)), strict=True):
            scores.append(stage(features, scores[-1]))
        sides = tuple(foreground_logit(stage_scores) for stage_scores in scores)
        return StreamOutput(sides[-1], deepest.mean((2, 3)), sides)
