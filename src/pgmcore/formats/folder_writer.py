"""What the formats with a file for each photo or box have in common."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pgmcore.files.atomic import atomic_write
from pgmcore.files.ownership import name_problem
from pgmcore.formats.coco import FORMAT_VERSION
from pgmcore.formats.coco_output import image_item
from pgmcore.formats.dataset import Dataset, Entry, PhotoResult
from pgmcore.formats.own_folders import INDEX
from pgmcore.formats.writer import Finished, Writer


class FolderWriter(Writer):
    def paths(self, dataset: Dataset) -> Iterator[Path]:
        yield self.output / INDEX

    def describe(self, dataset: Dataset, finished: Finished) -> None:
        index = {
            "pgmcore_format": FORMAT_VERSION,
            "images": [self.index_item(dataset, entry, result) for entry, result in finished],
            "categories": list(dataset.categories.values()),
        }
        with atomic_write(self.output / INDEX, "w") as file:
            file.write(json.dumps(index, separators=(",", ":")) + "\n")

    def index_item(self, dataset: Dataset, entry: Entry, result: PhotoResult) -> dict[str, Any]:
        return image_item(entry, result["size"] or entry.declared_size)


def replace_file(path: Path, content: bytes | None) -> None:
    """With no content, remove an earlier run's file, which would pass for this run's."""
    if content is not None:
        with atomic_write(path, durable=False) as file:
            file.write(content)
    elif not name_problem(path):
        path.unlink(missing_ok=True)
