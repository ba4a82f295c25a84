"""Writes measured figures into the manual."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def share(value):
    """As the manual writes an IoU: .916."""
    return f"{value:.3f}".removeprefix("0")


def write_table(page, name, header, rows):
    """Print a table, and put it in place of the one that follows `<!-- name -->` in that page."""
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    table, marker = "\n".join(lines) + "\n", f"<!-- {name} -->\n"
    print(table, flush=True)
    text, count = re.subn(rf"{marker}(\|.*\n)*", lambda _: marker + table, (DOCS / page).read_text("utf-8"))
    if count != 1:
        raise SystemExit(f"{page} needs one line that reads {marker}")
    (DOCS / page).write_text(text, "utf-8")
