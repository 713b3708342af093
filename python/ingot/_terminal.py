"""Runs the compiler so that its line of progress reaches the user, and its messages the caller."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import tty
from collections.abc import Sequence

#: The compiler starts each line of progress with this, and erases the last one with it too.
_ERASE = b"\r\x1b[K"


def run(command: Sequence[str], *, shows_progress: bool) -> subprocess.CompletedProcess[bytes]:
    """A command that shows progress must print nothing on its standard output."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    try:
        # The compiler shows progress only on a terminal, so it is given one of its own.
        terminal = pty.openpty() if shows_progress and is_watched else None
    except OSError:
        terminal = None
    if terminal is None:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)

    ours, theirs = terminal
    try:
        try:
            tty.setraw(theirs)
            nothing = subprocess.DEVNULL
            process = subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=theirs)
        finally:
            os.close(theirs)
        with process:
            try:
                messages = _relay(ours)
            except BaseException:
                process.kill()
                raise
    finally:
        os.close(ours)
    return subprocess.CompletedProcess(command, process.returncode, b"", messages)


def _relay(terminal: int) -> bytes:
    """Shows the progress until the other end is closed, and gives all else."""
    text, shown = b"", ""

    def show(line: str) -> str:
        if line != shown:
            # A notebook knows the carriage return, but not how to erase.
            print(f"\r{' ' * len(shown)}\r{line}", end="", file=sys.stderr, flush=True)
        return line

    try:
        # Linux reports the end as an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(terminal, 1 << 16):
                text = re.sub(rb"\r\x1b\[K[^\r\n]*(?=\r)", b"", text + chunk)
                _, erased, line = text.rpartition(_ERASE)
                shown = show(line.decode(errors="replace") if erased and b"\n" not in line else "")
    finally:
        show("")
    return text.replace(_ERASE, b"")
