"""The manual's Python examples run, and its links lead somewhere."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_examples(name):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(), re.S)
    assert examples
    names = {}
    exec("\n".join(examples), names)
    return names


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["README.md", "docs/api.md", "docs/kernels.md", "docs/opencv.md"])
def test_examples_run(name):
    run_examples(name)


def test_recipes_run():
    import torch

    names = run_examples("docs/recipes.md")
    photo, boxes, expected = names["photo"], torch.from_numpy(names["boxes"]), names["detections"].mask
    assert expected.any(axis=(1, 2)).all() and (names["annotated"] != photo).any()
    # The detectors' results, without their networks.
    from_ultralytics = SimpleNamespace(orig_img=photo[..., ::-1].copy(), boxes=SimpleNamespace(xyxy=boxes))
    from_torchvision = {"boxes": boxes[[0, 0, 1]], "scores": torch.tensor([0.9, 0.1, 0.8])}
    for results in (
        names["masks_for_ultralytics"](from_ultralytics),
        names["masks_for_torchvision"](torch.from_numpy(photo).permute(2, 0, 1), from_torchvision),
    ):
        assert (expected == [result.mask for result in results]).all()


def test_anet_examples_run():
    from anet.backbones import Backbone

    try:
        for name in "vit_small_patch14_dinov2.lvd142m", "resnet18.a1_in1k":
            Backbone(name).weights_file()
    except OSError as error:
        pytest.skip(f"needs the network: {error}")
    shutil.copy(ROOT / "docs/comparison.jpg", "moth.jpg")
    run_examples("docs/anet.md")


@pytest.mark.gpu
def test_cuda_examples_run(gpu):
    run_examples("docs/cuda.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
