"""DHS (Liu and Han, CVPR 2016): a coarse global map, refined by four recurrent blocks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anet.backbones import Backbone
from anet.model.streams.base import Stream, StreamOutput, conv, resize, standardise

WIDTH = 64
RECURRENCES = 3


class RecurrentBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = conv(channels, WIDTH, 1)
        self.feed, self.recur = conv(WIDTH + 1, WIDTH), conv(WIDTH, WIDTH)
        # The convolution is shared between the steps, but their statistics differ.
        self.norms = nn.ModuleList(nn.BatchNorm2d(WIDTH) for _ in range(RECURRENCES + 1))
        self.score = conv(WIDTH, 1, 1)

    def forward(self, features: Tensor, logits: Tensor) -> Tensor:
        fed = self.feed(torch.cat([self.squeeze(features), resize(logits, features)], 1).sigmoid())
        first, *later = self.norms
        state = first(fed.relu())
        for norm in later:
            state = norm((fed + self.recur(state)).relu())
        refined: Tensor = self.score(state)
        return refined


class DHS(Stream):
    def __init__(self, backbone: Backbone, size: int) -> None:
        trunk = backbone.pyramid((1, 2, 4, 8, 16))
        *shallow, deepest = trunk.feature_info.channels()
        super().__init__(size, deepest, multiple=16)
        self.trunk = trunk
        self.global_view = nn.Linear(deepest * (size // 16) ** 2, (size // 8) ** 2)
        self.blocks = nn.ModuleList(RecurrentBlock(channels) for channels in reversed(shallow))

    def forward(self, images: Tensor) -> StreamOutput:
        *shallow, deepest = self.trunk(standardise(images))
        maps = [self.global_view(deepest.flatten(1)).unflatten(1, (1, self.size // 8, self.size // 8))]
        for block, features in zip(self.blocks, reversed(shallow), strict=True):
            maps.append(block(features, maps[-1]))
        return StreamOutput(maps[-1], deepest.mean((2, 3)), tuple(maps))

    def loss(self, output: StreamOutput, masks: Tensor) -> Tensor:
        """Sum the cross-entropies of the five maps, each against the mask shrunk to its size."""
        losses = [
            F.binary_cross_entropy_with_logits(side, F.adaptive_avg_pool2d(masks, side.shape[2]))
            for side in output.sides
        ]
        return torch.stack(losses).sum()
