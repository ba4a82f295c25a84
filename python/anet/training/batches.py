"""Training samples as tensors."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from anet.model.config import CAMOUFLAGED
from anet.model.preprocess import WHOLE, View, rgb_pixels, square
from anet.training.samples import Sample
from pgmcore.jobs.threads import thread_map

MEMORY_BYTES = 2 * 2**30
Item = tuple[Sample, View]


class Batches:
    """Decodes samples on all cores, and keeps the latest 2 GiB of them at the stream's size."""

    def __init__(self, size: int, device: torch.device) -> None:
        self.size, self.device = size, device
        self._planes = lru_cache(MEMORY_BYTES // (4 * size * size))(self._decode)
        # Whether a sample's mask marks an object.
        self.has_object: dict[Sample, bool] = {}

    def check(self, samples: Sequence[Sample], progress: bool) -> None:
        """Read every file once, so that all bad ones are named before any training."""

        def problem(sample: Sample) -> str:
            try:
                self._planes((sample, WHOLE))
            except (OSError, ValueError) as error:
                return str(error)
            return ""

        results = thread_map(problem, samples, torch.get_num_threads())
        if problems := list(filter(None, tqdm(results, "reading", len(samples), disable=not progress))):
            raise ValueError(f"{len(problems)} of the samples cannot be used: {'; '.join(problems)}")

    def load(self, items: Sequence[Item]) -> tuple[Tensor, Tensor]:
        """Return (B, 3, size, size) photos and (B, 1, size, size) masks in 0..1."""
        planes = torch.stack(list(thread_map(self._planes, items, torch.get_num_threads()))).to(self.device)
        return planes[:, :3] / 255, planes[:, 3:] / 255

    def outcome(self, sample: Sample) -> int:
        return CAMOUFLAGED if self.has_object[sample] else sample.shows

    def labels(self, items: Sequence[Item]) -> Tensor:
        return torch.tensor([self.outcome(sample) for sample, _ in items], device=self.device)

    def _decode(self, item: Item) -> Tensor:
        sample, view = item
        pixels = rgb_pixels(sample.image)
        found, known = sample.truth(pixels.shape[:2])
        self.has_object[sample] = bool(found.any())
        target = np.where(known, found * np.uint8(255), np.uint8(128))
        return torch.from_numpy(np.concatenate([square(part, self.size, view) for part in (pixels, target)]))
