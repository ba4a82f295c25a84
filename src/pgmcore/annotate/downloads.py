"""The files that the page shows and downloads."""

import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO

from pgmcore.annotate.cutter import eight_bit_image
from pgmcore.annotate.export import Export, Summary
from pgmcore.annotate.project import Project
from pgmcore.files.cutouts import Framing
from pgmcore.files.pictures import encode_mask, encode_picture
from pgmcore.formats.writing import WRITERS

# Browsers hold a whole picture in memory, and JPEG has a limit of its own.
_MAX_SHOWN_SIDE = 8192


def shown_picture(project: Project, index: int) -> tuple[bytes, str]:
    """Return the photo as the engine sees it, in a form that any browser shows, and its media type."""
    photo = project.open(index).cutter.photo
    image = eight_bit_image(photo)
    image.thumbnail((_MAX_SHOWN_SIDE, _MAX_SHOWN_SIDE))
    name = "PNG" if image.mode == "RGBA" else "JPEG"
    return encode_picture(image, name, photo.icc_profile), f"image/{name.lower()}"


def object_picture(project: Project, index: int, key: str, kind: str) -> tuple[str, bytes]:
    """Return a file name, and one object's "cutout" or "mask" as PNG."""
    cutter, subject = project.open(index).cutter, project.subjects(index).get(key)
    if not (subject and subject.cut):
        raise ValueError("That object has no mask.")
    if kind == "cutout":
        result = cutter.result((subject.cut,))
        content = Framing().encode(result.cutout(), "cutout.png", cutter.photo.icc_profile, result._deep)
    else:
        content = encode_mask(subject.cut.window().full(cutter.photo.size), "PNG")
    stem = PurePosixPath(project.photos[index].name).stem
    return f"{stem}-{subject.category and subject.category.name}-{kind}.png", content


def packed_export(
    export: Export, format_name: str, progress: Callable[[float], None]
) -> tuple[str, IO[bytes], Summary]:
    """Return a file name, and a nameless file that holds the export. A folder comes as a zip archive."""
    is_json = WRITERS[format_name].is_one_file
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response that sends it closes it)
    with tempfile.TemporaryDirectory(prefix="pgmcore-") as place:
        output = Path(place, "annotations.json" if is_json else format_name)
        summary = export.write(output, format_name, progress)
        if is_json:
            with output.open("rb") as written:
                shutil.copyfileobj(written, file)
        else:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                for path in sorted(output.rglob("*")):
                    archive.write(path, path.relative_to(output))
    return output.name if is_json else f"{format_name}.zip", file, summary
