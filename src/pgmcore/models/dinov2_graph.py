"""DINOv2-small as an ONNX graph, built straight from timm's weights so that no PyTorch is needed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]

PATCH, WIDTH, HEADS = 14, 384, 6
_MEAN = np.array([123.675, 116.28, 103.53], np.float32)
_DEVIATION = np.array([58.395, 57.12, 57.375], np.float32)
# Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights would overflow.
_LARGEST_WEIGHT = 63


def _cubic_resampling(source: int, target: int) -> Floats:
    """The (target, source) matrix of the antialiased bicubic filter with which timm resizes positions."""
    scale = source / target
    x = np.abs(np.arange(source) + 0.5 - (np.arange(target)[:, None] + 0.5) * scale) / max(scale, 1)
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (x < 2) * (((5 - x) * x - 8) * x + 4) / 2)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


class _Builder:
    def __init__(self, weights: Mapping[str, Floats], quantised: bool) -> None:
        self.weights = weights
        self.quantised = quantised
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Append a node whose inputs are earlier values or constants, and return the name of its value."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def linear(self, x: str, matrix: Floats, bias: Floats) -> str:
        """`matrix` is (outputs, inputs)."""
        if not self.quantised:
            return self.node("Add", self.node("MatMul", x, matrix.T), bias)
        steps = np.maximum(np.abs(matrix).max(1), 1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(matrix.T / steps).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", x, rounded, steps, "", bias, domain="com.microsoft")

    def pair(self, layer: str) -> tuple[Floats, Floats]:
        return self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]

    def normalised(self, x: str, layer: str) -> str:
        return self.node("LayerNormalization", x, *self.pair(layer), epsilon=1e-6)

    def after_norm(self, x: str, norm: str, layer: str) -> str:
        """A layer norm and the linear layer that reads it."""
        gain, shift = self.pair(norm)
        matrix, bias = self.pair(layer)
        # A few channels have a large gain. Moving half of it into the weights spares the others' 8 bits.
        moved = np.sqrt(np.abs(gain).clip(1e-3))
        x = self.node("LayerNormalization", x, gain / moved, epsilon=1e-6)
        return self.linear(x, matrix * moved, bias + matrix @ shift)

    def residual(self, x: str, branch: str, layer: str, layer_scale: str) -> str:
        matrix, bias = self.pair(layer)
        gain = self.weights[f"{layer_scale}.gamma"]
        return self.node("Add", x, self.linear(branch, matrix * gain[:, None], bias * gain))

    def embedded(self, images: str, side: int) -> str:
        """The class token, then a token for each patch."""
        kernel, bias = self.pair("patch_embed.proj")
        kernel = kernel.transpose(0, 2, 3, 1) / _DEVIATION
        bias = bias - (kernel * _MEAN).sum((1, 2, 3))
        images = self.node("Resize", images, "", "", np.array(2 * [side * PATCH]), axes=[1, 2], mode="linear")
        x = self.node("Reshape", images, np.array([0, side, PATCH, side, PATCH * 3]))
        x = self.node("Transpose", x, perm=[0, 1, 3, 2, 4])
        x = self.node("Reshape", x, np.array([0, side * side, -1]))
        x = self.node("MatMul", x, kernel.reshape(WIDTH, -1).T)
        positions = self.weights["pos_embed"][0]
        trained_side = round((len(positions) - 1) ** 0.5)
        resize = _cubic_resampling(trained_side, side)
        grid = resize @ (resize @ positions[1:].reshape(trained_side, -1)).reshape(side, -1, WIDTH)
        offsets = np.vstack([positions[0] + self.weights["cls_token"][0], grid.reshape(-1, WIDTH) + bias])
        return self.node("Add", self.node("Pad", x, np.array([0, 1, 0, 0, 0, 0])), offsets)

    def block(self, x: str, name: str) -> str:
        packed = self.after_norm(x, f"{name}.norm1", f"{name}.attn.qkv")
        query, key, value = (
            self.node("Slice", packed, np.array([start]), np.array([start + WIDTH]), np.array([2]))
            for start in range(0, 3 * WIDTH, WIDTH)
        )
        attended = self.node("MultiHeadAttention", query, key, value, num_heads=HEADS, domain="com.microsoft")
        x = self.residual(x, attended, f"{name}.attn.proj", f"{name}.ls1")
        hidden = self.node("Gelu", self.after_norm(x, f"{name}.norm2", f"{name}.mlp.fc1"))
        return self.residual(x, hidden, f"{name}.mlp.fc2", f"{name}.ls2")


def build_graph(weights: Mapping[str, Floats], size: int, taps: Sequence[int], quantised: bool) -> bytes:
    """Return a graph from "images" to "tokens". It ends at the last tap.

    The images are (B, H, W, 3) RGB in 0..255, and are resized bilinearly to `size`.
    The tokens are (B, 1 + patches, taps * 384): the class
    token first, with the normalised outputs of the blocks that `taps` counts from 1 side by side.
    """
    builder = _Builder(weights, quantised)
    side = size // PATCH
    x = builder.embedded("images", side)
    tapped = []
    for index in range(max(taps)):
        x = builder.block(x, f"blocks.{index}")
        if index + 1 in taps:
            tapped.append(builder.normalised(x, "norm"))
    builder.nodes.append(helper.make_node("Concat", tapped, ["tokens"], axis=2))
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, ["batch", "height", "width", 3])
    shape: list[str | int] = ["batch", 1 + side * side, len(taps) * WIDTH]
    tokens = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, shape)
    graph = helper.make_graph(builder.nodes, "dinov2", [images], [tokens], builder.constants)
    operators = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString())
