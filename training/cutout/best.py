"""The predictor of `best` in training, and its export for ONNX Runtime."""

import logging
import warnings

import numpy as np
import onnx
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from pgmcore.models import best
from pgmcore.models.onnx_graph import has_cuda

from .episodes import Episode, View
from .fitting import muon
from .head import TOKEN_WIDTH, TOKENS_A_SIDE, Decoder, Encoding, Head
from .layers import Prediction
from .regions import random_regions
from .sets import Array


class _ExportedDecoder(nn.Module):
    """Gives one map, as the core takes it. The expected IoU is its last channel, for the score to read."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, *inputs: Tensor) -> Tensor:
        logits, embedding, _, iou_logit = self.decoder(Encoding(*inputs[:-1]), inputs[-1])
        rest = torch.cat([embedding, (iou_logit[..., None, None] / 2).expand_as(embedding[:, :1])], 1)
        return torch.cat([logits, F.interpolate(rest, scale_factor=2)], 1).permute(0, 2, 3, 1)


def _graph(module: nn.Module, inputs: dict[str, Tensor], outputs: tuple[str, ...]) -> Array:
    """Return the bytes of an ONNX graph for any batch size, with its large weights in half precision."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    shapes = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    for tensor in inputs.values():
        shapes[tensor] = {0: torch.export.Dim.DYNAMIC}
    arguments = tuple(inputs.values())
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            arguments,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=20,
            dynamic_shapes=shapes.dynamic_shapes(module, arguments),  # type: ignore[no-untyped-call]
            optimize=False,  # which keeps each weight under its name, for `BestTrainee.start`
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = 9  # which older releases of ONNX Runtime read too
    graph = model.graph
    for entry in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del entry.metadata_props[:]  # Stack traces, with the paths of the machine that trained.
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > 4096:
            name = tensor.name
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    return np.frombuffer(model.SerializeToString(), np.uint8)


class BestTrainee:
    grid = best.GRID
    fresh_views = 4
    gains_from_bfloat16 = True
    steps = 12_500
    rate = 3e-3

    def __init__(self) -> None:
        self.network = Head()
        self.backbone = best.backbone(torch.cuda.is_available() and has_cuda())

    def start(self, weights: dict[str, Array] | None, examples: list[Episode]) -> None:
        if weights is None:
            return
        stored = {}
        for part, prefix in (("encoder", "encoder."), ("decoder", "")):
            for tensor in onnx.load_from_string(weights[f"{part}.onnx"].tobytes()).graph.initializer:
                stored[prefix + tensor.name.removesuffix(".half")] = onnx.numpy_helper.to_array(tensor)
        self.network.load_state_dict({name: torch.tensor(stored[name]) for name in self.network.state_dict()})

    def optimisers(self, rate: float) -> list[Optimizer]:
        return muon(self.network, rate, 0.05)

    def encode(self, colours: Array) -> Tensor:
        (tokens,) = self.backbone.run({"images": colours[None]}, torch.get_num_threads())
        return torch.from_numpy(tokens[0]).bfloat16()

    def regions(self, view: View, rng: Generator) -> list[Array]:
        last_block = view.encoding[1:, -TOKEN_WIDTH // 3 :].unflatten(0, (TOKENS_A_SIDE, TOKENS_A_SIDE))
        return random_regions(view, last_block.float().numpy(), rng)

    def inputs(self, episode: Episode) -> tuple[Array, Tensor, Array]:
        return episode.view.colours, episode.view.encoding, episode.planes()

    def predict(self, *inputs: Tensor) -> Prediction:
        colours, tokens, planes = inputs
        precision = tokens.dtype if torch.is_autocast_enabled(tokens.device.type) else torch.float32
        return self.network(colours.float(), tokens.to(precision), planes)  # type: ignore[no-any-return]

    def export(self) -> dict[str, Array]:
        inputs = {
            "colours": torch.zeros(2, self.grid, self.grid, 3),
            "tokens": torch.zeros(2, 1 + TOKENS_A_SIDE**2, TOKEN_WIDTH),
        }
        with torch.no_grad():
            encoded = [part.contiguous() for part in self.network.encoder(*inputs.values())]
        prompted = dict(
            zip(best.ENCODING, encoded, strict=True), prompt=torch.zeros(2, self.grid, self.grid, 4)
        )
        return {
            "encoder.onnx": _graph(self.network.encoder, inputs, best.ENCODING),
            "decoder.onnx": _graph(_ExportedDecoder(self.network.decoder), prompted, ("map",)),
        }
