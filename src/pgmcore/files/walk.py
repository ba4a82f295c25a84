"""The one walk over an input folder. It names whatever it leaves out."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

log = logging.getLogger(__name__)


@dataclass
class Listing:
    """Names are relative to the folder, with forward slashes."""

    names: list[str] = field(default_factory=list)
    # Subfolders that could not be opened, with the cause.
    unreadable: dict[str, str] = field(default_factory=dict)


def walk(
    folder: Path,
    suffixes: frozenset[str],
    *,
    expected: frozenset[str] = frozenset(),
    skip: Iterable[Path] = (),
    results_in: Callable[[Path], Iterable[Path]] = lambda folder: (),
) -> Listing:
    """List the files with these suffixes, at any depth and through links, and log a warning about the rest.

    Parameters
    ----------
    expected
        Suffixes of files that the caller reads in another way, and that so need no warning.
    skip
        Likewise, files and subfolders.
    results_in
        Given a subfolder, returns the files and folders under it that one of our commands wrote.
    """
    listing = Listing()
    left_out: dict[str, list[str]] = defaultdict(list)
    skipped = {os.path.realpath(path) for path in skip}
    results: set[Path] = set()
    visited: set[str] = set()

    def unreadable(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise error
        name = Path(error.filename).relative_to(folder).as_posix()
        listing.unreadable[name] = f"cannot open the folder {name}: {error.strerror}"
        left_out["folders that cannot be opened"].append(name)

    for parent, subfolders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        here = Path(parent)
        real = os.path.realpath(here)
        place = here.relative_to(folder)
        visited.add(real)
        if here != folder:
            results.update(results_in(here))
        to_enter = []
        for name in sorted(subfolders):
            target = os.path.realpath(here / name)
            if target in skipped:
                continue
            if name.startswith("."):
                left_out["hidden files and folders"].append((place / name).as_posix())
            elif here / name in results:
                left_out["results of earlier runs"].append((place / name).as_posix())
            elif target in visited:
                left_out["second ways into a folder"].append((place / name).as_posix())
            else:
                to_enter.append(name)
                visited.add(target)
        subfolders[:] = to_enter
        for name in sorted(files):
            path = place / name
            is_own_lock = name.startswith(".") and name.endswith(".jsonl.lock")  # the annotator's
            if is_own_lock or f"{real}{os.sep}{name}" in skipped:
                continue
            if name.startswith("."):
                left_out["hidden files and folders"].append(path.as_posix())
            elif results and here / name in results:
                left_out["results of earlier runs"].append(path.as_posix())
            elif path.suffix.lower() in suffixes:
                listing.names.append(path.as_posix())
            elif path.suffix.lower() not in expected:
                left_out["files of other kinds"].append(path.as_posix())
    for kind, names in left_out.items():
        log.warning("left out %s under %s: %s", kind, folder, first_few(names))
    return listing


def first_few(names: list[str]) -> str:
    """Return "a, b, c and 47 more"."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
