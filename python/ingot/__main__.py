"""Runs the `ingot` program that lies inside the package."""

import os
import signal
import sys

from ._compiler import PROGRAM


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PROGRAM, ["ingot", *sys.argv[1:]])


if __name__ == "__main__":
    main()
