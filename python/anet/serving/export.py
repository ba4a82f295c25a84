"""ONNX files of a model, checked against PyTorch."""

import copy
import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
from torch.nn import functional as F

from anet.model.network import ANet, Output
from anet.model.streams.dinov2 import Dinov2
from anet.serving.runtime import INPUT, OnnxModel
from pgmcore.files.atomic import StrPath, atomic_write

# The mean difference from PyTorch that is allowed in the maps and the presence. float32 differs by
# rounding; int8 by a little on photos, and by more on the check's noise, where the model is undecided.
TOLERANCE = {False: 1e-4, True: 0.1}


def export(model: ANet, path: StrPath, *, int8: bool = False) -> float:
    """Write a self-contained ONNX file, and return its mean difference from PyTorch in ONNX Runtime.

    The input "images" is (B, 3, size, size) float32 RGB in 0..1, and the outputs are those of `ANet.forward`.
    With `int8`, the default stream's backbone multiplies in 8 bits. A file that fails the check is
    not written.
    """
    data, difference = checked_graph(model, int8=int8)
    with atomic_write(path) as file:
        file.write(data)
    return difference


def checked_graph(model: ANet, *, int8: bool) -> tuple[bytes, float]:
    """Return the content of the file that `export` writes, and its difference from PyTorch."""
    if int8 and not isinstance(model.stream, Dinov2):
        raise ValueError(f"int8 is for the dinov2 stream, but this model's is {model.config.stream}")
    model = copy.deepcopy(model).cpu().eval()
    noise = torch.rand(2, 3, 24, 24, generator=torch.Generator().manual_seed(0))
    images = F.interpolate(noise, model.config.size, mode="bilinear")
    graph = traced(model, {INPUT: images}, Output._fields)
    if int8:
        with _quiet():
            graph = _quantised(graph)
    for node in graph.graph.node:
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    onnx.helper.set_model_props(graph, {"anet": model.config.to_json()})
    data = graph.SerializeToString()

    with torch.no_grad():
        expected = model(images[:1])
    found = Output(*map(torch.from_numpy, OnnxModel(data).outputs(Output._fields, images[:1].numpy())))
    difference = max(
        float((ours - theirs).abs().mean())
        for ours, theirs in (
            (found.map, expected.map),
            (found.presence, expected.presence),
            (found.seg_logits.sigmoid(), expected.seg_logits.sigmoid()),
        )
    )
    if not difference <= TOLERANCE[int8]:
        raise ValueError(f"ONNX Runtime differs from PyTorch by {difference:.2g}, over {TOLERANCE[int8]}")
    return data, difference


def traced(
    module: torch.nn.Module, inputs: dict[str, torch.Tensor], outputs: Sequence[str], *, optimise: bool = True
) -> onnx.ModelProto:
    """Return the module's graph, for any batch size."""
    with _quiet():
        program = torch.onnx.export(
            module,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=tuple({0: torch.export.Dim.DYNAMIC} for _ in inputs),
            dynamo=True,
            optimize=optimise,
            verbose=False,
        )
    assert program is not None  # Only the older exporter returns nothing.
    graph: onnx.ModelProto = program.model_proto
    return graph


def _quantised(graph: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.quantization import quantize_dynamic

    in_backbone = [
        node.name for node in graph.graph.node if any(".vit.blocks." in p.value for p in node.metadata_props)
    ]
    del graph.graph.value_info[:]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        # Without VNNI, x86 sums pairs of products in 16 bits, which full-range weights would overflow.
        quantize_dynamic(
            graph, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=in_backbone
        )
        return onnx.load(path)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser advise on their own internals; the check says what matters."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
