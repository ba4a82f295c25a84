import multiprocessing
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import skimage.data

from pgmcore import Session, infer, infer_batch
from pgmcore.models import best, load
from pgmcore.models.model import Hardware, hardware

pytestmark = pytest.mark.usefixtures("dinov2_file")
COFFEE, BOX = skimage.data.coffee(), (70, 10, 488, 395)


def probability(threads):
    return infer(COFFEE, BOX, points=[(355, 280)], labels=[0], model="best", threads=threads).probability


def test_the_result_does_not_depend_on_threads_or_on_the_rest_of_a_batch():
    np.testing.assert_array_equal(probability(1), probability(3))
    batch = infer_batch([COFFEE, COFFEE // 2], [BOX, BOX], model="best")
    np.testing.assert_array_equal(batch[0].probability, infer(COFFEE, BOX, model="best").probability)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_gets_the_same_result():
    expected = probability(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(probability, (2,)).get(120), expected)


def test_a_click_in_the_same_frame_does_not_run_the_backbone_again(monkeypatch):
    session = Session(COFFEE, model="best")
    session.set_box(BOX)
    assert session.result.mask[280, 355]
    monkeypatch.delattr(best.BestPredictor, "encode")
    session.add_stroke((355, 280), foreground=False)
    assert not session.result.mask[280, 355]


def test_a_result_pickles_without_its_model():
    result = infer(COFFEE[::8, ::8], model="best")
    copy = pickle.loads(stored := pickle.dumps(result))
    assert len(stored) < 100_000
    np.testing.assert_array_equal(copy.cutout(), result.cutout())


def test_the_gpus_batches_and_float_backbone_give_nearly_the_cpus_maps(monkeypatch):
    """The GPU's graphs are run here by the CPU's provider."""
    predictor = best.BestPredictor(load("best").weights)
    colours = np.float32([COFFEE[50:306, 150:406], skimage.data.astronaut()[::2, ::2]])
    planes = np.zeros((2, best.GRID, best.GRID, 4), np.float32)
    planes[:, 20:-20, 20:-20, 0] = 1
    monkeypatch.setattr("pgmcore.models.onnx_graph._CUDA", "CPUExecutionProvider")
    monkeypatch.setattr("onnxruntime.preload_dlls", lambda: None)
    masks = []
    for cuda in (True, False):
        hardware.set(Hardware(1, cuda))
        masks.append(predictor.predict(predictor.encode(colours), planes)[..., 0] > 0)
    assert masks[0].any() and (masks[0] == masks[1]).mean() > 0.97


def test_the_gpu_gives_nearly_the_cpus_mask(gpu):
    from pgmcore.models.onnx_graph import has_cuda

    if not has_cuda():
        pytest.skip("needs the best-cuda extra")
    masks = [
        infer_batch([COFFEE] * 3, [BOX] * 3, model="best", device=each)[2].mask for each in ("cuda", "cpu")
    ]
    assert (masks[0] == masks[1]).mean() > 0.99


def run_without(module, program):
    blocked = f"import sys; sys.modules[{module!r}] = None; import pgmcore, numpy; {program}"
    return subprocess.run([sys.executable, "-c", blocked], capture_output=True, text=True, timeout=300)


def test_it_is_converted_and_run_without_torch(tmp_path, monkeypatch):
    monkeypatch.setenv("PGMCORE_CACHE", str(tmp_path))
    run_without("torch", "pgmcore.infer(numpy.eye(40), model='best')").check_returncode()
    assert any(path.stat().st_size > 20e6 for path in tmp_path.iterdir())


def test_without_its_extra_the_error_names_it_and_the_default_works():
    ran = run_without(
        "onnxruntime", "pgmcore.infer(numpy.eye(40)); pgmcore.infer(numpy.eye(40), model='best')"
    )
    assert 'pip install ".[best]"' in ran.stderr
