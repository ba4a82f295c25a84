"""The paper's automatic mode (III-E, IV-B): objects lie where they lay in photos of a like layout."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from pgmcore.config import Config
from pgmcore.files.atomic import StrPath, atomic_write
from pgmcore.files.images import read_mask
from pgmcore.inference import infer
from pgmcore.inputs.prompts import ImageLike, bounding_box, load_pixels
from pgmcore.paper.gist import LENGTH, gist
from pgmcore.result import Result

FORMAT_VERSION = 1
_MASK_SIDE = 64
_NEIGHBORS = 100
_THRESHOLD = 0.4


@dataclass(frozen=True, eq=False)
class LocationPrior:
    """The GIST descriptors, (n, 512) float32, and shrunk masks, (n, 64, 64) uint8, of labelled photos."""

    descriptors: NDArray[np.float32]
    masks: NDArray[np.uint8]

    def __post_init__(self) -> None:
        count = len(self.masks)
        if count == 0:
            raise ValueError("a location prior needs at least one photo")
        if (self.descriptors.shape, self.masks.shape) != ((count, LENGTH), (count, _MASK_SIDE, _MASK_SIDE)):
            raise ValueError(f"descriptors {self.descriptors.shape} and masks {self.masks.shape} do not fit")

    @classmethod
    def fit(cls, images: Iterable[ImageLike], masks: Iterable[ArrayLike | StrPath]) -> "LocationPrior":
        """Learn from photos and their masks: arrays that are not zero on the object, or files."""
        descriptors, shrunk = [], []
        for index, (image, mask) in enumerate(zip(images, masks, strict=True)):
            pixels = load_pixels(image)[0]
            inside = read_mask(mask)[0] if isinstance(mask, str | Path) else np.asarray(mask, bool)
            if inside.shape != pixels.shape[:2]:
                raise ValueError(f"mask {index} has shape {inside.shape}, its image {pixels.shape[:2]}")
            descriptors.append(gist(pixels))
            shrunk.append(
                Image.fromarray(inside * np.uint8(255)).resize((_MASK_SIDE,) * 2, Image.Resampling.BOX)
            )
        return cls(np.array(descriptors), np.array(shrunk))

    def save(self, path: StrPath) -> None:
        """Write an `.npz` of `format_version`, `descriptors` and `masks`."""
        with atomic_write(path) as file:
            np.savez_compressed(
                file, format_version=FORMAT_VERSION, descriptors=self.descriptors, masks=self.masks
            )

    @classmethod
    def load(cls, path: StrPath) -> "LocationPrior":
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                version = int(arrays["format_version"])
                if version == FORMAT_VERSION:
                    return cls(arrays["descriptors"], arrays["masks"])
        except (KeyError, ValueError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is not a location prior: {error}") from None
        raise ValueError(f"{path} has format {version}; this release reads format {FORMAT_VERSION}")

    def predict(self, image: ImageLike, neighbors: int = _NEIGHBORS) -> NDArray[np.float32]:
        """Return the (H, W) mean of the masks of the photos nearest in GIST, stretched over the image."""
        if neighbors < 1:
            raise ValueError(f"neighbors must be positive, got {neighbors}")
        pixels = load_pixels(image)[0]
        distances = np.square(self.descriptors - gist(pixels)).sum(1)
        nearest = np.argsort(distances, kind="stable")[:neighbors]
        mean = self.masks[nearest].mean(0, np.float32) / np.float32(255)
        return np.asarray(Image.fromarray(mean).resize(pixels.shape[1::-1], Image.Resampling.BILINEAR))

    def unknown_region(
        self, image: ImageLike, *, threshold: float = _THRESHOLD, neighbors: int = _NEIGHBORS
    ) -> NDArray[np.bool_]:
        """Return where the object may be: the pixels that reach `threshold` times the prediction's mean."""
        if not 0 <= threshold <= 1:
            raise ValueError(f"threshold must be from 0 to 1, got {threshold}")
        likely = self.predict(image, neighbors)
        return likely >= threshold * float(likely.mean(dtype=np.float64))

    def segment(
        self,
        image: ImageLike,
        *,
        threshold: float = _THRESHOLD,
        neighbors: int = _NEIGHBORS,
        config: Config | None = None,
    ) -> Result:
        """Label the `unknown_region`, with all else as known background.

        `config` is `Config.paper_automatic()` by default; its "gb" variant has `start="background"`.
        """
        pixels = load_pixels(image)[0]
        unknown = self.unknown_region(pixels, threshold=threshold, neighbors=neighbors)
        return infer(
            pixels, bounding_box(unknown), background=~unknown, config=config or Config.paper_automatic()
        )
