"""Every generator works on every element type. Small whole numbers are exact in all of them."""

import numpy as np
import pytest

from test.harness import CUDA, compile_and_run

INTEGERS = [f"{sign}i{bits}" for sign in "su" for bits in (8, 16, 32, 64)]
FLOATS = ["f16", "bf16", "f32", "f64"]
X = np.random.default_rng(0).integers(0, 2, (1, 37, 37))
WINDOW = "strides = [1], dilations = [1], pads = [0, 0]"
FULL = [1, 37, 37]

# Each is an op on %x and %t, its transpose; the operands' shapes; and the right value.
T = X.transpose(0, 2, 1)
ANY_TYPE = [
    ("select %c, %x, %t", None, np.maximum(X, T)),
    ("concat %x, %t {axis = 2}", [FULL, FULL], np.concatenate([X, T], 2)),
    ("slice %t {starts = dims[0, 3, 36], steps = [1, 2, -1]}", [FULL], T[:, 3::2, ::-1]),
]
NUMBERS = [
    ("add %x, %t", [FULL, FULL], X + T),
    ("max %x, %t", [FULL, FULL], np.maximum(X, T)),
    ("matmul %x, %t", [FULL, FULL], X @ T),
    ("reduce_sum %x {axes = [2]}", [FULL], X.sum(2, keepdims=True)),
    ("reduce_min %x {axes = [1]}", [FULL], X.min(1, keepdims=True)),
    ("cumulate %x {axis = 2}", [FULL], X.cumsum(2)),
    (f"conv %x, %w {{{WINDOW}, groups = 1}}", [FULL, [37, 37, 1]], T @ X),
    (f"max_pool %x {{{WINDOW}, window = [2]}}", [FULL], np.maximum(X[..., 1:], X[..., :-1])),
]


def cases(element):
    return ANY_TYPE + (NUMBERS if element != "i1" else [])


def model(element):
    full = f"{element}{FULL}"
    lines = [
        f"%x = graph.cast %in : (si64{FULL}) -> {full}",
        f"%t = graph.transpose %x {{order = [0, 2, 1]}} : {full}",
        f"%w = graph.reshape %t : ({full}) -> {element}[37, 37, 1]",
        f"%c = graph.lt %t, %x : ({full}, {full}) -> i1{FULL}",
    ]
    results = []
    for i, (text, operands, expected) in enumerate(cases(element)):
        shape = list(expected.shape)
        types = [f"{element}{x}" for x in operands] if operands else [f"i1{FULL}", full, full]
        lines.append(f"%v{i} = graph.{text} : ({', '.join(types)}) -> {element}{shape}")
        lines.append(f"%y{i} = graph.cast %v{i} : ({element}{shape}) -> f64{shape}")
        results.append(f"!graph.tensor<f64{shape}>")
    lines.append(
        f"return {', '.join(f'%y{i}' for i in range(len(results)))} : {', '.join(results)}"
    )
    body = "\n".join(lines)
    return (
        f"func.func @main(%in: !graph.tensor<si64{FULL}>) -> ({', '.join(results)}) {{\n{body}\n}}"
    )


@pytest.mark.parametrize("options", [[], ["-O0"], CUDA], ids=["tuned", "reference", "cuda"])
@pytest.mark.parametrize("element", ["i1", *INTEGERS, *FLOATS])
def test_element_type(element, options, tmp_path):
    results = compile_and_run(model(element), {"input0": X}, tmp_path, *options)
    for actual, (text, _, expected) in zip(results.values(), cases(element), strict=True):
        np.testing.assert_array_equal(actual, expected, err_msg=text)
