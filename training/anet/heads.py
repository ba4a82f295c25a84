"""The default model's heads. `python -m training.anet.heads` rewrites their ONNX templates after a change."""

import torch
from torch import Tensor, nn

import anet
from anet.model.streams.dinov2 import TAPS, Dinov2
from anet.serving.export import traced
from anet.serving.heads import template
from anet.serving.runtime import INPUT, LOGITS, TOKENS


class Heads(nn.Module):
    """Takes a model's backbone away. The weights keep the names that they have in a checkpoint."""

    def __init__(self, model: anet.ANet) -> None:
        super().__init__()
        assert isinstance(model.stream, Dinov2)
        self.stream: Dinov2 = model.stream
        self.classifier = model.classifier
        del self.stream.encoder

    def forward(self, images: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        output = self.stream.decode(images, tokens)
        return output.logits, self.classifier(output.features)


def write_template(outcomes: int) -> None:
    heads = Heads(anet.ANet(pretrained=False, outcomes=outcomes)).eval()
    stream = heads.stream
    images = torch.zeros(2, 3, stream.size, stream.size)
    tokens = torch.zeros(2, 1 + (stream.size // stream.patch) ** 2, TAPS * stream.token_width)
    # The optimiser would fold weights into new constants.
    graph = traced(heads, {INPUT: images, TOKENS: tokens}, LOGITS, optimise=False)
    del graph.graph.value_info[:]
    for part in (graph.graph, *graph.graph.node, *graph.graph.input, *graph.graph.output):
        del part.metadata_props[:]
    for tensor in graph.graph.initializer:
        del tensor.metadata_props[:]
        if tensor.name in heads.state_dict():
            tensor.ClearField("raw_data")
            tensor.doc_string = "blank"
    template(outcomes).write_bytes(graph.SerializeToString())


if __name__ == "__main__":
    write_template(2)
    write_template(3)
