"""Models that were quantized elsewhere give what ONNX Runtime gives."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization import matmul_nbits_quantizer as nbits

from test.frontends.onnx_cases import (
    Dynamic,
    Fixed,
    Suites,
    check,
    f32,
    floats,
    op,
    run_in_onnxruntime,
)
from test.frontends.small_models import cnn, sqnr, transformer
from test.frontends.test_numerics import integers
from test.harness import compile_and_run

SUITES = Suites()
X = floats(2, 3, 8)


def ms(op_type, *inputs, **attributes):
    return op(f"com.microsoft.{op_type}", *inputs, **attributes)


def nibbles(dtype, *shape):
    least = ml_dtypes.iinfo(dtype).min
    return Fixed((integers(np.uint8, *shape).astype(int) % 16 + least).astype(dtype))


def steps(*shape):
    return np.abs(floats(*shape)) / 8 + f32(0.01)


@SUITES.add(opset=21)
def conversions():
    for dtype in [ml_dtypes.int4, ml_dtypes.uint4]:
        yield op("DequantizeLinear", nibbles(dtype, 3, 5), steps(3), nibbles(dtype, 3), axis=0)
        blocks = steps(3, 7), nibbles(dtype, 3, 7)
        for depth in [12, 11]:
            weights = nibbles(dtype, depth, 7)
            yield op("DequantizeLinear", weights, *blocks, axis=0, block_size=4)
        # The range is that of 4 bits, although the values are held in 8.
        grid = f32(0.1), Fixed(np.array(3, dtype))
        yield op("DequantizeLinear", op("QuantizeLinear", X, *grid), *grid)
    narrow = op("QuantizeLinear", X, f32(0.1), output_dtype=TensorProto.INT4)
    yield op("DequantizeLinear", narrow, f32(1)).gives(np.rint(X / f32(0.1)).clip(-8, 7))
    for x in [X, Dynamic(X, ["n", 3, 8])]:
        yield op(
            "QuantizeLinear", x, steps(2, 3, 2), integers(np.int8, 2, 3, 2), axis=2, block_size=4
        )
    wide = steps(3) / 100, np.uint16([0, 30000, 65535])
    yield ms("DequantizeLinear", ms("QuantizeLinear", X, *wide, axis=1), *wide, axis=1)


@SUITES.add(opset=17)
def layers():
    """Scales are powers of two where the two could otherwise round a near tie differently."""
    for dtype in [np.uint8, np.int8]:
        x = integers(dtype, 2, 3, 5, 4), f32(1 / 32), dtype(7)
        y = integers(dtype, 3, 1, 4), f32(1 / 8), dtype(100)
        result = f32(0.3713), dtype(20)
        yield ms("QLinearAdd", *x, *y, *result)
        uncentred = ms("QLinearAdd", *x[:2], None, *y[:2], None, f32(1))
        yield uncentred.gives(np.rint(x[0] / 32 + y[0] / 8), dtype=dtype)
        yield ms("QLinearMul", *x, *y, *result)
        yield ms("QLinearSigmoid", *x, f32(1 / 256), dtype(0))
        yield ms("QLinearLeakyRelu", *x, *result, alpha=0.25)
        yield ms("QLinearGlobalAveragePool", *x, f32(0.0131), dtype(3))
        yield ms("QLinearAveragePool", *x, *result, kernel_shape=[2, 3], pads=[1, 1, 0, 1])
        yield ms("QLinearConcat", *result, *x, x[0], f32(1 / 4), dtype(1), axis=-2)
        yield ms("QLinearWhere", floats(5, 1) > 0, *x, *y, *result)
        least = dtype(np.iinfo(dtype).min)
        for opset in [11, 13]:
            yield ms("QLinearSoftmax", *x, f32(1 / 256), least, axis=2, opset=opset)


@SUITES.add(opset=17)
def products():
    # ONNX Runtime's products of 8 bits can saturate without VNNI, so these weights have 7.
    a, w = integers(np.uint8, 6, 40), integers(np.int8, 40, 5) // 2
    lhs, columns, bias = (
        (f32(1 / 64), np.uint8(120)),
        steps(5) / 16,
        np.int32([9, -900, 0, 5000, 1]),
    )
    zeros = np.int8([0, 1, -2, 0, 3])
    yield ms("QGemm", a, *lhs, w, columns, zeros, bias)
    yield ms(
        "QGemm", a.T.copy(), *lhs, w.T.copy(), columns, zeros, bias, transA=1, transB=1, alpha=0.5
    )
    yield ms("QGemm", a, *lhs, w, f32(1 / 128), np.int8(0), None, f32(0.3713), np.uint8(128))
    yield ms("MatMulIntegerToFloat", a, w, lhs[0], columns, lhs[1], zeros, floats(5))
    yield ms("MatMulIntegerToFloat", a.reshape(2, 3, 40), w, lhs[0], f32(0.01))
    yield ms("DynamicQuantizeMatMul", floats(2, 3, 40), w, columns, zeros, floats(5))


@SUITES.add(opset=17)
def optimized_transformers():
    x, w = integers(np.uint8, 2, 3, 8), integers(np.int8, 8, 24) // 2
    scaled, mask = (x, w, floats(24), f32(1 / 128)), np.int32([3, 2])
    yield ms("QAttention", *scaled, f32(1 / 64), num_heads=2)
    zeros, past = (np.uint8(120), integers(np.int8, 24) // 16), floats(2, 2, 2, 4, 4)
    yield ms("QAttention", *scaled, steps(24) / 8, mask, *zeros, num_heads=2)
    causal = {"num_heads": 2, "unidirectional": 1, "outputs": 2}
    yield ms("QAttention", *scaled, steps(24) / 8, None, *zeros, past, **causal)

    ids, bits = np.int32([[4, 0, 2], [1, 1, 3]]), np.int32([[1, 1, 0], [1, 0, 0]])
    tables = [integers(np.uint8, *shape) for shape in [(5, 8), (4, 8), (2, 8), (8,)]]
    grids = *steps(5) / 8, *np.uint8([128, 120, 3, 0, 200])
    weights = *tables, tables[3][::-1].copy()
    yield ms("QEmbedLayerNormalization", ids, bits, *weights, bits, *grids, outputs=2)


@SUITES.add(opset=21)
def blocks():
    x, ids = floats(2, 3, 40), np.int64([[4, 0], [-1, 2]])
    for bits in [2, 4, 8]:
        sizes = {"K": 40, "N": 5, "block_size": 16, "bits": bits}
        packed = Fixed(integers(np.uint8, 5, 3, 2 * bits)), Fixed(steps(5, 3) / 2**bits)
        zeros = Fixed(integers(np.uint8, 5, -(-3 * bits // 8)))
        yield ms("MatMulNBits", x, *packed, **sizes)
        yield ms("MatMulNBits", x, *packed, zeros, None, floats(5), **sizes)
        table = Fixed(integers(np.uint8, 5, 6 * bits))
        yield ms("GatherBlockQuantized", table, ids, steps(5, 3), block_size=16, bits=bits)
        yield ms("GatherBlockQuantized", table, ids, steps(5, 3), zeros, block_size=16, bits=bits)
    packed = Fixed(integers(np.uint8, 5, 3, 8)), Fixed(steps(15))
    yield ms("MatMulNBits", x, *packed, Fixed(floats(15) + 8), K=40, N=5, block_size=16)
    for dtype in [ml_dtypes.int4, ml_dtypes.uint4]:
        table = nibbles(dtype, 5, 40)
        yield ms("GatherBlockQuantized", table, ids, steps(5, 3), block_size=16)
        yield ms(
            "GatherBlockQuantized", table, ids, steps(5, 3), nibbles(dtype, 5, 3), block_size=16
        )


@pytest.mark.parametrize("constant_data", [False, True], ids=["inputs", "constants"])
@pytest.mark.parametrize("name", SUITES)
def test_operators(name, constant_data, tmp_path):
    cases, opset = SUITES[name]
    check(list(cases()), opset, tmp_path, constant_data, [])


class Samples(quantization.CalibrationDataReader):
    def __init__(self, sample):
        self.samples = map(sample, range(8))

    def get_next(self):
        return next(self.samples, None)


def static(form, activations, weights=QuantType.QInt8, **options):
    def quantize(source, target, sample):
        options.update(activation_type=activations, weight_type=weights, quant_format=form)
        quantization.quantize_static(source, target, Samples(sample), reduce_range=True, **options)

    return quantize


def dynamic(source, target, _):
    quantization.quantize_dynamic(source, target, weight_type=QuantType.QUInt8, reduce_range=True)


def four_bits(form, symmetric):
    def quantize(source, target, _):
        config = nbits.DefaultWeightOnlyQuantConfig(
            32,
            symmetric,
            quant_format=form,
            op_types_to_quantize=("MatMul", "Gather")
            if form == QuantFormat.QOperator
            else ("MatMul",),
        )
        quantizer = nbits.MatMulNBitsQuantizer(onnx.load(source), algo_config=config)
        quantizer.process()
        quantizer.model.save_model_to_file(str(target))

    return quantize


QDQ, QOPERATOR = QuantFormat.QDQ, QuantFormat.QOperator
#: With operators that the file must hold, so that the test keeps its subject.
QUANTIZED = {
    "cnn-qdq": (cnn, static(QDQ, QuantType.QInt8, per_channel=True), "DequantizeLinear"),
    "cnn-qdq-16": (cnn, static(QDQ, QuantType.QUInt16), "DequantizeLinear"),
    "cnn-qdq-w4": (cnn, static(QDQ, QuantType.QUInt8, QuantType.QInt4), "DequantizeLinear"),
    "cnn-operators": (
        cnn,
        static(QOPERATOR, QuantType.QUInt8, per_channel=True),
        "QLinearConv QGemm QLinearAdd QLinearMul QLinearSigmoid QLinearLeakyRelu QLinearConcat "
        "QLinearAveragePool QLinearGlobalAveragePool QLinearSoftmax",
    ),
    "cnn-dynamic": (cnn, dynamic, "ConvInteger MatMulInteger DynamicQuantizeLinear"),
    "transformer-qdq": (transformer, static(QDQ, QuantType.QUInt8), "DequantizeLinear"),
    "transformer-operators": (transformer, static(QOPERATOR, QuantType.QUInt8), "QLinearMatMul"),
    "transformer-dynamic": (transformer, dynamic, "MatMulInteger DynamicQuantizeLinear"),
    "transformer-nbits": (
        transformer,
        four_bits(QOPERATOR, False),
        "MatMulNBits GatherBlockQuantized",
    ),
    "transformer-int4": (transformer, four_bits(QDQ, True), "DequantizeLinear"),
}


def quantize_with_onnxruntime(name, folder):
    """The float model, the path of the quantized one, and a function that gives inputs."""
    build, quantize, _ = QUANTIZED[name]
    model, sample = build()
    source, target = folder / "float.onnx", folder / "quantized.onnx"
    onnx.save(model, source)
    quantize(source, target, sample)
    return model, target, sample


@pytest.mark.parametrize("name", QUANTIZED)
def test_files_of_the_quantizers(name, tmp_path):
    model, target, sample = quantize_with_onnxruntime(name, tmp_path)
    quantized = onnx.load(target)
    assert set(QUANTIZED[name][2].split()) <= {node.op_type for node in quantized.graph.node}

    feeds = sample(100)
    actual = next(iter(compile_and_run(target, feeds, tmp_path).values()))
    expected, exact = (run_in_onnxruntime(each, feeds)[0] for each in (quantized, model))
    # A near tie may round the other way, so equality is too much to ask. Ignoring the file's scales
    # would leave the two as far apart as either is from the float model.
    assert sqnr(actual, expected) > sqnr(expected, exact) + 15
