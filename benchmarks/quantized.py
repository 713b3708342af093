"""The QDQ files that int8 speed is measured on, as ONNX Runtime's own quantizer writes them.

MobileNetV3 and ViT have seeded weights, on which speed does not depend.
"""

import contextlib
import logging
import tempfile
from functools import partial
from pathlib import Path

from .models import Model, Tensors, cached, photograph, relative_error
from .suite import CALIBRATION, SUITE

ONLY_PRODUCTS = {
    "op_types_to_quantize": ["Conv", "Gemm", "MatMul"],
    "extra_options": {"OpTypesToExcludeOutputQuantization": ["MatMul"]},
}

#: One different rounding changes many later ones, so two correct engines differ by about as much as
#: each does from f32. Each may be this much further from f32 than the file's own definition is.
MARGIN = 1.3
#: A file that is further than this from f32 could hide a wrong result.
MAX_NOISE = 0.3


CLASSIFIERS = {
    name: SUITE[name] for name in ("resnet18", "resnet50", "mobilenetv3-large", "vit-small")
}


class _Reader:
    def __init__(self) -> None:
        samples = map(photograph, CALIBRATION)
        self.get_next = lambda: next(samples, None)


def weight_bits() -> int:
    """On x86 without VNNI, ONNX Runtime's fast kernels saturate unless weights have 7 bits."""
    flags = Path("/proc/cpuinfo").read_text()
    return 7 if "avx2" in flags and "vnni" not in flags else 8


def _quantize(model: Model, path: Path) -> None:
    """Unsigned activations against symmetric signed weights reach its fastest kernels on x86."""
    from onnxruntime.quantization import QuantType, quant_pre_process, quantize_static

    # It is faster on a transformer whose norms, softmaxes and scores stay floats.
    operators = ONLY_PRODUCTS if model.name.startswith("vit") else {}
    # It warns of every norm's gain, which has no axis of channels.
    logging.getLogger().setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(None):
        prepared = Path(folder) / "prepared.onnx"
        quant_pre_process(model.path(), prepared, skip_symbolic_shape=True)
        quantize_static(
            prepared,
            path,
            _Reader(),
            per_channel=True,
            reduce_range=weight_bits() == 7,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            **operators,
        )


def qdq_path(model: Model) -> Path:
    return cached(f"{model.name}-qdq{weight_bits()}.onnx", partial(_quantize, model))


def tolerance(model: Model, expected: Tensors) -> float:
    """How far an engine's int8 result may be from `expected`, which is the result in f32."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(qdq_path(model), options, ["CPUExecutionProvider"])
    defined = session.run(list(expected), model.inputs())
    noise = max(map(relative_error, defined, expected.values()))
    if noise > MAX_NOISE:
        raise RuntimeError(f"quantizing {model.name} gave a relative error of {noise:.2f}")
    return MARGIN * noise
