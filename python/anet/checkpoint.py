"""Checkpoints: one safetensors file, with the model's config in its header."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise
from torch import Tensor

from anet.config import CUSTOM, Config
from anet.model import ANet
from anet.streams.base import Stream
from pgmcore.files.atomic import StrPath, atomic_write

CHECKPOINT_FILE = "anet.safetensors"
SHIPPED = Path(__file__).with_name("weights")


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
    config, weights = read_checkpoint(folder)
    if (config.stream == CUSTOM) != (stream is not None):
        raise ValueError(
            f"this model's stream is {config.stream!r}; "
            "stream= (--stream MODULE:FUNCTION) is needed for a custom one, and only then"
        )
    model = ANet(
        stream or config.stream,
        size=config.size,
        backbone=config.backbone,
        pretrained=config.external_backbone,
        backbone_folder=backbone_folder,
        classifier_width=config.classifier_width,
    )
    model.load_own_weights(weights)
    model.config = config
    return model.eval()


def checkpoint_file(folder: StrPath | None) -> Path:
    path = SHIPPED if folder is None else Path(folder)
    return path if path.is_file() else path / CHECKPOINT_FILE


def read_checkpoint(folder: StrPath | None) -> tuple[Config, dict[str, Tensor]]:
    path = checkpoint_file(folder)
    weights, header = read_tensors(path)
    if "anet" not in header:
        raise ValueError(f"{path} is not an ANet checkpoint: its header has no config")
    try:
        return Config.from_json(header["anet"]), weights
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    data = serialise({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, header)
    with atomic_write(path) as file:
        file.write(data)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in list(file.keys())}, file.metadata() or {}
    except SafetensorError as error:
        raise ValueError(f"{path} is not a safetensors file: {error}") from error
