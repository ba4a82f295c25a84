"""The `anet` command."""

from collections.abc import Sequence

from pgmcore.cli import dispatch

COMMANDS = {
    "predict": ("predict", "find camouflaged objects in a photo or a tree of photos"),
    "train": ("train", "train on folders of photos, masks and empty scenes"),
    "eval": ("evaluate", "score a model, or a folder of maps, against masks"),
    "export": ("export", "write a model as ONNX, checked against PyTorch"),
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("anet", __name__, COMMANDS, argv)
