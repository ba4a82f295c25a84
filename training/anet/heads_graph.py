"""Write python/anet/weights/heads.onnx. Run it whenever the default stream or the classifier changes."""

from pathlib import Path

import torch
from torch import Tensor

import anet
from anet.model.streams.dinov2 import TAPS, Dinov2
from anet.serving.export import traced
from anet.serving.heads import TEMPLATE
from anet.serving.runtime import INPUT, LOGITS, TOKENS


class Heads(torch.nn.Module):
    """A model without its backbone. Its weights keep the names that they have in a checkpoint."""

    def __init__(self, stream: Dinov2, classifier: torch.nn.Module) -> None:
        super().__init__()
        del stream.encoder
        self.stream = stream
        self.classifier = classifier

    def forward(self, images: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        output = self.stream.decode(images, tokens)
        return output.logits, self.classifier(output.features)


if __name__ == "__main__":
    model = anet.ANet(pretrained=False)
    stream = model.stream
    assert isinstance(stream, Dinov2)
    heads = Heads(stream, model.classifier).eval()
    images = torch.zeros(2, 3, stream.size, stream.size)
    tokens = torch.zeros(2, 1 + stream.side**2, TAPS * stream.token_width)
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
    (Path(__file__).parents[2] / "python/anet/weights" / TEMPLATE.name).write_bytes(graph.SerializeToString())
