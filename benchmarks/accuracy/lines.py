"""The measurements, as rows of scores for the tables and for test/models alike."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..compiler import compile_model
from . import peer
from .metrics import Scores
from .subjects import Subject

#: The scheme and the options that give weights of each width, whichever CPU compiles them.
WIDTHS = {8: ("int8-exact",), 7: ("int8", "--cpu", "x86-64-v3")}


@dataclass(frozen=True)
class Row:
    engine: str
    setting: str
    scores: Scores


@cache
def _float_bytes(model: Path) -> int:
    """Without Winograd, whose larger filters would flatter the quantized module."""
    with tempfile.TemporaryDirectory(prefix="ingot-accuracy-") as scratch:
        return compile_model(model, Path(scratch) / "model.ingot", "--no-winograd").module_bytes


@dataclass(frozen=True)
class Ingot:
    """Ingot's side of a measurement. An experiment may replace the scheme and add options."""

    scheme: str | None = None
    options: Sequence[str] = ()

    def measure(
        self, subject: Subject, scheme: str, *options: str, fields: str = "", calibrate: bool = True
    ) -> Row:
        """Besides the subject's scores, gives the module's size as a share of that in f32."""
        scheme = ",".join(filter(None, [self.scheme or scheme, fields]))
        shown = ["--quantize", scheme, *options, *self.options]
        data = ["--calibrate", str(subject.folder("calibration"))] if calibrate else []
        with tempfile.TemporaryDirectory(prefix="ingot-accuracy-") as scratch:
            module = Path(scratch) / "model.ingot"
            quantized = compile_model(subject.path(), module, *shown, *data)
            scores = subject.score(subject.on_ingot(module))
        size = quantized.module_bytes / _float_bytes(subject.path())
        setting = " ".join(shown) + (" --calibrate DATA" if calibrate else "")
        return Row("Ingot", f"`{setting}`", scores | {"size": size, "seconds": quantized.seconds})

    def integers(self, subject: Subject, bits: int) -> Row:
        return self.measure(subject, *WIDTHS[bits])

    def defaults(self, subject: Subject) -> Row:
        return self.measure(subject, "int8")

    def nearest_w4(self, subject: Subject) -> Row:
        return self.measure(subject, "w4", fields="rounding=nearest", calibrate=False)

    def learned_w4(self, subject: Subject) -> Row:
        return self.measure(subject, "w4")

    def w8(self, subject: Subject) -> Row:
        return self.measure(subject, "w8", calibrate=False)

    def dynamic(self, subject: Subject) -> Row:
        return self.measure(subject, "dynamic", calibrate=False)


def float_model(subject: Subject) -> Row:
    return Row("ONNX Runtime", "f32", subject.score(subject.expected))


def peer_at(subject: Subject, setting: peer.Setting) -> Row:
    return Row("ONNX Runtime", str(setting), peer.measure(subject, setting))


def peer_search(subject: Subject, bits: int) -> list[Row]:
    return [Row("ONNX Runtime", str(s), scores) for s, scores in peer.search(subject, bits).items()]


def peer_best(subject: Subject, bits: int) -> Row:
    """The best figure for each metric, which no one setting need reach."""
    results = peer.search(subject, bits)
    winners = {metric: peer.best(results, metric) for metric in next(iter(results.values()))}
    scores = {metric: results[setting][metric] for metric, setting in winners.items()}
    settings = "; ".join(map(str, dict.fromkeys(winners.values())))
    return Row("ONNX Runtime", f"best of {len(results)}: {settings}", scores)
