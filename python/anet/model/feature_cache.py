"""A frozen backbone's features on disk, so that each picture passes through it once."""

import hashlib
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from pgmcore.files.atomic import atomic_write

VERSION = 1


class FeatureCache:
    """Features filed under a hash of the pixels and of the backbone, so an entry is never stale."""

    def __init__(self, folder: Path, encoder: nn.Module) -> None:
        identity = hashlib.sha256()
        for name, weights in encoder.state_dict().items():
            if "pos_embed" not in name:  # Resampled at load time, so its last bits vary by machine.
                identity.update(weights.cpu().contiguous().numpy().data)
        self.folder = folder / f"v{VERSION}-{identity.hexdigest()[:16]}"
        self.encoder = encoder

    def __call__(self, images: Tensor) -> Tensor:
        """Return the features of (B, 3, S, S) images in 0..1, rounded to half precision."""
        return torch.stack([self._entry(image) for image in images]).to(images.device).float()

    def _entry(self, image: Tensor) -> Tensor:
        pixels = (image * 255).round().byte().cpu().contiguous()
        path = self.folder / f"{hashlib.sha256(pixels.numpy().data).hexdigest()}.safetensors"
        try:
            return load_file(path)["features"]
        except (FileNotFoundError, SafetensorError):
            features: Tensor = self.encoder(image[None])[0].half().cpu().contiguous()
            with atomic_write(path, durable=False) as file:
                file.write(save({"features": features}))
            return features
