"""The `pgmcore` command, and the dispatcher that it shares with `anet`."""

import argparse
import gc
import importlib
import logging
import sys
from collections.abc import Mapping, Sequence

from pgmcore import __version__

# Command name -> (module, one line of help).
COMMANDS = {
    "cut": ("cut", "cut the object out of a photo, or of each in a folder"),
    "masks": ("masks", "turn the boxes of an annotation file into masks"),
    "annotate": ("annotate", "cut objects out by hand, in a local page"),
    "eval": ("evaluate", "measure error and IoU over a labelled folder"),
}


def dispatch(
    prog: str, package: str, commands: Mapping[str, tuple[str, str]], argv: Sequence[str] | None
) -> int:
    """Run one command, importing only its module, and report bad input in one line.

    With `argv` None it runs as the program itself, and may tune the interpreter.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog=prog)
    parser.add_argument("--version", action="version", version=f"{prog} {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, (module_name, summary) in commands.items():
            subparser = subparsers.add_parser(name, help=summary, description=summary)
            if words[:1] == [name]:
                module = importlib.import_module(f"{package}.{module_name}")
                module.add_arguments(subparser)
        args = parser.parse_args(words)
        logging.basicConfig(format="%(message)s")
        logging.getLogger("pgmcore").setLevel(logging.INFO)
        if argv is None:
            gc.freeze()  # searching the imported modules for garbage takes 10 ms, at exit too
        return int(module.run(args))
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"{prog}: error: {' '.join(str(error).split()) or type(error).__name__}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        if argv is None:
            # Python then ends by the signal, without a traceback. Only that also stops a shell's loop.
            sys.excepthook = lambda *_: None
        raise


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("pgmcore", __name__, COMMANDS, argv)
