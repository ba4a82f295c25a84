"""Folders of photos, masks and empty scenes, paired by name."""

import hashlib
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pgmcore.files.atomic import StrPath
from pgmcore.files.images import IMAGE_SUFFIXES, read_mask
from pgmcore.files.walk import walk
from pgmcore.jobs.photos.sources import results_in

log = logging.getLogger("anet")
ASPECT_TOLERANCE = 0.03


@dataclass(frozen=True)
class Sample:
    """A photo and its mask, or None for an empty scene. `name` is its path inside its folder, less suffix."""

    name: str
    image: Path
    mask: Path | None = None

    def truth(self, shape: tuple[int, ...]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return the object and the pixels whose label is known, for a photo of that (H, W)."""
        if self.mask is None:
            return np.zeros(shape, bool), np.ones(shape, bool)
        found, known = read_mask(self.mask)
        if found.shape != shape:
            check_same_aspect(self.mask, found.shape, shape, partner="photo")
            found, known = (
                np.asarray(Image.fromarray(part).resize((shape[1], shape[0]), Image.Resampling.NEAREST))
                for part in (found, known)
            )
        return found, known


def check_same_aspect(path: Path, shape: tuple[int, ...], wanted: tuple[int, ...], partner: str) -> None:
    """Allow a rescaled or slightly trimmed picture, but not a turned one."""
    sizes = f"{path} is {shape[1]} x {shape[0]}, but its {partner} is {wanted[1]} x {wanted[0]}"
    if shape == wanted[::-1] or abs(shape[0] * wanted[1] / (shape[1] * wanted[0]) - 1) > ASPECT_TOLERANCE:
        raise ValueError(f"{sizes}; is one of them rotated or cropped?")
    log.warning("%s: resized", sizes)


def pictures_by_name(folder: Path, skip: Iterable[Path] = ()) -> dict[str, Path]:
    """Key a tree's pictures by relative path, without suffix and in lower case."""
    found: dict[str, Path] = {}
    listing = walk(folder, IMAGE_SUFFIXES, skip=skip, results_in=results_in)
    for cause in listing.unreadable.values():
        raise OSError(f"in {folder}, {cause}")
    if not listing.names:
        raise ValueError(f"there are no pictures in {folder}")
    for relative in sorted(listing.names):
        name = str(PurePosixPath(relative).with_suffix("")).lower()
        if name in found:
            raise ValueError(f"{found[name]} and {folder / relative} would pair by the same name; rename one")
        found[name] = folder / relative
    return found


def find_samples(images: StrPath, masks: StrPath, negatives: Sequence[StrPath] = ()) -> list[Sample]:
    """Pair photos with masks by relative name, and add the empty scenes.

    Parameters
    ----------
    images, masks
        Two trees. Suffixes and letter case may differ. Files without a partner are logged and left out.
    negatives
        Trees of photos that hold no camouflaged object.
    """
    if isinstance(negatives, str | os.PathLike):
        negatives = [negatives]
    folders = [Path(folder) for folder in (images, masks, *negatives)]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise ValueError("images, masks and negatives must be different folders")
    photos, labels, *empties = (pictures_by_name(folder, skip=folders) for folder in folders)
    samples = [Sample(name, photo, labels[name]) for name, photo in photos.items() if name in labels]
    if not samples:
        raise ValueError(
            f"no photo shares its name with a mask, such as {next(iter(photos.values()))} "
            f"and {next(iter(labels.values()))}"
        )
    for kind, these, others in (
        ("photos without a mask", photos, labels),
        ("masks without a photo", labels, photos),
    ):
        if orphans := [str(path) for name, path in these.items() if name not in others]:
            log.warning("left out %d %s: %s", len(orphans), kind, ", ".join(orphans))
    return samples + [Sample(name, photo) for scenes in empties for name, photo in scenes.items()]


def split(
    samples: Sequence[Sample], share: float, by_folder: bool = False
) -> tuple[list[Sample], list[Sample]]:
    """Return training and validation samples. A name keeps its side when others are added.

    With `by_folder`, each first-level folder, such as one camera's, stays whole, and each side gets at
    least one folder with objects.
    """
    if not 0 <= share < 1:
        raise ValueError(f"the validation share must be at least 0 and under 1, got {share}")

    def group_of(sample: Sample) -> str:
        return sample.name.split("/")[0] if by_folder else sample.name

    held_out = {group for group in map(group_of, samples) if _draw(group) < share}
    if by_folder and share > 0:
        # With few folders, the draw can put all objects on one side.
        with_objects = sorted({group_of(sample) for sample in samples if sample.mask}, key=_draw)
        if len(with_objects) < 2 or not any("/" in sample.name for sample in samples if sample.mask):
            raise ValueError("a split by folder needs the photos with objects in at least two subfolders")
        held_out = (held_out | {with_objects[0]}) - {with_objects[-1]}
    training = [sample for sample in samples if group_of(sample) not in held_out]
    return training, [sample for sample in samples if group_of(sample) in held_out]


def _draw(name: str) -> float:
    """Return a number in 0..1 that looks random, but depends on the name alone."""
    return int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:4]) / 2**32
