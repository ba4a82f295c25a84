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

from anet.model.config import CAMOUFLAGED, EMPTY, VISIBLE
from pgmcore.files.atomic import StrPath
from pgmcore.files.images import IMAGE_SUFFIXES, read_mask
from pgmcore.files.walk import walk
from pgmcore.jobs.photos.sources import results_in

log = logging.getLogger("anet")
ASPECT_TOLERANCE = 0.03
Folders = StrPath | Sequence[StrPath]


@dataclass(frozen=True)
class Sample:
    """A photo and its mask. `name` is its path inside its folder, less suffix.

    Without a mask, `shows` says what is in it: nothing, a camouflaged object or a visible one.
    """

    name: str
    image: Path
    mask: Path | None = None
    shows: int = EMPTY

    @property
    def has_truth(self) -> bool:
        """Whether each pixel's label is known."""
        return self.mask is not None or self.shows == EMPTY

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


def pairing_name(relative: str) -> str:
    """Return a relative path without its suffix and in lower case."""
    return str(PurePosixPath(relative).with_suffix("")).lower()


def pictures_by_name(folder: Path, skip: Iterable[Path] = ()) -> dict[str, Path]:
    """Key a tree's pictures by `pairing_name`."""
    found: dict[str, Path] = {}
    listing = walk(folder, IMAGE_SUFFIXES, skip=skip, results_in=results_in)
    for cause in listing.unreadable.values():
        raise OSError(f"in {folder}, {cause}")
    if not listing.names:
        raise ValueError(f"there are no pictures in {folder}")
    for relative in sorted(listing.names):
        name = pairing_name(relative)
        if name in found:
            raise ValueError(f"{found[name]} and {folder / relative} would pair by the same name; rename one")
        found[name] = folder / relative
    return found


def find_frames(
    negatives: Folders = (), present: Folders = (), visible: Folders = (), beside: Sequence[Path] = ()
) -> list[Sample]:
    """Return the photos of trees that have no masks.

    Parameters
    ----------
    negatives, present, visible
        Trees of empty scenes, of photos with a camouflaged object, and of photos with a plain one.
    beside
        Other trees of the same run, which are passed over where they lie inside these.
    """
    kinds = {EMPTY: negatives, CAMOUFLAGED: present, VISIBLE: visible}
    trees = [(tree, shows) for shows, folders in kinds.items() for tree in _listed(folders)]
    folders = [*beside, *(tree for tree, _ in trees)]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise ValueError("images, masks, negatives and other frames must be different folders")
    return [
        Sample(name, photo, None, shows)
        for tree, shows in trees
        for name, photo in pictures_by_name(tree, skip=folders).items()
    ]


def _listed(folders: Folders) -> list[Path]:
    return [Path(folders)] if isinstance(folders, str | os.PathLike) else list(map(Path, folders))


def find_samples(
    images: StrPath, masks: StrPath, negatives: Folders = (), *, present: Folders = (), visible: Folders = ()
) -> list[Sample]:
    """Pair photos with masks by relative name, and add the photos that have no masks.

    Parameters
    ----------
    images, masks
        Two trees. Suffixes and letter case may differ. Files without a partner are logged and left out.
    negatives, present, visible
        As for `find_frames`.
    """
    paired = [Path(images), Path(masks)]
    frames = find_frames(negatives, present, visible, paired)
    folders = paired + [tree for trees in (negatives, present, visible) for tree in _listed(trees)]
    photos, labels = (pictures_by_name(folder, skip=folders) for folder in paired)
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
    return samples + frames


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
        objects = [sample for sample in samples if sample.mask or sample.shows == CAMOUFLAGED]
        with_objects = sorted(set(map(group_of, objects)), key=_draw)
        if len(with_objects) < 2 or not any("/" in sample.name for sample in objects):
            raise ValueError("a split by folder needs the photos with objects in at least two subfolders")
        held_out = (held_out | {with_objects[0]}) - {with_objects[-1]}
    training = [sample for sample in samples if group_of(sample) not in held_out]
    return training, [sample for sample in samples if group_of(sample) in held_out]


def _draw(name: str) -> float:
    """Return a number in 0..1 that looks random, but depends on the name alone."""
    return int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:4]) / 2**32
