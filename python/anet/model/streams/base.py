"""What ANet asks of a segmentation stream, and the parts that streams share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class StreamOutput(NamedTuple):
    """`logits` (B, 1, h, w), at any resolution; `features` (B, F); further supervised logits in `sides`."""

    logits: Tensor
    features: Tensor
    sides: tuple[Tensor, ...] = ()

    def of(self, rows: list[int] | Tensor) -> "StreamOutput":
        """The output for some of the batch."""
        return StreamOutput(self.logits[rows], self.features[rows], tuple(side[rows] for side in self.sides))


class Stream(nn.Module):
    """A segmentation network whose `forward` maps (B, 3, size, size) RGB in 0..1 to a `StreamOutput`.

    Parameters
    ----------
    size
        Side of the square input, in pixels.
    feature_size
        Length of the vector that the classification stream reads.
    multiple
        `size` must be a multiple of this.
    """

    classifier_width = 2048

    def __init__(self, size: int, feature_size: int, multiple: int = 1) -> None:
        super().__init__()
        if size % multiple:
            raise ValueError(f"size must be a multiple of {multiple} for this stream, got {size}")
        self.size, self.feature_size = size, feature_size

    def loss(self, output: StreamOutput, masks: Tensor) -> Tensor:
        """Sum the cross-entropies of all supervised maps, each enlarged to the (B, 1, H, W) masks."""
        maps = output.sides or (output.logits,)
        return torch.stack([F.binary_cross_entropy_with_logits(resize(m, masks), masks) for m in maps]).sum()


def standardise(images: Tensor) -> Tensor:
    """Shift and scale RGB in 0..1 as ImageNet-trained backbones expect."""
    mean, std = (images.new_tensor(values).view(3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))
    return (images - mean) / std


def resize(maps: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(maps, like.shape[2:], mode="bilinear")


def foreground_logit(scores: Tensor) -> Tensor:
    """The logit whose sigmoid is the softmax of (B, 2, h, w) background and foreground scores."""
    return scores[:, 1:] - scores[:, :1]


def conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


def conv_norm_relu(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, kernel), nn.BatchNorm2d(outputs), nn.ReLU())
