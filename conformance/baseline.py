"""The list of cases that are known not to pass. Every other case must."""

from collections.abc import Sequence, Set
from pathlib import Path

from .runner import Result

PATH = Path(__file__).with_name("not-passing.txt")
HEADING = "# The node tests that do not pass. `make conformance ARGS=--update` writes this.\n"


def read() -> set[str]:
    return {line for line in PATH.read_text().splitlines() if not line.startswith("#")}


def write(results: Sequence[Result]) -> None:
    names = (f"{result.case.name}\n" for result in results if not result.outcome.passes)
    PATH.write_text(HEADING + "".join(names))


def complaints(results: Sequence[Result], listed: Set[str]) -> list[str]:
    """A case that starts to pass must leave the list too, or nothing would keep it passing."""
    passing = {result.case.name for result in results if result.outcome.passes}
    failing = {result.case.name for result in results} - passing
    kinds = {
        "no longer pass": failing - listed,
        "now pass, which --update records": passing & listed,
    }
    return [f"these {what}: {', '.join(sorted(names))}" for what, names in kinds.items() if names]
