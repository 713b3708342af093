"""The promotion rules against torch itself, for every pair of a type and a kind of operand."""

import itertools

import torch
from programs import Compiled, export

from test.harness import call

ELEMENTS = {
    torch.bool: "i1",
    torch.uint8: "ui8",
    torch.int8: "si8",
    torch.int16: "si16",
    torch.int32: "si32",
    torch.int64: "si64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
TENSORS = [torch.ones(shape, dtype=dtype) for dtype in ELEMENTS for shape in ((2,), ())]
#: With their spelling and their type in graph IR.
NUMBERS = [(True, "true", "bool"), (1, "1", "int"), (1.0, "1.0", "float")]


def type_of(tensor):
    return f"{ELEMENTS[tensor.dtype]}{list(tensor.shape)}"


def write_table(path, expected):
    """Graph IR that states the type of each pair, which the verifier compares with the rules."""
    operands = [(x, type_of(x)) for x in TENSORS] + [(x, kind) for x, _, kind in NUMBERS]
    lines = [
        f"%v{i} = graph.scalar {{value = {text}}} : {kind}"
        for i, (_, text, kind) in enumerate(NUMBERS, len(TENSORS))
    ]
    for (i, (a, first)), (j, (b, second)) in itertools.product(enumerate(operands), repeat=2):
        types = f"(i1[], {first}, {second}) -> {type_of(expected(a, b))}"
        lines.append(f"%r{i}_{j} = graph.select %v1, %v{i}, %v{j} : {types}")
    arguments = ", ".join(f"%v{i}: !graph.tensor<{type_of(x)}>" for i, x in enumerate(TENSORS))
    body = "\n".join(lines)
    path.write_text(
        'module attributes {graph.promotion = "pytorch"} {\n'
        f"func.func @main({arguments}) {{\n{body}\nreturn\n}}\n}}"
    )
    return path


def test_the_types_stage_agrees_with_torch(tmp_path):
    def select(a, b):
        return torch.where(torch.tensor(True), a, b)

    call("ingot-opt", "--ingot-unify-types", write_table(tmp_path / "right.mlir", select))
    wrong = write_table(tmp_path / "wrong.mlir", lambda a, b: select(a, b).float())
    call("ingot-opt", "--ingot-unify-types", wrong, status=1)


def test_imported_operators_agree_with_torch(tmp_path):
    """The importer holds each result to the type that torch recorded for it."""

    def model(tensors):
        items = [x.item() for x in (tensors[11], tensors[19])]
        others = [*tensors, True, 1, 1.0, *items]
        return [a * b for a in tensors for b in others]

    call(
        "ingot",
        "compile",
        export(tmp_path, model, TENSORS),
        "--emit",
        "graph",
        "-o",
        tmp_path / "g",
    )


def test_values_beside_python_numbers(tmp_path):
    def model(n, flags, x, wide):
        return n * 0.5, n < 1.5, flags + 1, x + wide, (n - 6) // 2, n / n, x[0] * wide.item()

    wide = torch.tensor(0.1, dtype=torch.float64)
    inputs = torch.tensor([1, 2, 3]), torch.tensor([True, False]), torch.ones(2), wide
    Compiled(tmp_path, model, *inputs).check(*inputs)
