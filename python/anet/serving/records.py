"""The two files that record a survey: a journal to resume from, and a ranked table to read."""

import csv
import io
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pgmcore.files.atomic import atomic_write

JOURNAL, TABLE, MAPS, OVERLAYS = "journal.jsonl", "predictions.csv", "maps", "overlays"
VERSION = 1


@dataclass(frozen=True)
class Record:
    """One photo's outcome. `stamp` is the file's size and time; `stem` names its map and overlay."""

    image: str
    status: str
    stamp: str
    stem: str
    presence: float | None = None
    area: float | None = None
    error: str = ""


class Journal:
    """A line of settings, then a line for each record."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.path, self.header = folder / JOURNAL, {"version": VERSION, **settings}

    def read(self) -> list[Record]:
        lines = []
        for line in self.path.read_bytes().splitlines():
            with suppress(ValueError):  # A kill or a full disk may have cut the last line short.
                lines.append(json.loads(line))
        header, *records = lines or [{}]
        if changed := [key for key, value in self.header.items() if header.get(key) != value]:
            raise ValueError(
                f"{self.path.parent} holds results with a different {' and '.join(changed)}; "
                "choose another folder, or replace them with --restart"
            )
        return [Record(**line) for line in records]

    def rewrite(self, records: Iterable[Record]) -> None:
        with atomic_write(self.path, "w") as file:
            file.writelines(json.dumps(line) + "\n" for line in [self.header, *map(asdict, records)])

    def append(self, record: Record) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            print(json.dumps(asdict(record)), file=file)


def write_table(folder: Path, records: Iterable[Record]) -> None:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["image", "status", "presence", "area", "map", "error"])
    for record in sorted(records, key=lambda r: (r.presence is None, -(r.presence or 0), r.image)):
        # The same path, but no spreadsheet takes it for a formula.
        image = record.image if record.image[0].isalnum() else f"./{record.image}"
        if record.status == "failed":
            table.writerow([image, record.status, "", "", "", record.error])
        else:
            numbers = (f"{record.presence:.6f}", f"{record.area:.6f}")
            table.writerow([image, record.status, *numbers, f"{MAPS}/{record.stem}.png", ""])
    with atomic_write(folder / TABLE) as file:
        file.write(text.getvalue().encode(errors="surrogateescape"))
