"""Turns trained modules into the tables that the core's interpreter runs, and back."""

import operator
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch.nn.utils import fuse_conv_bn_weights

from pgmcore.models.weights import FORMAT_VERSION, core_networks

from .layers import ACTIVATIONS, Centre, Conv, Dense, Double, Likeness, Mean, Mix
from .sets import Array

OPERATIONS = ["input", "dense", "depthwise", "add", "multiply", "mean", "double_size", "mix", "centre"]
PLAIN = {
    operator.add: "add",
    torch.mul: "multiply",
    Mean: "mean",
    Double: "double_size",
    Mix: "mix",
    Centre: "centre",
}
# Networks with more weights than this are stored in 8 bits.
LARGE = 100_000


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, Conv | Dense) or type(module) in PLAIN


def _filter(layer: Conv | Dense) -> tuple[str, list[int], Array, Array]:
    """Return the operation, its columns of the table, a row of weights for each output, and the biases."""
    activation = list(ACTIVATIONS).index(layer.activation_name)
    weight: Any
    bias: Any
    if isinstance(layer, Dense):
        weight, bias = layer.linear.weight, layer.linear.bias
        operation, inputs, size, stride = "dense", layer.linear.in_features, 1, 1
    else:
        conv, norm = layer.conv, layer.norm
        weight, bias = conv.weight, conv.bias
        if isinstance(norm, nn.BatchNorm2d):
            statistics: Any = (norm.running_mean, norm.running_var, norm.eps)
            weight, bias = fuse_conv_bn_weights(weight, bias, *statistics, norm.weight, norm.bias)  # type: ignore[call-arg]
        weight = weight.permute(0, 2, 3, 1).flatten(1)
        operation = "depthwise" if conv.groups > 1 else "dense"
        inputs, size, stride = conv.in_channels, conv.kernel_size[0], conv.stride[0]
    spare = -len(bias) % 8
    weight, bias = (
        np.pad(weight.detach().numpy(), ((0, spare), (0, 0))),
        np.pad(bias.detach().numpy(), (0, spare)),
    )
    return operation, [inputs, len(bias), size, stride, activation], weight, bias


def in_eight_bits(weights: Array, lengths: Array) -> tuple[Array, Array]:
    """Return the rounded weights, and a scale for each of the rows that they are laid out in."""
    largest = np.maximum.reduceat(np.abs(weights), lengths.cumsum() - lengths)
    scales = (largest.clip(1e-12) / 127).astype(np.float32)
    return (weights / scales.repeat(lengths)).round().astype(np.int8), scales


def _network(module: nn.Module) -> dict[str, Array]:
    steps: list[list[int]] = []
    rows: list[Array] = []
    biases = []
    index: dict[Any, int] = {}
    for node in _Tracer().trace(module).nodes:
        if node.op == "output" or not node.users:
            continue
        layer = module.get_submodule(node.target) if node.op == "call_module" else None
        sources, columns = [index[argument] for argument in node.args] or [0], [0] * 5
        if isinstance(layer, Conv | Dense):
            operation, columns, weight, bias = _filter(layer)
            rows.extend(weight)
            biases.append(bias)
        else:
            operation = "input" if node.op == "placeholder" else PLAIN[type(layer) if layer else node.target]
        index[node] = len(steps)
        steps.append([OPERATIONS.index(operation), sources[0], sources[-1], *columns])
    lengths = np.array([len(row) for row in rows], np.int32)
    weights, scales = np.concatenate(rows), np.ones(len(rows), np.float32)
    if len(weights) > LARGE:
        weights, scales = in_eight_bits(weights, lengths)
    else:
        weights = weights.astype(np.float16)
    table = np.array(steps, np.int32)
    return {
        "steps": table,
        "weights": weights,
        "scales": scales,
        "lengths": lengths,
        "biases": np.concatenate(biases),
    }


def export(networks: dict[str, nn.Module]) -> dict[str, Array]:
    """Return the arrays of a weights file."""
    arrays = {
        f"{name}.{part}": array
        for name, module in networks.items()
        for part, array in _network(module).items()
    }
    return {"format_version": np.array(FORMAT_VERSION), **arrays}


@torch.no_grad()
def restore(module: nn.Module, arrays: Mapping[str, Array], name: str, inputs: list[Tensor]) -> None:
    """Make a convolutional network compute what the file's network of that name does, to train it further.

    Input channels and blocks that the stored network lacks start at zero. `inputs` are a typical batch, from
    which the batch normalisations, which the file holds folded in, get their statistics back.
    """
    steps, weights, biases, _ = core_networks(arrays)[name]
    stored_inputs = steps[np.isin(steps[:, 0], [OPERATIONS.index("dense"), OPERATIONS.index("depthwise")]), 3]
    called = [
        module.get_submodule(node.target)
        for node in _Tracer().trace(module).nodes
        if node.op == "call_module"
    ]
    layers = [each for each in called if isinstance(each, Conv)]
    if OPERATIONS.index("centre") not in steps[:, 0]:
        new = [part for block in module.modules() if isinstance(block, Likeness) for part in block.children()]
        layers = [layer for layer in layers if layer not in new]
    hooks = []
    for layer, depth in zip(layers, stored_inputs, strict=True):
        outputs, wanted, size, _ = layer.conv.weight.shape
        depth = min(depth, wanted)
        kernel, weights = np.split(weights, [outputs * size * size * depth])
        bias, biases = np.split(biases, [outputs])
        layer.conv.weight.zero_()[:, :depth] = (
            torch.from_numpy(kernel).view(outputs, size, size, -1).permute(0, 3, 1, 2)
        )
        if layer.conv.bias is not None:
            layer.conv.bias.copy_(torch.from_numpy(bias))
            continue
        # Rows of one length, so that one learning rate suits them all.
        lengths = layer.conv.weight.flatten(1).norm(dim=1).clamp(min=1e-6)
        layer.conv.weight /= lengths.view(-1, 1, 1, 1)
        hooks.append(layer.norm.register_forward_pre_hook(partial(_unfold, lengths, torch.from_numpy(bias))))
    module.eval()(*inputs)
    for hook in hooks:
        hook.remove()


def _unfold(gain: Tensor, bias: Tensor, norm: Any, inputs: tuple[Tensor]) -> None:
    """Set a batch normalisation so that it returns `gain * x + bias` for inputs like these."""
    variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
    norm.running_mean.copy_(mean)
    norm.running_var.copy_(variance)
    norm.weight.copy_(gain * (variance + norm.eps).sqrt())
    norm.bias.copy_(gain * mean + bias)
