"""Each extra is enough on its own, though the tests' environment has them all."""

import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
MODULES = {
    "": [f"pgmcore.cli.{name}" for name in ("cut", "masks", "annotate", "evaluate")]
    + ["pgmcore.opencv", "pgmcore.automatic", "pgmcore.files.tiff"],
    "annotate": ["pgmcore.cli.annotate", "pgmcore.annotate.server"],
    "best": ["pgmcore.models.best", "anet.cli.predict", "anet.serving.engines"],
    "dask": ["pgmcore.jobs.cluster", "distributed"],
    "anet": ["anet.cli.train", "anet.cli.evaluate", "anet.cli.export", "anet.training.loop"],
}


def installed_with(extra):
    """The names of the distributions that pip would install."""
    pending, seen = [("pgmcore", extra)], set()
    while pending:
        seen.add(wanted := pending.pop())
        name, extra = wanted
        if name == "pgmcore":
            lines = PROJECT["dependencies"] + PROJECT["optional-dependencies"].get(extra, [])
        else:
            lines = [line for found in metadata.distributions(name=name) for line in found.requires or []]
        for need in map(Requirement, lines):
            if not need.marker or need.marker.evaluate({"extra": extra}):
                pending += {(canonicalize_name(need.name), each) for each in need.extras or [""]} - seen
    return {name for name, _ in seen}


@pytest.mark.parametrize("extra", MODULES)
def test_an_extra_declares_all_that_its_modules_import(extra):
    installed = installed_with(extra)
    absent = [
        module
        for module, owners in metadata.packages_distributions().items()
        if installed.isdisjoint(map(canonicalize_name, owners)) and module not in sys.stdlib_module_names
    ]
    assert "skimage" in absent
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import {', '.join(MODULES[extra])}"
    subprocess.run([sys.executable, "-c", code], check=True)
