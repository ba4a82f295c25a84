"""The virtual environment that the other scripts make for themselves."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / ".venv" / "bin"


def run(program: str, *arguments: str | Path) -> None:
    """Run one of the environment's programs in the project's root, and exit with it if it fails."""
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT):
        sys.exit(status)


def install(extras: str) -> None:
    if not (PROGRAMS / "pip").exists():
        venv.create(PROGRAMS.parent, with_pip=True)
    print(f"Building pgmcore[{extras}] into {PROGRAMS.parent}; this takes a few minutes.", flush=True)
    run("pip", "install", "--quiet", f".[{extras}]")
