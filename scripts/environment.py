"""The virtual environment that the other scripts make for themselves."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"


def folder(name: str) -> Path:
    """Return the environment's "scripts" or "purelib" folder, which Windows places differently."""
    return Path(sysconfig.get_path(name, "venv", {"base": str(ENVIRONMENT)}))


def run(program: str, *arguments: str | Path) -> None:
    """Run one of the environment's programs in the project's root, and exit with it if it fails."""
    if status := subprocess.call([folder("scripts") / program, *arguments], cwd=ROOT):
        sys.exit(status)


def install(extras: str, *options: str) -> None:
    if not shutil.which("pip", path=folder("scripts")):
        venv.create(ENVIRONMENT, with_pip=True)
    print(f"Building pgmcore[{extras}] into {ENVIRONMENT}; this can take a minute or more.", flush=True)
    run("pip", "install", "--quiet", *options, f".[{extras}]")
