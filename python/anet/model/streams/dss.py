"""DSS (Hou et al., CVPR 2017): six side outputs with short connections from deep to shallow."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anet.backbones import Backbone
from anet.model.streams.base import Stream, StreamOutput, conv, resize, standardise

# Width and kernel of each side's head, and the deeper sides that feed it; shallowest first.
SIDES = (
    (128, 3, (2, 3, 4, 5)),
    (128, 3, (2, 3, 4, 5)),
    (256, 5, (4, 5)),
    (256, 5, (4, 5)),
    (512, 5, ()),
    (512, 7, ()),
)


def _average(inputs: int) -> nn.Conv2d:
    """A 1x1 convolution that starts as the mean of its inputs."""
    layer = nn.Conv2d(inputs, 1, 1)
    nn.init.constant_(layer.weight, 1 / inputs)
    return layer


class DSS(Stream):
    """Its loss is the base class's: seven equally weighted cross-entropies."""

    def __init__(self, backbone: Backbone, size: int) -> None:
        trunk = backbone.pyramid((1, 2, 4, 8, 16, 32))
        channels = trunk.feature_info.channels()
        super().__init__(size, channels[-1])
        self.trunk = trunk
        self.heads = nn.ModuleList(
            nn.Sequential(conv(tap, width, k), nn.ReLU(), conv(width, width, k), nn.ReLU(), conv(width, 1, 1))
            for tap, (width, k, _) in zip(channels, SIDES, strict=True)
        )
        self.mixers = nn.ModuleList(
            _average(1 + len(heard)) if heard else nn.Identity() for *_, heard in SIDES
        )
        self.fusion = _average(len(SIDES))

    def forward(self, images: Tensor) -> StreamOutput:
        *taps, pooled = self.trunk(standardise(images))
        taps.append(F.avg_pool2d(F.pad(pooled, (1, 1, 1, 1)), 3, stride=1))
        own = [head(tap) for head, tap in zip(self.heads, taps, strict=True)]
        sides = [
            resize(mixer(torch.cat([logits, *(resize(own[i], logits) for i in heard)], 1)), images)
            for logits, mixer, (*_, heard) in zip(own, self.mixers, SIDES, strict=True)
        ]
        fused = self.fusion(torch.cat(sides, 1))
        # The authors' prediction: the mean map of sides 3 to 5 and of the fusion.
        mean = torch.cat([*sides[2:5], fused], 1).sigmoid().mean(1, keepdim=True)
        return StreamOutput(mean.logit(1e-6), pooled.mean((2, 3)), (*sides, fused))
