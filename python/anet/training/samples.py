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


def list_pictures(folder: Path, skip: Iterable[Path] = ()) -> list[str]:
    """Return the sorted relative paths of the pictures in a tree, less hidden ones and those in `skip`."""

    def fail(error: OSError) -> None:
        raise error

    seen, names = {path.resolve() for path in skip}, []
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        here = Path(parent)
        if here != folder and here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        prefix = here.relative_to(folder)
        names += [
            (prefix / name).as_posix()
            for name in files
            if not name.startswith(".") and Path(name).suffix.lower() in IMAGE_SUFFIXES
        ]
    if not names:
        raise ValueError(f"there are no pictures in {folder}")
    return sorted(names)


def pictures_by_name(folder: Path, skip: Iterable[Path] = ()) -> dict[str, Path]:
    """Key a tree's pictures by relative path, without suffix and in lower case."""
    found: dict[str, Path] = {}
    for relative in list_pictures(folder, skip):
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

    With `by_folder`, each first-level folder, such as one camera's, stays whole.
    """
    if not 0 <= share < 1:
        raise ValueError(f"the validation share must be at least 0 and under 1, got {share}")

    def held_out(sample: Sample) -> bool:
        group = sample.name.split("/")[0] if by_folder else sample.name
        return int.from_bytes(hashlib.sha256(os.fsencode(group)).digest()[:4]) < share * 2**32

    return [s for s in samples if not held_out(s)], [s for s in samples if held_out(s)]
