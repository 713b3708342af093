"""ONNX Runtime's quantizer, and a search for its best setting.

The search is judged on the evaluation set itself, which favours the peer. Every setting but
`DEFAULT` has weights scaled by channel and asymmetric uint8 activations.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..models import Tensors, cached
from .metrics import Scores
from .subjects import Subject, session

PRODUCTS = ["Conv", "Gemm", "MatMul"]
PERCENTILES = {f"percentile {share}": share for share in (99.9, 99.99, 99.999, 99.9999)}
CALIBRATORS = ["min-max", *PERCENTILES, "entropy"]

#: What is quantized. Under the last two, ONNX Runtime writes each product's result in float.
ALL_OPS, ONLY_PRODUCTS = "all ops", "products"
INPUTS, WEIGHTED_INPUTS = "inputs of products", "inputs of products with weights"


@dataclass(frozen=True)
class Setting:
    placement: str
    calibrator: str
    bits: int = 8

    def __str__(self) -> str:
        return f"{self.placement}, {self.calibrator}"


#: `quantize_static` with no option given.
DEFAULT = Setting("defaults", "min-max")
DYNAMIC = Setting("dynamic", "per channel")


class _Reader:
    def __init__(self, samples: Iterator[Tensors]) -> None:
        self.get_next = lambda: next(samples, None)


def _prepared(subject: Subject) -> Path:
    def write(path: Path) -> None:
        from onnxruntime.quantization import quant_pre_process

        model = onnx.load(subject.path())
        # ONNX has scales for each channel only from opset 13.
        if any(opset.domain == "" and opset.version < 13 for opset in model.opset_import):
            model = onnx.version_converter.convert_version(model, 13)
        onnx.save(model, path)
        quant_pre_process(path, path, skip_symbolic_shape=True)

    return cached("prepared.onnx", write, subject.results)


def _calibrate(subject: Subject, folder: Path) -> None:
    """Writes each calibrator's ranges, from one pass for the extremes and one for histograms."""
    from onnxruntime.quantization import calibrate

    folder.mkdir(exist_ok=True)
    methods, augmented = calibrate.CalibrationMethod, folder / "augmented.onnx"

    def create(method: Any) -> Any:
        calibrator = calibrate.create_calibrator(
            _prepared(subject), None, str(augmented), method, extra_options={"symmetric": False}
        )
        calibrator.infer_session = session(augmented, optimize=False)
        return calibrator

    def save(name: str, ranges: dict[str, Any]) -> None:
        # Only the ends matter to the quantizer, whichever method found them.
        ends = {tensor: tuple(found[:2]) for tensor, found in (extremes | ranges).items()}
        calibrate.save_tensors_data(calibrate.TensorsData(methods.MinMax, ends), folder / name)

    calibrator = create(methods.MinMax)
    calibrator.collect_data(_Reader(subject.samples("calibration")))
    extremes = {tensor: found.range_value for tensor, found in calibrator.compute_data().items()}
    save("min-max", {})

    calibrator = create(methods.Percentile)
    # An attention mask adds f32's most negative number, which overflows a histogram's bins.
    calibrator.tensors_to_calibrate -= {t for t, (least, _) in extremes.items() if least < -1e30}
    # A call holds every tensor of every sample that it is given, so samples go in one by one. Empty
    # histograms that already span the extremes make that the same as one call for all.
    collector = calibrate.HistogramCollector("percentile", False, 2048, 128, None, "same")
    collector.collect({tensor: extremes[tensor] for tensor in calibrator.tensors_to_calibrate})
    for counts, *_ in collector.histogram_dict.values():
        counts[:] = 0
    calibrator.collector = collector
    for sample in subject.samples("calibration"):
        calibrator.collect_data(_Reader(iter([sample])))
    for name, share in PERCENTILES.items():
        collector.percentile = share
        save(name, collector.compute_percentile())

    # With its default of 128 bins, the entropy calibrator is min-max. With 2,048, it takes seconds
    # for each tensor. It gets 512.
    for tensor, (counts, edges, *ends) in collector.histogram_dict.items():
        collector.histogram_dict[tensor] = counts.reshape(-1, 4).sum(axis=1), edges[::4], *ends
    save("entropy", collector.compute_entropy())
    augmented.unlink()


def _unweighted_products(model: Path) -> list[str]:
    """The names of the products of two activations, as in attention."""
    graph = onnx.load(model).graph
    weights = {tensor.name for tensor in graph.initializer}
    return [n.name for n in graph.node if n.op_type in PRODUCTS and n.input[1] not in weights]


def quantize(subject: Subject, setting: Setting, path: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic, quantize_static

    model = _prepared(subject)
    options: dict[str, Any] = {"per_channel": True, "reduce_range": setting.bits == 7}
    if setting == DYNAMIC:
        quantize_dynamic(model, path, op_types_to_quantize=PRODUCTS, **options)
        return
    options["activation_type"] = QuantType.QUInt8
    if setting.placement != ALL_OPS:
        options["op_types_to_quantize"] = PRODUCTS
    if setting.placement in (INPUTS, WEIGHTED_INPUTS):
        options["extra_options"] = {"OpTypesToExcludeOutputQuantization": PRODUCTS}
    if setting.placement == WEIGHTED_INPUTS:
        options["nodes_to_exclude"] = _unweighted_products(model)
    ranges = cached("ranges", lambda folder: _calibrate(subject, folder), subject.results)
    quantize_static(
        model,
        path,
        calibration_cache_path=ranges / setting.calibrator,
        **({} if setting == DEFAULT else options),
    )


def measure(subject: Subject, setting: Setting) -> Scores:
    def write(path: Path) -> None:
        # The calibrators print their progress, which has no place among the tables.
        with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(None):
            model = Path(scratch) / "quantized.onnx"
            quantize(subject, setting, model)
            outputs = subject.on_onnxruntime(model, exact=setting != DEFAULT)
        np.savez(path, *outputs)

    name = f"{setting}, {setting.bits} bits.npz".replace(", ", "_").replace(" ", "-")
    with np.load(cached(name, write, subject.results)) as outputs:
        return subject.score(list(outputs.values()))


def best(results: dict[Setting, Scores], metric: str) -> Setting:
    return max(results, key=lambda setting: results[setting][metric])


def search(subject: Subject, bits: int) -> dict[Setting, Scores]:
    """Tries each placement with one calibrator, then all calibrators where any metric was best."""
    placements = [ALL_OPS, ONLY_PRODUCTS, INPUTS]
    if _unweighted_products(_prepared(subject)):
        placements.append(WEIGHTED_INPUTS)
    first = [Setting(placement, "percentile 99.999", bits) for placement in placements]
    results = {setting: measure(subject, setting) for setting in first}
    leaders = {best(results, metric).placement for metric in results[first[0]]}
    second = [Setting(p, name, bits) for p in placements if p in leaders for name in CALIBRATORS]
    return results | {s: measure(subject, s) for s in second if s not in results}
