"""Runs the programs that lie inside the package."""

import os
import signal
import sys

from ._compiler import PROGRAM


def _become(name: str) -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PROGRAM.with_name(name), [name, *sys.argv[1:]])


def main() -> None:
    _become("ingot")


def run() -> None:
    _become("ingot-run")


if __name__ == "__main__":
    main()
