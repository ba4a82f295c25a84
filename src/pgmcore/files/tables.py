"""The CSV reports of the commands, which people open in spreadsheets."""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import cast

from pgmcore.files.atomic import atomic_write

# A spreadsheet would run a cell that starts with one of these as a formula. The last is our own escape.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def to_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def from_cell(cell: str) -> str:
    return cell.removeprefix("'")


def path_cell(name: str) -> str:
    """Spell a relative path so that it needs no escape, and a program can open it as it stands."""
    return f"./{name}" if name.startswith(_FORMULA_STARTS) else name


def write_rows(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]], *, raw_names: bool = False
) -> None:
    """Write a table in which no text is a formula. A column that a row lacks is left empty.

    With `raw_names`, a file name that is not UTF-8 keeps its bytes, so that it can still be opened.
    """
    with atomic_write(path, "w") as file:
        if raw_names:
            cast(io.TextIOWrapper, file).reconfigure(errors="surrogateescape")
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([to_cell(row.get(column)) for column in columns] for row in rows)


def read_rows(path: Path, first_columns: Sequence[str]) -> list[dict[str, str]] | None:
    """Return the rows that `write_rows` wrote, or None unless the table starts with these columns."""
    if not os.path.isfile(path):  # noqa: PTH113 - pathlib's raises for a name too long
        return None
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.reader(file)
        try:
            columns = next(reader, [])
            if columns[: len(first_columns)] != list(first_columns):
                return None
            return [dict(zip(columns, map(from_cell, cells), strict=True)) for cells in reader if cells]
        except (csv.Error, ValueError):
            return None
