"""The photos that a command was given, and a name for each one's results."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pgmcore.files.folder import without_suffix
from pgmcore.files.images import IMAGE_SUFFIXES
from pgmcore.files.walk import Listing, walk
from pgmcore.formats.report import masks_in
from pgmcore.jobs.photos.history import read_history


def results_in(folder: Path) -> Iterator[Path]:
    """Yield the files and subfolders that any of our commands wrote into `folder`."""
    with suppress(OSError, ValueError):
        yield from masks_in(folder)
        if history := read_history(folder):
            yield from (folder / name for name in (*history.files(), *history.folders))


def common_root(sources: Sequence[Path]) -> Path:
    """Return the deepest folder that holds all these photos and folders."""
    for source in sources:
        if not os.path.lexists(source):
            raise FileNotFoundError(f"{source} does not exist")
    return Path(os.path.commonpath([_folder_of(source) for source in sources]))


def find_photos(sources: Sequence[Path], root: Path, skip: Sequence[Path]) -> Listing:
    """List the photos among and under `sources`, sorted, by their names within `root`."""
    found = Listing()
    for source in sources:
        place = _folder_of(source).relative_to(root)
        if not source.is_dir():
            found.names.append((place / source.name).as_posix())
            continue
        listing = walk(source, IMAGE_SUFFIXES, skip=skip, results_in=results_in)
        found.names += [(place / name).as_posix() for name in listing.names]
        found.unreadable |= {(place / name).as_posix(): cause for name, cause in listing.unreadable.items()}
    if not found.names:
        raise ValueError(f"there are no pictures in {' or '.join(map(str, sources))}")
    found.names = sorted(set(found.names))
    return found


def _folder_of(source: Path) -> Path:
    return Path(os.path.realpath(source if source.is_dir() else source.parent))


def output_stems(images: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Return each photo's path without its suffix, or with it where two would otherwise share a file.

    `taken` are stems that stay with other photos. Letter case is ignored, as macOS and Windows do.
    """
    stems = {image: without_suffix(image) for image in images}
    fixed = Counter(stem.casefold() for stem in taken)
    while True:
        counts = fixed + Counter(stem.casefold() for stem in stems.values())
        clashing = [image for image, stem in stems.items() if counts[stem.casefold()] > 1 and stem != image]
        if not clashing:
            break
        stems |= {image: image for image in clashing}
    # Names that differ only in letter case are numbered.
    for image, stem in stems.items():
        fixed[stem.casefold()] += 1
        if fixed[stem.casefold()] > 1:
            stems[image] = f"{stem}-{fixed[stem.casefold()]}"
    return stems
