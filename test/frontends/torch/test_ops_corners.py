"""Values that other compilers got wrong, what must fail, and the graphs that layers become."""

import re

import pytest
import torch
from torch.nn import functional as f

from test.frontends.torch.aten_cases import Exported, normal, parameters
from test.harness import call

attend = f.scaled_dot_product_attention
aten = torch.ops.aten
forms = pytest.mark.parametrize("decomposes", [False, True], ids=["plain", "decomposed"])


def export(cases, inputs, decomposes=False):
    exported = Exported(cases, inputs)
    return exported.decomposed() if decomposes else exported


TRAP_INPUTS = {
    "n": torch.tensor([1, 2, 3]),
    "five": torch.tensor(-5),
    "flags": torch.tensor([True, False]),
    "wide": torch.tensor(0.5, dtype=torch.float64),
    "ones": torch.ones(2, 2),
    "values": torch.tensor([[1.0, 2], [3, 4]]),
    "mask": torch.tensor([[True, True], [False, False]]),
}
TRAPS = [
    (lambda five: five // 2, "int64", -3),
    (lambda n: n * 0.5, "float32", [0.5, 1, 1.5]),
    (lambda n: n < 1.5, "bool", [True, False, False]),
    (lambda flags: flags + 1, "int64", [2, 1]),
    (lambda ones, wide: ones[0] + wide, "float32", [1.5, 1.5]),
    (lambda ones, values, mask: attend(ones, ones, values, mask), "float32", [[2, 3], [0, 0]]),
    (lambda n: f.one_hot(n, 4), "int64", [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]),
]


@forms
@pytest.mark.parametrize("folds", [False, True], ids=["inputs", "constants"])
def test_traps(folds, decomposes, tmp_path):
    cases = [case for case, _, _ in TRAPS]
    if folds:
        constants = {name: value.clone() for name, value in TRAP_INPUTS.items()}
        cases = [
            lambda five, case=case: case(*map(constants.get, parameters(case))) for case in cases
        ]
    exported = export(cases, TRAP_INPUTS, decomposes)
    outputs = exported.compile(tmp_path).run(exported.feeds(TRAP_INPUTS)).values()
    assert [(y.dtype.name, y.tolist()) for y in outputs] == [trap[1:] for trap in TRAPS]


@forms
def test_a_class_out_of_range_fails_the_run(decomposes, tmp_path):
    exported = export([lambda n: f.one_hot(n, 4)], TRAP_INPUTS, decomposes)
    module = exported.compile(tmp_path)
    for label in (-1, 4):
        message = module.refuse(exported.feeds({"n": torch.tensor([0, label, 1])}))
        assert (
            "Class values must be" if decomposes else f"index {label} is out of range"
        ) in message


def test_only_some_indices_count_from_the_end(tmp_path):
    names = ["select", "embed", "gather", "scatter", "row", "column"]
    inputs = {"x": normal(3, 4)} | {name: torch.tensor([0]) for name in names}
    cases = [
        lambda x, select: x.index_select(0, select),
        lambda x, embed: f.embedding(embed, x),
        lambda x, gather: x.gather(1, gather[None]),
        lambda x, scatter: x.scatter(1, scatter[None], 7),
        lambda x, row, column: x[row, column],
    ]
    exported = export(cases, inputs)
    module = exported.compile(tmp_path)
    exported.check(module, inputs | {"row": torch.tensor([-3]), "column": torch.tensor([-1])})
    # Column 4 of row 0 would still lie inside the tensor.
    for name, index in zip(names, [-1, -1, -1, -1, -4, 4], strict=True):
        message = module.refuse(exported.feeds(inputs | {name: torch.tensor([index])}))
        assert f"index {index} is out of range" in message


def test_refusals_give_their_place_and_reason(tmp_path):
    refusals = [
        (lambda x: torch.rand(2), "rand: draws random numbers"),
        (lambda x: torch.randn(2), "randn: draws random numbers"),
        (lambda x: torch.randperm(2), "randperm: draws random numbers"),
        (lambda x: aten._adaptive_avg_pool2d_backward(x, x), "computes a gradient"),
        (lambda x: aten._fft_r2c(x, [2], 0, True), "complex"),
        (lambda x: x.clone().resize_(3), "changes the size of a tensor's storage"),
        (lambda x: torch.linalg.norm(x[0], 2), "of the matrix norms, only 'fro' is supported"),
        (lambda x: f.avg_pool2d(x.long(), 2), "works on floats, but its input is si64"),
        (lambda x: attend(x, x, x, dropout_p=0.1), "exported in training mode"),
    ]
    model = export([case for case, _ in refusals], {"x": normal(2, 4, 4)}).save(tmp_path)
    errors = call("ingot", "compile", model, "-o", tmp_path / "model.ingot", status=1).stderr
    for _, reason in refusals:
        assert re.search(rf"aten_cases\.py:\d+: error: .*{reason}", errors), errors


@forms
def test_layers_become_whole_graph_ops(decomposes, tmp_path):
    inputs = {"q": normal(2, 4, 3, 8), "k": normal(2, 4, 5, 8), "mask": normal(3, 5) > 0}
    cases = [
        lambda q, k: attend(q, k, k),
        lambda q, k: attend(q * q, k, k, is_causal=True),
        lambda q, k, mask: attend(-q, k, k, mask),
        lambda q, k: (q.exp() @ k.mT / 3).softmax(-1) @ k,
        lambda q: f.layer_norm(q, [8]),
        lambda k: f.instance_norm(k),
        lambda q: 0.5 * q * (1 + torch.tanh((2 / torch.pi) ** 0.5 * (q + 0.044715 * q.pow(3.0)))),
    ]
    model = export(cases, inputs, decomposes).save(tmp_path)
    graph = call("ingot", "compile", model, "--emit", "graph", "-o", "-").stdout
    counts = {"attention": 4, "matmul": 0, "softmax": 0, "layer_norm": 2, "gelu_tanh": 1}
    assert {name: graph.count(f"graph.{name} ") for name in counts} == counts
