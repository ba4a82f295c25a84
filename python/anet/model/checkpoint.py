"""Checkpoints: one safetensors file, with the model's config in its header."""

from pathlib import Path
from typing import Any

from safetensors.torch import save as serialise
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from anet.model.config import CUSTOM
from anet.model.network import ANet
from anet.model.storage import (
    CHECKPOINT_FILE,
    DIGEST,
    checkpoint_file,
    content_digest,
    read_config,
    read_tensors,
)
from anet.model.streams.base import Stream
from pgmcore.files.atomic import StrPath, atomic_write


def save(model: ANet, folder: StrPath) -> None:
    """Write the model to `folder`, for `load`."""
    write_tensors(Path(folder, CHECKPOINT_FILE), model.own_weights(), {"anet": model.config.to_json()})


def load(
    folder: StrPath | None = None, *, backbone_folder: StrPath | None = None, stream: Stream | None = None
) -> ANet:
    """Return a trained model, on the CPU and in evaluation mode.

    Parameters
    ----------
    folder
        What `anet train` or `save` wrote. By default, the shipped model.
    backbone_folder
        A folder that holds a frozen backbone's `model.safetensors`, in place of the Hugging Face hub.
    stream
        For a model trained with a stream of your own: a new instance, which receives the weights.
    """
    config = read_config(folder)
    if (config.stream == CUSTOM) != (stream is not None):
        raise ValueError(
            f"this model's stream is {config.stream!r}; "
            "stream= (--stream MODULE:FUNCTION) is needed for a custom one, and only then"
        )
    weights = read_tensors(checkpoint_file(folder))[0]
    with _NoRandomWeights():
        model = ANet(
            stream or config.stream,
            size=config.size,
            backbone=config.backbone,
            pretrained=config.external_backbone,
            backbone_folder=backbone_folder,
            classifier_width=config.classifier_width,
            outcomes=config.outcomes,
        )
    model.load_own_weights(weights)
    model.config = config
    return model.eval()


class _NoRandomWeights(TorchFunctionMode):
    """Drawing weights that are about to be replaced is most of the time that building a model takes."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.uniform_, Tensor.normal_, Tensor.erfinv_):
            return args[0].zero_()
        if func in (nn.init.kaiming_uniform_, nn.init.uniform_, nn.init.normal_):
            return kwargs["tensor"].detach().zero_()
        return func(*args, **(kwargs or {}))


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, str]) -> None:
    # Copies, since safetensors refuses tensors that share memory, as tied weights do.
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    data = serialise(copies, header | {DIGEST: content_digest(serialise(copies), header)})
    with atomic_write(path) as file:
        file.write(data)
