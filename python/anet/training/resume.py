"""The state of an unfinished training run."""

import json
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor

from anet.model.checkpoint import write_tensors
from anet.model.network import ANet
from anet.model.storage import read_tensors

STATE_FILE = "resume.safetensors"
VERSION = 1


class RunState:
    """Where a run stands. `plan` describes the run, so that only the same one can continue from here."""

    def __init__(self, folder: Path, plan: dict[str, str], model: ANet) -> None:
        self.path, self.plan, self.model = folder / STATE_FILE, plan, model
        self.stage = self.step = 0
        self._moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        if self.path.exists():
            self._read()

    def write(self, stage: int, step: int, optimiser: torch.optim.Optimizer | None = None) -> None:
        tensors = {f"model/{name}": weights for name, weights in self.model.own_weights().items()}
        for index, moments in (optimiser.state_dict()["state"] if optimiser else {}).items():
            tensors |= {f"{index}/{name}": value for name, value in moments.items()}
        header = {"version": VERSION, "plan": self.plan, "stage": stage, "step": step}
        write_tensors(self.path, tensors, {"resume": json.dumps(header)})

    def restore(self, optimiser: torch.optim.Optimizer) -> None:
        optimiser.load_state_dict(optimiser.state_dict() | {"state": self._moments})

    def _read(self) -> None:
        tensors, text = read_tensors(self.path)
        header = json.loads(text.get("resume", "{}"))
        if header.get("version") != VERSION:
            raise ValueError(f"{self.path} is not a training state of version {VERSION}")
        if changed := [part for part, value in self.plan.items() if header["plan"].get(part) != value]:
            raise ValueError(
                f"{self.path.parent} holds an unfinished run with different {' and '.join(changed)}; "
                f"repeat its command, choose another folder, or delete {STATE_FILE}"
            )
        self.stage, self.step = header["stage"], header["step"]
        weights: dict[str, Tensor] = {}
        for key, tensor in tensors.items():
            owner, name = key.split("/", 1)
            (weights if owner == "model" else self._moments[int(owner)])[name] = tensor
        self.model.load_own_weights(weights)
