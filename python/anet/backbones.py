"""timm backbones, with weights from the Hugging Face hub or from a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgmcore.files.atomic import StrPath
from pgmcore.models.backbone import DINOV2, WEIGHTS_FILE, weights_file


@dataclass(frozen=True)
class Backbone:
    """A timm model's name, and where its weights come from: `folder`, else the hub."""

    name: str
    pretrained: bool = True
    folder: StrPath | None = None

    @property
    def is_shared(self) -> bool:
        """Whether this is the DINOv2 that pgmcore's "best" model uses too."""
        return f"timm/{self.name}" == DINOV2

    def weights_file(self) -> Path:
        if self.folder is not None and not self.is_shared and Path(self.folder, WEIGHTS_FILE).is_file():
            return Path(self.folder, WEIGHTS_FILE)
        return weights_file(self._repository(), self.folder)

    def create(self, **options: Any) -> Any:
        """Build the network; `options` go to `timm.create_model`."""
        import timm  # Takes seconds, and ONNX Runtime's path does without it.

        if not timm.is_model(self.name):
            raise ValueError(f"backbone must be the name of a timm model, got {self.name!r}")
        overlay = {"file": str(self.weights_file())} if self.pretrained else None
        try:
            return timm.create_model(self.name, self.pretrained, pretrained_cfg_overlay=overlay, **options)
        except Exception as error:  # timm and safetensors raise many kinds for a wrong or damaged file.
            source = f" from {overlay['file']}" if overlay else ""
            raise ValueError(f"cannot build the backbone {self.name}{source}: {error!s:.300}") from error

    def pyramid(self, strides: tuple[int, ...]) -> Any:
        """Build the network so that it returns one feature map for each stride, and stops there."""
        import torch

        with torch.device("meta"):
            available = Backbone(self.name, pretrained=False).create(features_only=True).feature_info
        if not set(strides) <= set(available.reduction()):
            raise ValueError(
                f"this stream needs features at strides {strides}, "
                f"but {self.name} has {tuple(available.reduction())}"
            )
        return self.create(features_only=True, out_indices=[available.reduction().index(s) for s in strides])

    def _repository(self) -> str:
        """Return the hub repository that timm itself names for these weights."""
        if self.is_shared:
            return DINOV2
        import timm

        try:
            weights = timm.get_pretrained_cfg(self.name)
        except RuntimeError as error:  # an unknown tag
            raise ValueError(f"backbone {self.name}: {error}") from error
        if not (weights and weights.hf_hub_id):
            raise ValueError(
                f"timm knows no weights of {self.name} on the Hugging Face hub; put its {WEIGHTS_FILE} in a "
                "folder, and name that with --backbone-folder or backbone_folder="
            )
        return str(weights.hf_hub_id)
