"""Ops are defined for every input, and mean the same in vectors, scalars, constants and CUDA."""

import math

import numpy as np
import pytest

from test.harness import CUDA, Module

INF, NAN = np.inf, np.nan
TYPES = {"b": "i1", "i": "si{}", "u": "ui{}", "f": "f{}"}


def element(dtype):
    return TYPES[dtype.kind].format(8 * dtype.itemsize)


def model(op, operands, result, constant=False):
    """One elementwise op on vectors."""
    length = len(operands[0])
    types = [f"{element(x.dtype)}[{length}]" for x in operands]
    out = f"{element(np.dtype(result))}[{length}]"
    arguments, lines = [], []
    for i, (x, kind) in enumerate(zip(operands, types, strict=True)):
        if constant:
            data = f'dense<"0x{x.tobytes().hex()}"> : tensor<{length}x{element(x.dtype)}>'
            lines.append(f"%x{i} = graph.constant {{value = {data}}} : {kind}")
        else:
            arguments.append(f"%x{i}: !graph.tensor<{kind}>")
    names = ", ".join(f"%x{i}" for i in range(len(operands)))
    lines.append(f'%y = graph.{op} {names} : ({", ".join(types)}) -> {out} loc("n")')
    lines.append(f"return %y : !graph.tensor<{out}>")
    body = "\n".join(lines)
    return f"func.func @main({', '.join(arguments)}) -> !graph.tensor<{out}> {{\n{body}\n}}"


def feeds(operands):
    return {f"input{i}": x for i, x in enumerate(operands)}


OPTIONS = {"tuned": [], "reference": ["-O0"], "folded": [], "cuda": CUDA}


@pytest.fixture(params=OPTIONS)
def compute(request, tmp_path):
    def run(op, *operands, result=None):
        # Repeating puts every value in a full vector as well as in the scalar tail.
        count = len(operands[0])
        operands = [np.tile(x, 19 if count < 100 else 1) for x in operands]
        constant = request.param == "folded"
        text = model(op, operands, result or operands[0].dtype, constant)
        module = Module(text, tmp_path, *OPTIONS[request.param])
        y = module.run({} if constant else feeds(operands))["output0"].reshape(-1, count)
        np.testing.assert_array_equal(y, np.broadcast_to(y[0], y.shape))
        return y[0]

    return run


def test_float_to_integer_saturates(compute):
    x = np.float32([3e9, -3e9, NAN, INF, -1.9, 1.9])
    assert compute("cast", x, result=np.int32).tolist() == [
        2**31 - 1,
        -(2**31),
        0,
        2**31 - 1,
        -1,
        1,
    ]
    assert compute("cast", x, result=np.uint8).tolist() == [255, 0, 0, 255, 0, 1]


@pytest.mark.parametrize("source", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("result", [np.int16, np.int64, np.uint64])
def test_nan_and_infinities_convert_alike_at_every_width(source, result, compute):
    limits = np.iinfo(result)
    actual = compute("cast", np.array([NAN, INF, -INF, 7.5], source), result=result)
    assert actual.tolist() == [0, limits.max, limits.min, 7]


def test_integers_wrap_and_keep_their_sign(compute):
    assert compute("cast", np.int32([300, -1]), result=np.uint8).tolist() == [44, 255]
    assert compute("cast", np.uint8([255, 1]), result=np.int64).tolist() == [255, 1]
    assert compute("lt", np.uint8([1, 255]), np.uint8([255, 1]), result=bool).tolist() == [1, 0]


def test_integer_division_never_traps(compute):
    least = -(2**31)
    a, b = np.int32([least, 7, -7, 7]), np.int32([-1, -2, 2, -1])
    assert compute("div", a, b).tolist() == [least, -3, -3, -7]
    assert compute("rem", a, b).tolist() == [0, 1, -1, 0]


@pytest.mark.parametrize("target", ["tuned", "cuda"])
@pytest.mark.parametrize("position", [0, 39])
def test_dividing_by_zero_fails_the_run(position, target, tmp_path):
    a, b = np.ones(40, np.int64), np.ones(40, np.int64)
    b[position] = 0
    message = Module(model("div", [a, b], np.int64), tmp_path, *OPTIONS[target]).refuse(
        feeds([a, b])
    )
    assert "node n: div: integer division by 0" in message


def test_nan_survives_minimum_and_maximum(compute):
    a, b = np.float32([NAN, 1, 2]), np.float32([1, NAN, 3])
    np.testing.assert_array_equal(compute("max", a, b), [NAN, NAN, 3])
    np.testing.assert_array_equal(compute("min", a, b), [NAN, NAN, 2])


def test_shifts_by_any_count(compute):
    x, counts = np.int8([-128, -128, 64, 1, 1]), np.int8([1, 8, -1, 7, 100])
    assert compute("shr", x, counts).tolist() == [-64, -1, 0, 0, 0]
    assert compute("shl", x, counts).tolist() == [0, 0, 0, -128, 0]
    assert compute("shr", np.uint8([255, 255]), np.uint8([7, 8])).tolist() == [1, 0]


def test_integer_powers_are_exact(compute):
    bases, exponents = np.int64([3, 2, -1, -1, 1, 0, 5]), np.int64([39, 64, -3, -4, -9, 0, -1])
    assert compute("pow", bases, exponents).tolist() == [3**39, 0, -1, 1, 1, 1, 0]


def test_every_half_converts_exactly(compute, request):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    wide = compute("cast", halves, result=np.float32)
    np.testing.assert_array_equal(wide, halves.astype(np.float32))
    # A GPU has only one NaN.
    signed = ~np.isnan(halves) if request.node.callspec.id == "cuda" else slice(None)
    assert np.array_equal(np.signbit(wide[signed]), np.signbit(halves[signed]))

    # Each tie between two halves, and its neighbours on both sides.
    finite = np.append(np.sort(wide[np.isfinite(wide)]), np.float32(65536))
    ties = (finite[1:] + finite[:-1]) / 2
    x = np.concatenate([wide, ties, np.nextafter(ties, INF), np.nextafter(ties, -INF)])
    with np.errstate(over="ignore", invalid="ignore"):
        np.testing.assert_array_equal(compute("cast", x, result=np.float16), x.astype(np.float16))


FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "round": np.rint,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_is_accurate(name, dtype, compute):
    edges = [NAN, INF, -INF, 0, 1e-40, 1e-10, 2.5, 88, 89, -80, 2048, 1e20]
    x = np.concatenate([edges, np.linspace(-12, 12, 2001)]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](x.astype(np.float64)).astype(dtype)
    limits = np.finfo(dtype)
    np.testing.assert_allclose(compute(name, x), expected, rtol=8 * limits.eps, atol=limits.tiny)


@pytest.mark.parametrize("cpu", ["x86-64", "native"])
def test_tanh_reaches_its_limits(cpu, tmp_path):
    """With and without a fused multiply-add. A GELU multiplies what is missing by its input."""
    x = np.outer([1, -1], [10, 30, 1e4, 1e19, 1e30, INF]).astype(np.float32).ravel()
    module = Module(model("tanh", [x], x.dtype), tmp_path, "--cpu", cpu)
    np.testing.assert_array_equal(*module.run({"input0": x}).values(), np.sign(x))
