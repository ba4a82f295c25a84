"""The predictor of `best`: a frozen DINOv2-small and a trained head, in ONNX Runtime."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore.models.backbone import dinov2_graph
from pgmcore.models.model import hardware
from pgmcore.models.onnx_graph import OnnxGraph

Floats = NDArray[np.float32]

GRID = 256
BACKBONE_SIZE = 224
TAPS = (4, 8, 12)
ENCODING = ("patches", "directions", "pixels32", "pixels64", "pixels128")
_GPU_BATCH = 32


def backbone(cuda: bool) -> OnnxGraph:
    """ONNX Runtime has its 8-bit products on the CPU only."""
    return OnnxGraph(dinov2_graph(BACKBONE_SIZE, TAPS, quantised=not cuda), "the backbone", cuda)


def _batches(count: int) -> Iterator[slice]:
    """The CPU takes one item at a time: its 8-bit scales are per batch, and would tie items together."""
    size = _GPU_BATCH if hardware.get().cuda else 1
    return (slice(first, first + size) for first in range(0, count, size))


class BestPredictor:
    """The weights' "encoder.onnx" reads the tokens and the pixels, and "decoder.onnx" adds the prompt."""

    reads_marks = True

    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self._head = {part: weights[f"{part}.onnx"].tobytes() for part in ("encoder", "decoder")}
        self._graphs: dict[bool, dict[str, OnnxGraph]] = {}

    def prepare(self, cuda: bool) -> dict[str, OnnxGraph]:
        """Fetch and convert the backbone, if that is still to do."""
        if cuda not in self._graphs:
            head = {part: OnnxGraph(graph, f"the {part}", cuda) for part, graph in self._head.items()}
            self._graphs.setdefault(cuda, {"backbone": backbone(cuda), **head})
        return self._graphs[cuda]

    def encode(self, colours: Floats) -> list[tuple[Floats, ...]]:
        encodings: list[tuple[Floats, ...]] = []
        for batch in _batches(len(colours)):
            (tokens,) = self._run("backbone", {"images": colours[batch]})
            outputs = self._run("encoder", {"colours": colours[batch], "tokens": tokens})
            encodings += zip(*outputs, strict=True)
        return encodings

    def predict(self, encodings: list[tuple[Floats, ...]], planes: Floats) -> Floats:
        maps = []
        for batch in _batches(len(planes)):
            inputs = dict(zip(ENCODING, map(np.stack, zip(*encodings[batch], strict=True)), strict=True))
            maps += self._run("decoder", {**inputs, "prompt": planes[batch]})
        return maps[0] if len(maps) == 1 else np.concatenate(maps)

    def _run(self, part: str, inputs: dict[str, Floats]) -> list[Floats]:
        threads, cuda = hardware.get()
        return self.prepare(cuda)[part].run(inputs, threads)
