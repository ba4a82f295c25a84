import json
from pathlib import Path

import pytest

from box_samples import write_photos
from pgmcore.cli import main


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in a folder that has images/a.png and images/b.png. Returns a writer of files."""
    monkeypatch.chdir(tmp_path)
    write_photos(Path("images"))

    def write(files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                content = content.read_bytes()
            elif not isinstance(content, bytes):
                content = (content if isinstance(content, str) else json.dumps(content)).encode()
            Path(name).write_bytes(content)

    return write


@pytest.fixture
def run():
    return lambda words: main(["masks", *words.split(), "--workers", "1"])
