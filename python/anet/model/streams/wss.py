"""WSS (Wang et al., CVPR 2017): the foreground inference network, trained here on real masks."""

import torch
from torch import Tensor, nn

from anet.backbones import Backbone
from anet.model.streams.base import Stream, StreamOutput, conv_norm_relu, foreground_logit, standardise


def _enlarge(inputs: int, factor: int) -> nn.Sequential:
    """A transposed convolution to two channels that starts as bilinear interpolation, then batch norm."""
    layer = nn.ConvTranspose2d(inputs, 2, 2 * factor, factor, padding=factor // 2, bias=False)
    tent = 1 - (torch.arange(2 * factor) + 0.5 - factor).abs() / factor
    mixing = torch.eye(2) if inputs == 2 else torch.tensor([[-1.0, 1.0]])
    with torch.no_grad():
        layer.weight.copy_(mixing[:, :, None, None] * torch.outer(tent, tent))
    return nn.Sequential(layer, nn.BatchNorm2d(2))


class WSS(Stream):
    """Its loss, two-class softmax cross-entropy, is the base class's on the difference of the scores."""

    def __init__(self, backbone: Backbone, size: int) -> None:
        trunk = backbone.pyramid((4, 8, 16))
        *shallow, deepest = trunk.feature_info.channels()
        super().__init__(size, deepest, multiple=16)
        self.trunk = trunk
        self.coarse = nn.Sequential(nn.BatchNorm2d(deepest), conv_norm_relu(deepest, 1))
        self.doublings = nn.ModuleList([_enlarge(1, 2), _enlarge(2, 2)])
        self.skips = nn.ModuleList(conv_norm_relu(channels, 2) for channels in reversed(shallow))
        self.final = _enlarge(2, 4)
        # The last batch norm alone sets how confident a map can be, and fine-tuning rates barely move it.
        # These values put an object of a sixth of the picture, and its background, near logits of 4 and -4.
        self.final[1].load_state_dict(
            {"weight": torch.full((2,), 1.5), "bias": torch.tensor([1.2, -1.2])}, strict=False
        )

    def forward(self, images: Tensor) -> StreamOutput:
        *shallow, deepest = self.trunk(standardise(images))
        scores = self.coarse(deepest)
        for double, skip, features in zip(self.doublings, self.skips, reversed(shallow), strict=True):
            scores = double(scores).relu() + skip(features)
        return StreamOutput(foreground_logit(self.final(scores)), deepest.mean((2, 3)))
