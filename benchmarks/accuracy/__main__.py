"""Measures what quantization costs in accuracy, on pretrained models and real inputs.

Prints Markdown. ONNX Runtime's results are kept in .cache/accuracy/, so only a first run waits for
them. For an experiment, options after `--` go to `ingot compile`:
--measure int8 --models resnet18 --scheme int8,observer=mse -- --min-sqnr 25
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .. import report
from . import lines, peer
from .lines import Ingot, Row
from .subjects import SUBJECTS, Subject

#: The heading and the format of each score.
COLUMNS = {
    "detections": ("Detections", "{:d}"),
    "kept": ("Kept", "{:.1%}"),
    "strictly_kept": ("Kept, no margin", "{:.1%}"),
    "invented": ("Invented", "{:.1%}"),
    "sqnr": ("SQNR dB", "{:.2f}"),
    "score_sqnr": ("SQNR of scores dB", "{:.2f}"),
    "perplexity": ("Perplexity", "{:.2f}"),
    "perplexity_change": ("Change", "{:+.2%}"),
    "top1": ("Top-1 agreement", "{:.1%}"),
    "least_cosine": ("Least cosine", "{:.4f}"),
    "mean_cosine": ("Mean cosine", "{:.4f}"),
    "size": ("Size over f32", "{:.1%}"),
    "seconds": ("Compile s", "{:.0f}"),
}


def integers(bits: int, subject: Subject, ingot: Ingot) -> Iterator[Row]:
    yield lines.peer_best(subject, bits)
    yield ingot.integers(subject, bits)


def dynamic(subject: Subject, ingot: Ingot) -> Iterator[Row]:
    yield lines.peer_at(subject, peer.DYNAMIC)
    yield ingot.dynamic(subject)


def detections(subject: Subject, ingot: Ingot) -> Iterator[Row]:
    yield lines.float_model(subject)
    yield lines.peer_at(subject, peer.DEFAULT)
    yield ingot.defaults(subject)


def rounding(subject: Subject, ingot: Ingot) -> Iterator[Row]:
    yield ingot.nearest_w4(subject)
    yield ingot.learned_w4(subject)


def perplexity(subject: Subject, ingot: Ingot) -> Iterator[Row]:
    yield lines.float_model(subject)
    yield ingot.w8(subject)


def search(subject: Subject, _: Ingot) -> Iterator[Row]:
    yield from lines.peer_search(subject, 8)


@dataclass(frozen=True)
class Measurement:
    title: str
    models: list[str]
    rows: Callable[[Subject, Ingot], Iterator[Row]]


COMPARED = ["resnet18", "resnet50", "mobilenetv3_text", "minilm"]
MEASUREMENTS = {
    "int8": Measurement("8-bit weights and activations", COMPARED, partial(integers, 8)),
    "int7": Measurement("7-bit weights, 8-bit activations", ["resnet18"], partial(integers, 7)),
    "dynamic": Measurement("Activations scaled at run time", ["minilm"], dynamic),
    "detections": Measurement("A YOLOv8 head, with default options", ["detector"], detections),
    "w4": Measurement("4-bit weights", ["resnet18"], rounding),
    "w8": Measurement("8-bit weights alone", ["distilgpt2"], perplexity),
    "search": Measurement("Each setting of ONNX Runtime that was tried", COMPARED, search),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    usual = [name for name in MEASUREMENTS if name != "search"]
    add("--measure", nargs="+", choices=MEASUREMENTS, default=usual, help="default: all but search")
    add("--models", nargs="+", choices=SUBJECTS, default=list(SUBJECTS), help="default: all")
    add("--scheme", help="a value for --quantize, in place of each measurement's own")
    add("options", nargs="*", help="more options for `ingot compile`, after `--`")
    options = parser.parse_args()
    offered = dict.fromkeys(m for name in options.measure for m in MEASUREMENTS[name].models)
    if not offered.keys() & options.models:
        parser.error(f"the models for {', '.join(options.measure)} are {', '.join(offered)}")
    return options


def table(rows: list[tuple[str, Row]]) -> str:
    """Has a column for each score that any row has."""
    columns = {key: c for key, c in COLUMNS.items() if any(key in row.scores for _, row in rows)}
    text = [report.heading(["Model", "Engine", "Setting"], [name for name, _ in columns.values()])]
    for model, row in rows:
        figures = (
            form.format(row.scores[key]) if key in row.scores else ""
            for key, (_, form) in columns.items()
        )
        text.append(report.row([model, row.engine, row.setting, *figures]))
    return "\n".join(text)


def main(options: argparse.Namespace) -> bool:
    """Whether every model compiled. One that does not costs only its own row."""
    ingot, complete = Ingot(options.scheme, options.options), True
    print(report.machine(["onnxruntime"]))
    for name in options.measure:
        measurement, rows = MEASUREMENTS[name], []
        for model in (model for model in measurement.models if model in options.models):
            try:
                for row in measurement.rows(SUBJECTS[model], ingot):
                    rows.append((model, row))
            except subprocess.CalledProcessError as error:
                print(f"error: {name} of {model}: {error}", file=sys.stderr)
                complete = False
        if rows:
            print(f"\n### {measurement.title}\n\n{table(rows)}", flush=True)
    return complete


if __name__ == "__main__":
    sys.exit(0 if main(parse_options()) else 1)
