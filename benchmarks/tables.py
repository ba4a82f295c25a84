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


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.1f} s"
    if seconds >= 1e-3:
        return f"{1e3 * seconds:.{int(seconds < 0.01)}f} ms"
    return f"{1e6 * seconds:.0f} µs"


def write_growth(name, cases, measure, words):
    """Measure each case at its tiny count, its ordinary one and ten times that.

    `words` picks the cases whose names hold one, and the page is then left as it is.
    """
    rows = []
    for label, (unit, tiny, count, _) in cases.items():
        if words and not any(word in label for word in words):
            continue
        (least, _), (time, memory), (later, more) = (measure(label, n) for n in (tiny, count, 10 * count))
        times = duration(least), duration(time), f"{later / time:.1f}x"
        rows.append([label, f"{count:,} {unit}", *times, f"{memory / 1e6:.0f} MB", f"{more / 1e6:.0f} MB"])
        print(*rows[-1], sep=" | ", flush=True)
    if not words:
        header = ["", "Ordinary input", "Time, tiny", "Time", "Growth at 10x", "Memory", "Memory at 10x"]
        write_table("benchmarks.md", name, header, rows)
