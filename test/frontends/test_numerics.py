"""Einsum, determinants, norms, losses, signals and quantized operators give the right numbers."""

import numpy as np
import pytest
from onnx import TensorProto

from test.frontends.onnx_cases import Dynamic, Graph, Suites, check, f32, floats, i64, op
from test.harness import Module

INF, NAN = np.inf, np.nan
X = floats(2, 3, 4)
IMAGE = floats(2, 4, 3, 5)

SUITES = Suites()


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)


def arrays(values):
    return [getattr(value, "array", value) for value in values]


def einsum(equation, *inputs):
    expected = np.einsum(equation, *arrays(inputs))
    return op("Einsum", *inputs, equation=equation).gives(expected, dtype=expected.dtype)


def det(x):
    return op("Det", x).gives(np.linalg.det(arrays([x])[0].astype(np.float64)))


@SUITES.add(opset=18)
def products():
    yield einsum("bij, bjk -> bki", X, floats(2, 4, 5))
    yield einsum("bhqd,bkhd->bhqk", Dynamic(IMAGE, ["b", 4, "q", 5]), floats(2, 6, 4, 5))
    yield einsum("...j,...j", floats(2, 1, 4), floats(3, 4))
    yield einsum("bAa", X)
    yield einsum("ijk->", X)
    yield einsum("i,j", floats(3), floats(4))
    yield einsum("iji->ji", Dynamic(floats(3, 2, 3), ["n", 2, "n"]))
    yield einsum("iii", floats(3, 3, 3))
    yield einsum("ij,jk,kl,j->li", floats(2, 3), floats(3, 4), floats(4, 5), floats(3))
    yield einsum("ij,jk->ik", floats(2, 1), floats(3, 4))
    yield einsum("ij,kl->i", floats(2, 3), floats(3, 1))
    yield einsum("ij,jk", floats(2, 0), floats(0, 3))
    yield einsum(",i", f32(2), floats(3))
    yield einsum("ij,j", i64([[1, 2], [3, 4]]), i64([2**40, -1]))
    yield det(Dynamic(floats(2, 3, 5, 5), [2, "m", "side", "side"]))
    yield det(f32([[[0, 2], [3, 0]], [[1e-20, 1], [1, 1]], [[0, 1], [0, 2]], [[1, 2], [2, 4]]]))
    yield det(np.diag(f32([1e30, 1e30, 1e-30, 1e-30])))
    yield det(Dynamic(floats(2, 0, 0), [2, "none", "none"]))


@SUITES.add(opset=18)
def norms():
    yield op("LRN", IMAGE, size=3, alpha=0.5, beta=0.6, bias=2.0)
    # An even window has its extra channel after the centre.
    yield op("LRN", f32([[1, 2, 3]]), size=2, alpha=2.0, beta=1.0).gives([[1 / 6, 2 / 14, 3 / 10]])
    yield op("LpNormalization", X, p=1, axis=1)
    yield op("LpNormalization", f32([[0, 0], [3, -4]])).gives([[0, 0], [0.6, -0.8]])
    yield op("MeanVarianceNormalization", IMAGE)
    offset, normal = f32([40000, 40001, 40002, 40003]), [-1.34164, -0.44721, 0.44721, 1.34164]
    yield op("MeanVarianceNormalization", offset, axes=[-1]).gives(normal)
    yield op("LayerNormalization", offset, f32([1] * 4), outputs=3).gives(
        normal, [40001.5], [0.89442]
    )
    parameters = [*floats(3, 4), f32([1, 2, 3, 4])]
    yield op("BatchNormalization", IMAGE, *parameters, outputs=3, training_mode=1, momentum=0.7)


@SUITES.add(opset=18)
def losses():
    labels, weights = i64([[0, 2, 1, 1], [2, 2, 0, 1]]), f32([0.5, 2, 3])
    for reduction in ["none", "sum", "mean"]:
        yield op(
            "NegativeLogLikelihoodLoss", X, labels, weights, reduction=reduction, ignore_index=1
        )
        yield op("SoftmaxCrossEntropyLoss", X, labels, outputs=2, reduction=reduction)
    yield op("SoftmaxCrossEntropyLoss", Dynamic(X, ["n", "c", "d"]), labels, weights)
    scores = f32([[-INF, NAN], [-1, -2]])
    yield op("NegativeLogLikelihoodLoss", scores, np.int32([-100, 1]), ignore_index=-100).gives(2)
    yield op("SoftmaxCrossEntropyLoss", f32([[0, 200]]), i64([0])).gives(200)


def as_parts(z):
    return np.stack([z.real, z.imag], -1)


def as_complex(x):
    x = arrays([x])[0].astype(np.float64)
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


@SUITES.add(opset=20)
def signals():
    real, both, fft = floats(2, 10, 1), floats(2, 7, 3, 2), np.fft
    yield op("DFT", both).gives(as_parts(fft.fft(as_complex(both))))
    for length in [5, 12]:
        inverse = op("DFT", both, i64(length), 1, inverse=1)
        yield inverse.gives(as_parts(fft.ifft(as_complex(both), length, 1)))
    yield op("DFT", Dynamic(real, [2, "n", 1]), onesided=1).gives(as_parts(fft.rfft(real[..., 0])))
    for length in [None, 9, 200, 1033]:
        reals = op("DFT", both, length, 1, inverse=1, onesided=1)
        yield reals.gives(fft.irfft(as_complex(both), length, 1)[..., None])
    # Split once, split twice, a prime, and a length that only the run knows.
    unknown = Dynamic(floats(2, 40001, 1), [2, "long", 1])
    for long in [floats(2, 402, 1), floats(1, 32768, 1), floats(2, 1031, 1), unknown]:
        yield op("DFT", long, onesided=1).gives(as_parts(fft.rfft(as_complex(long))))

    signal, window = floats(2, 40, 1), floats(16)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(signal), 16, 1)[:, ::7]
    yield op("STFT", signal, i64(7), window).gives(as_parts(fft.rfft(frames * window)))
    yield op("STFT", signal, 7, None, i64(16), onesided=0).gives(as_parts(fft.fft(frames)))
    for name in ["HannWindow", "HammingWindow", "BlackmanWindow"]:
        yield op(name, i64(9))
        yield op(name, np.int32(8), periodic=0, output_datatype=TensorProto.DOUBLE)
    yield op("MelWeightMatrix", i64(12), i64(64), i64(16000), f32(300), f32(7600))


@SUITES.add(opset=23)
def conversions():
    ties = op("QuantizeLinear", f32([0.25, 0.75, 1.25, 1.75]), f32(0.5), np.uint8(1))
    yield ties.gives([1, 3, 3, 5], dtype=np.uint8)
    extremes = f32([-INF, -1e10, -2.5, 16777216, 1e10])
    for dtype in [np.int8, np.uint16, np.int32]:
        limits = np.iinfo(dtype)
        expected = np.clip(np.rint(extremes.astype(np.float64)) + 1, limits.min, limits.max)
        yield op("QuantizeLinear", extremes, f32(1), dtype(1)).gives(expected, dtype=dtype)
    scales, zeros = f32([0.01, 0.02, 0.3]), np.int8([-3, 0, 100])
    yield op("QuantizeLinear", X, scales, zeros)
    yield op("QuantizeLinear", X, f32(0.001), output_dtype=TensorProto.INT16).gives(
        np.rint(X / f32(0.001)), dtype=np.int16
    )
    yield op("DequantizeLinear", integers(np.int8, 4, 3), scales, zeros, axis=-1)
    yield op("DequantizeLinear", np.int32([-(2**31), 7]), f32(0.5)).gives([-(2**30), 3.5])
    blocks = np.abs(floats(2, 3, 2)) / 20, integers(np.uint8, 2, 3, 2)
    yield op("QuantizeLinear", Dynamic(X, [2, 3, "n"]), *blocks, axis=2, block_size=3)
    yield op("DequantizeLinear", integers(np.uint8, 2, 3, 4), *blocks, axis=2, block_size=3)
    yield op("DynamicQuantizeLinear", X, outputs=3)
    yield op("DynamicQuantizeLinear", np.abs(X) + 1, outputs=3)


@SUITES.add(opset=18)
def integer_products():
    a, b = integers(np.uint8, 2, 3, 40), integers(np.int8, 40, 5)
    rows, columns = np.uint8([0, 128, 255]), integers(np.int8, 5)
    sums = (a.astype(int) - rows[:, None]) @ (b.astype(int) - columns)
    yield op("MatMulInteger", a, b, rows, columns).gives(sums, dtype=np.int32)
    yield op("MatMulInteger", a, b[:, 0]).gives(a.astype(int) @ b[:, 0], dtype=np.int32)
    steps = f32([1, 2, 4, 8, 16]) / 1024
    product = op("QLinearMatMul", a, f32(0.25), rows, b, steps, columns, f32(1), np.int8(3))
    yield product.gives(np.clip(np.rint(sums * steps / 4) + 3, -128, 127), dtype=np.int8)

    x, w, zero = integers(np.uint8, 2, 4, 5, 6), integers(np.uint8, 4, 2, 3, 2), np.uint8(120)
    sliding = {"group": 2, "pads": [1, 0, 1, 2], "strides": [2, 1]}
    yield op("ConvInteger", x, w, zero, np.uint8(7), **sliding)
    scaled = x, f32(0.25), zero, w, steps[:4], np.uint8([128] * 4), f32(1), zero
    yield op("QLinearConv", *scaled, np.int32([900, -900, 0, 5000]), **sliding)

    # Weights near 1e-8 need all of si32 for a bias of 5 and -4.5, and the sums go beyond it.
    ones, tiny = np.full((1, 1, 2, 2), 127, np.int8), np.int8([127] * 4 + [-127] * 4)
    step, none = f32([5 / 2**31, 4.5 / 2**31]), np.int8(0)
    scaled = ones, f32(1), none, tiny.reshape(2, 1, 2, 2), step, np.int8([0, 0]), f32(0.05), none
    near_bias = op("QLinearConv", *scaled, np.int32([2**31 - 1, -(2**31)]))
    yield op("DequantizeLinear", near_bias, f32(0.05)).gives([[[[5]], [[-4.5]]]])


@pytest.mark.parametrize("constant_data", [False, True], ids=["inputs", "constants"])
@pytest.mark.parametrize("name", SUITES)
def test_operators(name, constant_data, tmp_path):
    cases, opset = SUITES[name]
    check(list(cases()), opset, tmp_path, constant_data, [])


FAULTS = {
    # As a flat position, this label would be the first class of the next sample.
    "label": (op("NegativeLogLikelihoodLoss", floats(2, 3), i64([3, 0])), "out of range"),
    "step": (op("STFT", floats(1, 8, 1), i64(0), None, 4), "'frame_step' must be at least 1"),
    "square": (op("Det", Dynamic(floats(2, 3), ["m", "n"])), "must be square"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_run_fails_where_a_need_is_unmet(name, tmp_path):
    case, message = FAULTS[name]
    graph = Graph([case], opset=18)
    assert message in Module(graph.model, tmp_path).refuse(graph.feeds)
