"""What became of a case, and how that reads in a table."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

import numpy as np

from ..report import heading, ratio, ratios, row
from .case import Case

#: The peers that a target is measured against.
COMPILED, CUBLAS = "torch.compile", "cuBLAS"


@dataclass
class Result:
    name: str
    #: The outcome of the check, whatever became of the timing.
    status: Literal["passed", "FAILED", "NOT RUN"] = "FAILED"
    #: The largest relative L2 error of any call that passed.
    error: float | None = None
    notes: list[str] = field(default_factory=list)
    #: For each engine and each round, the seconds of each call.
    seconds: dict[str, list[list[float]]] = field(default_factory=dict)
    #: For each engine, the microseconds that a call spends in each kernel, by the GPU's own clock.
    kernels: dict[str, dict[str, float]] = field(default_factory=dict)
    #: The verdict on its speed.
    target: str = ""
    #: The end of what the case's process printed.
    log: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))

    def verdict(self, case: Case) -> str:
        """Whether the speed target was met. A wrong result meets none."""
        peer = CUBLAS if case.operations else COMPILED
        if not case.target:
            return ""
        if self.status != "passed" or peer not in self.seconds:
            word = "unmeasured"
        else:
            speed = np.median(ratios(self.seconds[peer], self.seconds["ingot"]))
            word = "met" if speed >= case.target else "MISSED"
        return f"{case.target:.2f}x {peer}: {word}"


def write_json(path: Path, value: object) -> None:
    """A process that is killed meanwhile leaves the earlier file whole."""
    unfinished = path.with_name(f"{path.name}.unfinished")
    unfinished.write_text(json.dumps(value))
    unfinished.replace(path)


def check_heading() -> str:
    return heading(["Case", "Check", "Error", "Notes"], [])


def _notes(result: Result) -> str:
    """On one line. The JSON file has them whole."""
    return " ".join("; ".join(result.notes).split())[:400]


def check_row(result: Result) -> str:
    error = "" if result.error is None else f"{result.error:.1e}"
    return row([f"{result.name:<24}", result.status, error, _notes(result)])


def speed_heading() -> str:
    figures = ["Median us", "Spread", "In kernels us", "TFLOP/s", "Ingot's speed"]
    return heading(["Case", "Engine"], [*figures, "Target", "Notes"])


def speed_rows(case: Case, result: Result) -> str:
    if not result.seconds:
        return row([case.name, "ingot", *[""] * 5, result.verdict(case), _notes(result)])
    rows = []
    for engine, seconds in result.seconds.items():
        low, median, high = np.percentile(seconds, (25, 50, 75))
        kernels = result.kernels.get(engine)
        cells = [
            f"{median * 1e6:.1f}",
            f"{(high - low) / median:.0%}",
            f"{sum(kernels.values()):.1f}" if kernels else "",
            f"{case.operations / median / 1e12:.1f}" if case.operations else "",
        ]
        if engine == "ingot":
            cells += ["", result.verdict(case), _notes(result)]
        else:
            cells += [ratio(seconds, result.seconds["ingot"]), "", ""]
        rows.append(row([case.name, engine, *cells]))
    return "\n".join(rows)
