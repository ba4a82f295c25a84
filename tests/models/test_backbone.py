import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from pgmcore.models import backbone
from pgmcore.models.cache import cached_bytes
from pgmcore.models.onnx_graph import OnnxGraph, has_cuda

TAPS = (2, 12)


@pytest.fixture(scope="module")
def images():
    return skimage.data.astronaut()[None, :448:4, :448:4].astype(np.float32)


@pytest.fixture(scope="module")
def timm_tokens(dinov2_file, images):
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    name, source = backbone.DINOV2.removeprefix("timm/"), {"file": str(dinov2_file)}
    network = timm.create_model(name, True, pretrained_cfg_overlay=source, img_size=112).double().eval()
    standard = (images / 255 - network.pretrained_cfg["mean"]) / network.pretrained_cfg["std"]
    with torch.no_grad():
        taps = network.forward_intermediates(
            torch.from_numpy(standard).permute(0, 3, 1, 2),
            [tap - 1 for tap in TAPS],
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
    return np.concatenate([np.concatenate([prefix, patches], 1) for patches, prefix in taps], 2)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PGMCORE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


# Twelve blocks of 8-bit rounding move the tokens by about an eighth of their length.
@pytest.mark.parametrize(("quantised", "tolerance"), [(False, 1e-4), (True, 0.2)])
def test_the_graph_gives_timms_tokens(cache, images, timm_tokens, quantised, tolerance):
    graph = OnnxGraph(backbone.dinov2_graph(112, TAPS, quantised), "the backbone")
    (tokens,) = graph.run({"images": images}, 1)
    assert np.linalg.norm(tokens - timm_tokens) < tolerance * np.linalg.norm(timm_tokens)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_runs_the_graph_and_exits_cleanly(dinov2_file, cache):
    program = """
import os, sys
import numpy as np
from pgmcore.models.backbone import dinov2_graph
from pgmcore.models.onnx_graph import OnnxGraph
graph = OnnxGraph(dinov2_graph(56, [1]), "the backbone")
inputs = {"images": np.random.default_rng(0).random((1, 56, 56, 3), np.float32) * 255}
before = graph.run(inputs, 2)[0]
if os.fork() == 0:
    sys.exit(0 if all((graph.run(inputs, threads)[0] == before).all() for threads in (2, 1, 3)) else 1)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_a_damaged_cache_entry_is_made_again(cache):
    assert cached_bytes("entry", lambda: b"first") == b"first"
    assert cached_bytes("entry", lambda: b"second") == b"first"
    (cache / "entry").write_bytes((cache / "entry").read_bytes()[:-1] + b"!")
    assert cached_bytes("entry", lambda: b"third") == b"third"


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    cache.write_text("a file where the folder should be")
    assert cached_bytes("entry", lambda: b"made") == b"made"


def slowly_made_entry(log):
    def make():
        with Path(log).open("a") as file:
            file.write("made\n")
        time.sleep(0.3)
        return b"content"

    return cached_bytes("entry", make)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_workers_that_start_together_convert_once(cache, tmp_path):
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert pool.map(slowly_made_entry, 4 * [tmp_path / "log"]) == 4 * [b"content"]
    assert (tmp_path / "log").read_text() == "made\n"


def test_a_folder_of_other_weights_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(backbone.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"Fetch https://huggingface\.co/timm/vit_small"):
        backbone.weights_file()
    (tmp_path / backbone.WEIGHTS_FILE).write_bytes(b"other")
    with pytest.raises(ValueError, match="is damaged, or is not the file"):
        backbone.weights_file()


def test_a_damaged_download_is_fetched_again(dinov2_file, tmp_path, monkeypatch):
    (tmp_path / "damaged").write_bytes(b"half")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(tmp_path / "damaged"))
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_, force_download: force_download and dinov2_file
    )
    assert backbone.weights_file() == dinov2_file


def test_with_no_network_the_error_says_what_to_fetch(tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    program = "from pgmcore.models.backbone import weights_file; weights_file()"
    error = subprocess.run(
        [sys.executable, "-c", program], env=offline, capture_output=True, text=True
    ).stderr
    assert f"{backbone.DINOV2}/resolve/main/model.safetensors into a folder" in error
    assert backbone.FOLDER_VARIABLE in error


@pytest.mark.skipif(has_cuda(), reason="needs an ONNX Runtime without CUDA")
def test_the_gpu_needs_its_extra():
    with pytest.raises(RuntimeError, match="best-cuda"):
        OnnxGraph(b"", "the backbone", cuda=True)
