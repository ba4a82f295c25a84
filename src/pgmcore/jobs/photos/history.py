"""`journal.jsonl`, an output's lasting record: a line of settings, then a line for each photo."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from pgmcore.files.atomic import atomic_write
from pgmcore.files.ownership import UNCHECKED, stays_inside

HISTORY = "journal.jsonl"
FORMAT_VERSION = 2


class PhotoRecord(TypedDict):
    """What became of one photo."""

    # Its path within the source, and the name that its files share.
    image: str
    stem: str
    # A digest of all that the files depend on.
    key: str
    problem: str | None
    # Each file's name within the output, and its checksum.
    files: dict[str, str]
    # What the job measured.
    values: dict[str, Any]


@dataclass
class History:
    command: str
    settings: dict[str, Any]
    # The output's files and folders that belong to no one photo.
    tables: list[str]
    folders: list[str]
    records: list[PhotoRecord]
    # False if files may have been written that no record names.
    is_complete: bool = True

    def files(self) -> dict[str, str]:
        files = dict.fromkeys([HISTORY, *self.tables], UNCHECKED)
        for record in self.records:
            files |= record["files"]
        return {name: checksum for name, checksum in files.items() if stays_inside(name)}


def write_history(folder: Path, history: History) -> None:
    header = {key: getattr(history, key) for key in ("command", "settings", "tables", "folders")}
    lines = [{"version": FORMAT_VERSION, **header}, *history.records]
    with atomic_write(folder / HISTORY, "w") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)


def read_history(folder: Path) -> History | None:
    """Return None if the folder has no such file of ours. A damaged line costs only its own photo."""
    if not (folder / HISTORY).is_file():
        return None
    with (folder / HISTORY).open("rb") as file:
        header = next(_objects([file.readline()]), {})
        version = header.pop("version", None)
        if version == 1 and "source" in header:
            return _from_version_1(header, _objects(file))
        if "command" not in header:
            return None
        if version != FORMAT_VERSION:
            raise ValueError(f"{folder / HISTORY} has version {version}; this release reads {FORMAT_VERSION}")
        if header.keys() != {"command", "settings", "tables", "folders"}:
            return None
        lines = file.readlines()
    records: list[Any] = [line for line in _objects(lines) if line.keys() == PhotoRecord.__required_keys__]
    return History(**header, records=records, is_complete=len(records) == len(lines))


def _objects(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with suppress(ValueError):
            if isinstance(value := json.loads(line), dict):
                yield value


def _from_version_1(settings: dict[str, Any], lines: Iterable[dict[str, Any]]) -> History:
    """Only `anet predict` wrote version 1, which does not say what the engine "auto" chose.

    A photo's line was added after its map, so a stopped run may have left a map without one.
    """
    if settings.get("engine") == "auto":
        del settings["engine"]
    records: list[PhotoRecord] = []
    for line in lines:
        with suppress(KeyError):
            failed = line["status"] == "failed"
            files = [] if failed else [f"maps/{line['stem']}.png", f"overlays/{line['stem']}.jpg"]
            records.append(
                PhotoRecord(
                    image=line["image"],
                    stem=line["stem"],
                    key="",
                    problem=line["error"] if failed else None,
                    files=dict.fromkeys(files, UNCHECKED),
                    values={} if failed else {"presence": line["presence"], "area": line["area"]},
                )
            )
    return History(
        "anet predict", settings, ["predictions.csv"], ["maps", "overlays"], records, is_complete=False
    )
