"""The Anabranch Network (Le, Nguyen, Nie, Tran and Sugimoto, CVIU 2019)."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from anet.backbones import Backbone
from anet.model.config import CUSTOM, Config
from anet.model.feature_cache import FeatureCache
from anet.model.fusion import fuse
from anet.model.prediction import Predictor
from anet.model.streams import STREAMS
from anet.model.streams.base import Stream
from anet.model.streams.dinov2 import Dinov2
from pgmcore.files.atomic import StrPath


class Output(NamedTuple):
    """The fused `map` (B, 1, size, size), the `presence` (B,), and the logits that they come from."""

    map: Tensor
    presence: Tensor
    seg_logits: Tensor
    class_logits: Tensor


def classification_stream(feature_size: int, width: int, outcomes: int) -> nn.Sequential:
    """The paper's Table 1, up to the softmax. Class 1 is "camouflaged", and class 2 "visible"."""
    return nn.Sequential(
        nn.Linear(feature_size, width),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(width, outcomes),
    )


class ANet(nn.Module, Predictor):
    """A segmentation stream, and a classification stream on its features that scales its map.

    Parameters
    ----------
    stream
        "dinov2", "dhs", "dss", "srm", "wss", or a `Stream` of your own.
    size, backbone
        Side of the square input, and a timm model's name, in place of a named stream's usual ones.
    pretrained
        Whether the backbone starts from its published weights. All other layers start untrained.
    backbone_folder
        A folder that holds the backbone's `model.safetensors`, in place of the Hugging Face hub.
    classifier_width
        By default 2048, as in the paper; 256 for "dinov2".
    outcomes
        2 as in the paper, or 3 to tell plain objects from empty scenes too.
    """

    def __init__(
        self,
        stream: str | Stream = "dinov2",
        *,
        size: int | None = None,
        backbone: str | None = None,
        pretrained: bool = True,
        backbone_folder: StrPath | None = None,
        classifier_width: int | None = None,
        outcomes: int = 2,
    ) -> None:
        super().__init__()
        if isinstance(stream, Stream):
            if size not in (None, stream.size) or backbone:
                raise ValueError("size and backbone are for named streams; your own stream sets its own")
            config = Config(CUSTOM, "", stream.size, 1)
        elif isinstance(stream, str) and stream in STREAMS:
            kind = STREAMS[stream]
            external = pretrained and stream == "dinov2"
            config = Config(
                stream, backbone or kind.backbone, kind.size if size is None else size, 1, external
            )
            build: Callable[..., Stream] = pkgutil.resolve_name(kind.class_path)
            options = {"weighs_evidence": outcomes == 3} if stream == "dinov2" else {}
            stream = build(Backbone(config.backbone, pretrained, backbone_folder), config.size, **options)
        else:
            raise ValueError(
                f"stream must be one of {', '.join(STREAMS)} or an anet.Stream, got {stream!r:.60}"
            )
        width = classifier_width or stream.classifier_width
        self.config = replace(config, classifier_width=width, outcomes=outcomes)
        self.stream: Stream = stream
        self.classifier = classification_stream(stream.feature_size, width, outcomes)

    @property
    def device(self) -> torch.device:
        return next(self.classifier.parameters()).device

    def forward(self, images: Tensor) -> Output:
        """Run both streams on (B, 3, size, size) RGB in 0..1, and fuse them."""
        seg_logits, class_logits = self.both_streams(images)
        fused = fuse(seg_logits, class_logits, size=(self.config.size, self.config.size))
        return Output(fused, class_logits.softmax(1)[:, 1], seg_logits, class_logits)

    def both_streams(self, images: Tensor) -> tuple[Tensor, Tensor]:
        size = self.config.size
        if images.shape[1:] != (3, size, size) or not images.is_floating_point():
            raise ValueError(
                f"images must be floats of shape (B, 3, {size}, {size}), "
                f"got {images.dtype} of shape {tuple(images.shape)}; predict() takes any photo"
            )
        output = self.stream(images)
        return output.logits, self.classifier(output.features)

    def logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad(), evaluating(self):
            seg_logits, class_logits = self.both_streams(images.to(self.device))
        return seg_logits.float().cpu(), class_logits.float().cpu()

    @contextmanager
    def cached_features(self, folder: Path) -> Iterator[None]:
        """Within the block, keep a frozen backbone's features in `folder`. Other streams are unaffected."""
        if not isinstance(self.stream, Dinov2):
            yield
            return
        before, self.stream.cache = self.stream.cache, FeatureCache(folder, self.stream.encoder)
        try:
            yield
        finally:
            self.stream.cache = before

    def own_weights(self) -> dict[str, Tensor]:
        """The state that a checkpoint holds: all but a frozen, published backbone."""
        return {
            name: weights
            for name, weights in self.state_dict().items()
            if not (self.config.external_backbone and name.startswith("stream.encoder."))
        }

    def load_own_weights(self, weights: dict[str, Tensor]) -> None:
        own = self.own_weights()
        shapes = ({(name, tensor.shape) for name, tensor in state.items()} for state in (own, weights))
        if misfits := set.symmetric_difference(*shapes):
            raise ValueError(f"the weights do not fit this stream, first at {min(misfits)[0]}")
        self.load_state_dict(weights, strict=False)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Switch off dropout and batch statistics, then put each submodule back as it was."""
    in_training = [part for part in module.modules() if part.training]
    module.eval()
    try:
        yield
    finally:
        for part in in_training:
            part.training = True
