"""The `tenon` command, which also takes the files that only PyTorch or Keras can read."""

import contextlib
import os
import signal
import sys
import tempfile
from pathlib import Path

from . import _errors, _models, _native


def main() -> int:
    # Python's own handler would wait for the native call to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = list(sys.argv)
    # No flag takes such a file, so it can only be the model.
    at = next((at for at, argument in enumerate(arguments) if at and _is_framework_file(argument)), None)
    if at is None:
        return _native.main(arguments)
    # With another back end, Keras exports StableHLO.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    others = arguments[1:at] + arguments[at + 1 :]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _models.refuse_overwriting(arguments[at], [*others, *(_attached_value(other) for other in others)])
            # Standard output is for the command's own data.
            with contextlib.redirect_stdout(sys.stderr):
                arguments[at] = str(_models.exported(arguments[at], Path(scratch)).model)
        except _errors.Error as error:
            print(f"error: {_printable(str(error))}", file=sys.stderr)
            return 1
        return _native.main(arguments)


def _is_framework_file(argument: str) -> bool:
    return _models.framework_of(argument) is not None and os.path.isfile(argument)


def _attached_value(argument: str) -> str:
    """The `FILE` of `--output=FILE` or `-oFILE`."""
    return argument.partition("=")[2] if "=" in argument else argument.removeprefix("-o")


def _printable(message: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else "\ufffd" for char in message)


if __name__ == "__main__":
    sys.exit(main())
