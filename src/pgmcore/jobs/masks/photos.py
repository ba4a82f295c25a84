"""Opens the photo of an entry, and checks it against what the annotations say of it."""

from pathlib import Path

from pgmcore.files.images import Photo, read_image, read_size
from pgmcore.formats.dataset import Corners, Entry
from pgmcore.formats.masks import Size

# Detectors' boxes overhang the photo a little: by this share of its side.
_OVERHANG = 0.02


def load_photo(entry: Entry, root: Path, *, orient: bool, strided: bool = False) -> Photo:
    """Decode an entry's photo, and raise ValueError unless it has the size that the annotation declares."""
    photo = read_image(root / entry.name, orient=orient, strided=strided)
    check_size(entry, photo.size, root, orient)
    return photo


def check_size(entry: Entry, size: Size, root: Path, orient: bool) -> None:
    if entry.declared_size in (None, size):
        return
    problem = "{} is {} x {}, but the annotation says {} x {}".format(
        entry.name, *size, *entry.declared_size or ()
    )
    if entry.declared_size == read_size(root / entry.name, orient=not orient):
        problem += f"; {_exif_advice(orient)}"
    raise ValueError(problem)


def orientation_problem(entry: Entry, corners: Corners | None, size: Size, orient: bool) -> str | None:
    """For a photo that EXIF puts on its side, return why a box cannot be meant for it as it is read."""
    if corners is None or entry.normalised or entry.declared_size:
        return None
    if _fits(corners, size) or not _fits(corners, (size[1], size[0])):
        return None
    return (
        f"the box fits the photo only as it is {'stored' if orient else 'displayed'}; {_exif_advice(orient)}"
    )


def photo_problem(error: Exception, entry: Entry, root: Path) -> str:
    return str(error).replace(str(root / entry.name), entry.name) or "out of memory"


def _fits(corners: Corners, size: Size) -> bool:
    return all(edge <= side * (1 + _OVERHANG) for edge, side in zip(corners[2:], size, strict=True))


def _exif_advice(orient: bool) -> str:
    return f"it has an EXIF rotation, so try {'with' if orient else 'without'} --ignore-exif"
