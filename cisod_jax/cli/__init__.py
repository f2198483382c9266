"""The command line: the only place that reads flags or the environment. Commands import their work when they run."""

import argparse
import atexit
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from PIL import Image

from cisod_jax.cli import check, compress, evaluate, export, predict, train
from cisod_jax.errors import InputError

_DISK_FAULTS = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)]
_COMMANDS = {
    "train": train,
    "predict": predict,
    "evaluate": evaluate,
    "compress": compress,
    "check": check,
    "export": export,
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="cisod", description="Salient object detection. The default command is train."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in _COMMANDS.items():
        command.add_arguments(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__, allow_abbrev=False)
        )

    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if arguments[0].startswith("-") and arguments[0] not in ("-h", "--help"):
        arguments.insert(0, "train")
    if arguments[0] == "train":
        arguments = train.gather_overrides(arguments)
    options = parser.parse_args(arguments)
    _set_up_process()
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # Like Ctrl-C, it then leaves no litter.
    try:
        _COMMANDS[options.command].run(options)
    except (InputError, OSError) as error:
        parser.exit(1, f"error: {error}\n")
    except KeyboardInterrupt as interrupt:
        parser.exit(130, f"stopped: {interrupt}\n" if interrupt.args else "stopped\n")
    except Exception as error:  # orbax and TFDS report a full disk as other errors.
        if fault := next((text for text in _DISK_FAULTS if text in str(error)), None):
            parser.exit(1, f"error: cannot write the results or the cache: {fault}. What was finished is kept.\n")
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)


def _set_up_process() -> None:
    Image.MAX_IMAGE_PIXELS = None  # `images` has its own limit, which lets the largest phone photos in.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # File names need not be UTF-8.
    # After one of orbax's writes has failed, the others report to an event loop that is gone.
    sys.unraisablehook = lambda x: None if str(x.exc_value) == "Event loop is closed" else sys.__unraisablehook__(x)
    # Searching JAX's modules for cycles, as they load and again at exit, would take a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
