"""Each model with its data and its metric, and the two engines that run it."""

import hashlib
import importlib.metadata
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..models import MODELS, ROOT, Tensors, cached
from ..runtime import Context
from . import data, metrics
from .metrics import Array, Outputs, Scores

CACHE = ROOT / ".cache" / "accuracy"


def session(model: Path, optimize: bool = True, exact: bool = False) -> Any:
    """Unless it is `exact`, 8-bit products saturate on a CPU that lacks VNNI."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True)
class Subject:
    name: str
    path: Callable[[], Path]
    output: str
    draw: Callable[[data.Split], Iterator[Tensors]]
    metric: Callable[[Outputs, Outputs], Scores]
    #: Takes from one run's output what the metric needs.
    digest: Callable[[Tensors, Array], list[Array]] = lambda _, output: [output]

    def folder(self, split: data.Split) -> Path:
        """An .npz file for each sample, as `--calibrate` takes them."""

        def write(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            for index, sample in enumerate(self.draw(split)):
                np.savez(folder / f"{index:03}.npz", allow_pickle=False, **sample)

        return cached(f"{self.draw.__name__}-{split}", write, CACHE)

    def samples(self, split: data.Split) -> Iterator[Tensors]:
        for file in sorted(self.folder(split).iterdir()):
            with np.load(file) as sample:
                yield dict(sample)

    @cached_property
    def results(self) -> Path:
        """Where ONNX Runtime's results are kept, until it, the model or the data changes."""
        key = hashlib.sha256(importlib.metadata.version("onnxruntime").encode())
        key.update(self.path().read_bytes())
        for split in "calibration", "evaluation":
            for file in sorted(self.folder(split).iterdir()):
                key.update(file.read_bytes())
        return CACHE / f"{self.name}-{key.hexdigest()[:8]}"

    def _evaluate(self, run: Callable[[Tensors], Array]) -> Outputs:
        return [part for x in self.samples("evaluation") for part in self.digest(x, run(x))]

    def on_onnxruntime(self, model: Path, exact: bool = False) -> Outputs:
        engine = session(model, exact=exact)
        return self._evaluate(lambda inputs: engine.run([self.output], inputs)[0])

    def on_ingot(self, module: Path) -> Outputs:
        with Context(module, threads=1) as context:

            def run(inputs: Tensors) -> Array:
                context.bind(inputs, {})
                context.run()
                return context.result(self.output)

            return self._evaluate(run)

    @cached_property
    def expected(self) -> Outputs:
        """The float model's outputs."""

        def write(path: Path) -> None:
            np.savez(path, *self.on_onnxruntime(self.path()))

        with np.load(cached("float.npz", write, self.results)) as outputs:
            return list(outputs.values())

    def score(self, outputs: Outputs) -> Scores:
        return self.metric(outputs, self.expected)


def _exported(name: str) -> Callable[[], Path]:
    def write(path: Path) -> None:
        environment = os.environ | {"PYTHONPATH": str(Path(sys.prefix) / "exporters")}
        command = [sys.executable, "-m", "benchmarks.accuracy.export", name, str(path)]
        subprocess.run(command, cwd=ROOT, env=environment, stdout=sys.stderr, check=True)

    return partial(cached, f"{name}.onnx", write)


SUBJECTS = {
    subject.name: subject
    for subject in (
        Subject("resnet18", MODELS["resnet18"].path, "logits", data.crops, metrics.classification),
        Subject("resnet50", MODELS["resnet50"].path, "logits", data.crops, metrics.classification),
        Subject(
            "mobilenetv3_text",
            _exported("mobilenetv3_text"),
            "logits",
            data.strips,
            metrics.classification,
        ),
        Subject(
            "minilm",
            MODELS["minilm"].path,
            "last_hidden_state",
            data.sentences,
            metrics.embedding,
            metrics.unmasked_tokens,
        ),
        Subject("detector", _exported("detector"), "predictions", data.collages, metrics.detection),
        Subject(
            "distilgpt2",
            _exported("distilgpt2"),
            "logits",
            data.passages,
            metrics.language,
            metrics.predictions,
        ),
    )
}
