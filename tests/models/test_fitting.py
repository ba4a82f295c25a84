"""The optimisation loop that all trained stages share."""

import sys

import pytest
import torch
from torch import distributed, nn
from training.cutout.fitting import fit, muon


def linear_layer():
    torch.manual_seed(0)
    return nn.Linear(16, 24)


def test_muon_in_float32_takes_pytorchs_own_step():
    ours, theirs, start = linear_layer(), linear_layer(), linear_layer().weight.detach()
    ours.weight.grad = torch.randn(24, 16)
    theirs.weight.grad = ours.weight.grad.clone()
    muon(ours, 0.1, 0.03)[0].step()
    torch.optim.Muon([theirs.weight], 0.1, 0.03, adjust_lr_fn="match_rms_adamw").step()
    assert 0 < (ours.weight - theirs.weight).norm() < 0.05 * (theirs.weight - start).norm()


def take_one_step(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    layer = linear_layer()
    optimiser = torch.optim.SGD(layer.parameters(), 100)  # The first step is warmed up to a hundredth.
    fit(layer, [optimiser], lambda *_: layer.bias[rank], str, 1, folder / f"checkpoint{rank}.pt")
    torch.save(layer.bias, folder / f"bias{rank}.pt")
    distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface as Linux does")
def test_processes_step_along_their_mean_gradient(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(take_one_step, (tmp_path,), nprocs=2)
    expected = linear_layer().bias - 0.5 * (torch.arange(24) < 2)
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"bias{rank}.pt"), expected)
