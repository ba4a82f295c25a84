"""Any network with an encoder and one output logit, as a stream."""

from typing import Any

import torch
from torch import Tensor, nn

from anet.model.streams.base import Stream, StreamOutput, standardise


class WrappedStream(Stream):
    """Make a stream of a segmentation network, such as one from segmentation_models.pytorch.

    Parameters
    ----------
    network
        Maps ImageNet-standardised (B, 3, size, size) images to (B, 1, h, w) logits.
    size
        Side of the square input.
    tap
        Name of the submodule whose (B, C, h, w) output the classification stream reads, averaged over
        the picture. Of a list of outputs, the last is read.
    """

    def __init__(self, network: nn.Module, size: int, tap: str = "encoder") -> None:
        super().__init__(size, feature_size=0)
        if tap not in dict(network.named_modules()):
            raise ValueError(f"tap must be one of {list(dict(network.named_children()))}, got {tap!r}")
        self.network, self.tap = network, tap
        with torch.no_grad():
            probe = self.eval()(next(network.parameters()).new_zeros(1, 3, size, size))
        self.train()
        if probe.logits.ndim != 4 or probe.logits.shape[1] != 1:
            raise ValueError(f"network must return (B, 1, h, w) logits, got {tuple(probe.logits.shape)}")
        self.feature_size = probe.features.shape[1]

    def forward(self, images: Tensor) -> StreamOutput:
        tapped: list[Any] = []
        tap = self.network.get_submodule(self.tap)
        with tap.register_forward_hook(lambda _module, _inputs, output: tapped.append(output)):
            logits = self.network(standardise(images))
        features = tapped[-1] if isinstance(tapped[-1], Tensor) else tapped[-1][-1]
        return StreamOutput(logits, features.mean((2, 3)))
