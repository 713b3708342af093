"""Past each limit of docs/limits.md, a model is refused by name, with 2 GB and in little time."""

import json
import resource
import subprocess

import numpy as np
import pytest

from test.fuzz import models
from test.fuzz.formats import field, write
from test.fuzz.models import aten, meta, mindir_node, pir_op, pir_value
from test.harness import BIN, Module

MILLION = 1_000_000


def compile_capped(files, folder, stage="imported", status=0):
    """What `ingot compile` prints."""

    def cap():
        # Unlike the address space, this does not grow with the machine's cores.
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    command = [BIN / "ingot", "compile", write(files, folder), "--emit", stage, "-o", "-"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=False)
    assert done.returncode == status, done.stderr[:2000]
    return done.stdout + done.stderr


def refusal(files, folder):
    errors = compile_capped(files, folder, status=1)
    assert errors.count("error:") == 1, errors[:2000]
    return errors


def graph_text(result, body, argument="f32[]"):
    signature = f"(%x: !graph.tensor<{argument}>) -> !graph.tensor<{result}>"
    text = f"func.func @main{signature} {{\n{body}\nreturn %y : !graph.tensor<{result}>\n}}"
    return {"model.mlir": text.encode()}


# Nesting


def onnx_calls(depth, calls=1, last="v1 = Identity(v0)", name="F"):
    header = '<domain: "my", opset_import: ["my" : 1, "" : 18]>'
    text = f"g (float x) => (float y) {{ y = my.{name}1(x) }}"
    for level in range(1, depth):
        body = " ".join(f"v{i + 1} = my.{name}{level + 1}(v{i})" for i in range(calls))
        text += f"{header} {name}{level} (v0) => (v{calls}) {{ {body} }}"
    return models.onnx(f"{text} {header} {name}{depth} (v0) => (v1) {{ {last} }}")


def onnx_branches(depth):
    """ONNX's own parser would refuse this depth."""
    ports = field(12, field(1, "x"))
    graph = ports
    for level in range(depth):
        sides = ("then_branch", graph), ("else_branch", ports)
        node = b"".join(field(5, field(1, name) + field(6, side)) for name, side in sides)
        node += field(1, "x") + field(2, f"y{level}") + field(4, "If")
        graph = field(1, node) + field(12, field(1, f"y{level}"))
    graph += field(11, field(1, "x") + field(2, field(1, field(1, 9) + field(2, b""))))
    return {"model.onnx": field(1, 10) + field(7, graph) + field(8, field(2, 18))}


def torch_blocks(depth):
    tensors = {"x": meta(), "y": meta()}
    node = aten("aten.relu.default", "y", self="x")
    for _ in range(depth):
        body = {"as_graph": {"graph": models.torch_graph([node], **tensors)}}
        node = aten("higher_order.wrap_with_set_grad_enabled", "y", False, body, "x")
    return models.torch(node, **tensors)


def pir_branches(depth):
    def result(level):
        return pir_op("2.yield", [level + 1])

    ops = []
    for level in range(depth):
        sides = [[*ops, result(level)], [result(0)]]
        ops = [pir_op("if", [1], pir_value(level + 2, [], "bool"), bodies=sides)]
    return models.pir([pir_value(1, [], "bool")], *ops)


def legacy_loops(depth):
    loops = [
        models.legacy_op("while", {"Condition": "x"}, {}, sub_block=n + 1) for n in range(depth)
    ]
    return models.legacy(*loops, models.legacy_op("logical_not", {"X": "x"}, {"Out": "x"}))


def mindir_calls(depth, calls=1):
    def body(level):
        return b"".join(mindir_node(f"f{level + 1}", "y", "x") for _ in range(calls))

    functions = [models.mindir_graph(f"f{level}", body(level)) for level in range(1, depth)]
    return models.mindir(
        body(0), functions=[*functions, models.mindir_graph(f"f{depth}", b"", "x")]
    )


@pytest.mark.parametrize(
    ("nested", "limit"),
    [
        (onnx_calls, 64),
        (onnx_branches, 64),
        (torch_blocks, 64),
        (pir_branches, 64),
        (legacy_loops, 64),
        (mindir_calls, 256),
    ],
)
def test_nesting(nested, limit, tmp_path_factory):
    compile_capped(nested(limit), tmp_path_factory.mktemp("at"))
    errors = refusal(nested(limit + 1), tmp_path_factory.mktemp("past"))
    assert f"nested more than {limit} deep, which is the limit" in errors


# Rank


def onnx_of_rank(rank):
    return models.onnx(f"g (float[{','.join('1' * rank)}] x) => (float y) {{ y = Relu(x) }}")


def torch_of_rank(rank):
    node = aten("aten.unsqueeze.default", "y", self="x", dim=0)
    return models.torch(node, x=meta(*[1] * (rank - 1)), y=meta(*[1] * rank))


def pir_of_rank(rank):
    return models.pir(
        [pir_value(1, [1])], pir_op("reshape", [1], pir_value(2, [1] * rank), shape=[1] * rank)
    )


def mindir_of_rank(rank):
    nodes = models.mindir_constant("shape", (1,) * rank) + mindir_node("Reshape", "y", "x", "shape")
    return models.mindir(nodes, "Reshape")


def text_of_rank(rank):
    kind = f"f32[{', '.join('1' * rank)}]"
    return graph_text(kind, f"%y = graph.reshape %x : (f32[]) -> {kind}")


@pytest.mark.parametrize(
    "of_rank", [onnx_of_rank, torch_of_rank, pir_of_rank, mindir_of_rank, text_of_rank]
)
def test_rank(of_rank, tmp_path_factory):
    compile_capped(of_rank(32), tmp_path_factory.mktemp("at"))
    assert "has 33 axes, but at most 32 are supported" in refusal(
        of_rank(33), tmp_path_factory.mktemp("past")
    )


# Size


def onnx_growing_loops(depth):
    """Each loop is built twice, since its value turns out to grow."""
    body = "y0 = Concat <axis = 0> (v0, v0)"
    for n in range(depth):
        inner = f"b (int64 i{n}, bool c{n}, float v{n}) => (bool c{n}, float y{n}) {{ {body} }}"
        body = f'y{n + 1} = Loop <body = {inner}> (trips, "", x)'
    return models.onnx(f"g (int64 trips, float[1] x) => (float y{depth}) {{ {body} }}")


def onnx_long_arithmetic(steps):
    text = "g (float x) => (float y) <int64 zero = {0}, int64 end = {4096}, int64 one = {1}> {"
    text += "v0 = Range(zero, end, one)" + " ".join(f"v{i + 1} = Neg(v{i})" for i in range(steps))
    return models.onnx(f"{text} axis = ReduceMin(v{steps}) y = Unsqueeze(x, axis) }}")


def pir_doubled_lists(count):
    ops = [pir_op("0.combine", [n, n], pir_value(n + 1, [])) for n in range(1, count)]
    for n, op in enumerate(ops):
        op["O"][0]["TT"] = {"#": "0.t_vec", "D": [op["O"][0]["TT"]] * min(2 << n, 4096)}
    return models.pir([pir_value(1, [])], *ops)


def mindir_doubled_tuples(count):
    nodes = [mindir_node("MakeTuple", f"x{n}", *[f"x{n - 1 or ''}"] * 2) for n in range(1, count)]
    return models.mindir(b"".join(nodes), "MakeTuple", result=f"x{count - 1}")


def torch_overlapping_weight(side):
    files = models.torch(inputs="w", outputs="w", w=meta(side, side))
    name, program = next(iter(files.items()))
    program = program.replace(b'{"user_input":{}}', b'{"parameter":{"parameter_name":"w"}}')
    weight = {"path_name": "w", "use_pickle": False, "tensor_meta": meta(side, side)}
    return files | {
        name: program.replace(rb"{\"type\": null}", b"", 1),
        "m.pt2:m/data/weights/m_weights_config.json": json.dumps({"config": {"w": weight}}),
        "m.pt2:m/data/weights/w": bytes(8 * side),
    }


def with_program(files, program):
    return files | {next(iter(files)): program}


NODES = "more than 1000000 nodes, which is the limit"
VALUES = "has more than 8388608 values, which is the limit"
EMPTY_NODES = field(1, b"") * (10 * MILLION)
PAST = {
    "onnx nodes": (lambda: {"model.onnx": field(1, 10) + field(7, EMPTY_NODES)}, NODES),
    "legacy nodes": (lambda: models.legacy(field(4, b"") * (10 * MILLION)), NODES),
    "mindir nodes": (lambda: models.mindir(EMPTY_NODES), NODES),
    "pt2 nodes": (lambda: with_program(models.torch(), b'{"nodes":[' + b"{}," * 10**7), VALUES),
    "pir nodes": (lambda: {"model.json": b'{"base_code":[' + b"{}," * 10**7}, VALUES),
    "onnx calls": (lambda: onnx_calls(9, calls=8), NODES),
    "mindir calls": (lambda: mindir_calls(9, calls=8), NODES),
    "onnx loops": (lambda: onnx_growing_loops(25), "which is the limit"),
    "onnx names": (lambda: onnx_calls(9, calls=8, name="F" * 20_000), "more than 1024 MiB"),
    "onnx arithmetic": (lambda: onnx_long_arithmetic(20_000), "more than 4194304 elements"),
    "pir lists": (lambda: pir_doubled_lists(15), "at most 4096 tensors"),
    "mindir tuples": (lambda: mindir_doubled_tuples(64), "the limit is 65536 members"),
    "pt2 overlap": (lambda: torch_overlapping_weight(12_000), "past the limit of 512 MiB"),
    "onnx depth": (lambda: onnx_branches(2000), "messages are nested more than 256 deep"),
    "pt2 depth": (lambda: with_program(models.torch(), b"[" * MILLION), "the limit is 512 levels"),
    "pir depth": (lambda: {"model.json": b'{"base_code":' + b"[" * MILLION}, "is 512 levels"),
    "text depth": (lambda: graph_text("f32[]", "(" * MILLION), "too deeply; the limit is 200"),
    "text terms": (
        lambda: graph_text(f"f32[{'*'.join(f'(a{n} + b{n})' for n in range(64))}]", ""),
        "more than 4096 terms",
    ),
    "text splat": (
        lambda: graph_text(
            "f32[1000000, 1000000]",
            "%y = graph.constant {value = dense<1.0> : tensor<1000000x1000000xf32>}"
            " : f32[1000000, 1000000]",
        ),
        "take more than 512 MiB",
    ),
}


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(name, tmp_path):
    make, message = PAST[name]
    assert message in refusal(make(), tmp_path)


def torch_chain(length):
    nodes = [aten("aten.relu.default", f"v{n + 1}", self=f"v{n}") for n in range(length)]
    tensors = {f"v{n}": meta(1, 2, 3, 4) for n in range(length + 1)}
    return models.torch(*nodes, inputs="v0", outputs=f"v{length}", **tensors)


WITHIN = {
    "onnx calls": lambda: onnx_calls(7, calls=8),
    "mindir calls": lambda: mindir_calls(6, calls=8),
    "onnx loops": lambda: onnx_growing_loops(8),
    "onnx arithmetic": lambda: onnx_long_arithmetic(100),
    "pt2 nodes": lambda: torch_chain(30_000),
    "pt2 overlap": lambda: torch_overlapping_weight(100),
}


@pytest.mark.parametrize("name", WITHIN)
def test_within_the_limits(name, tmp_path):
    assert "func.func @main" in compile_capped(WITHIN[name](), tmp_path)


# Constant folding


def doubled(count):
    steps = " ".join(f"v{n + 1} = Concat <axis = 0> (v{n}, v{n})" for n in range(count))
    return f"v0 = Identity(row) {steps} big = Identity(v{count})"


#: Each makes `big` of 4 GB or more, or of 256 MB that would take minutes. Its op must stay.
GROWTHS = {
    "constant of shape": ("big = ConstantOfShape(square)", "broadcast"),
    "expand": ("big = Expand(row, square)", "broadcast"),
    "tile": ("big = Tile(row, square)", "broadcast"),
    "range": ("r = Range(zero, end, one) big = Cast <to = 1> (r)", "iota"),
    "pad": ("big = Pad(row, pads)", "pad"),
    "concat": (doubled(30), "concat"),
    "outer sum": (
        "a = Concat <axis = 1> (long, long, long, long) b = Transpose(a) big = Add(a, b)",
        "add",
    ),
    "product": ("b = Transpose(long) m = Add(long, b) big = MatMul(m, m)", "matmul"),
}


def with_growth(text, side):
    constants = f"""int64[2] square = {{{side}, {side}}},
        int64[4] pads = {{0, 0, {side}, {side}}},
        int64 zero = {{0}}, int64 one = {{1}}, int64 end = {{{side * side}}},
        float[1,1] row = {{2}}, int64[2] wide = {{1, {min(side, 8192)}}}, float[2] w = {{3, 4}}"""
    return models.onnx(f"""g (int64 i, float[2] x) => (float y, float z) <{constants}> {{
        long = Expand(row, wide) {text} y = Gather(big, i)
        squares = Mul(w, w) z = Add(x, squares) }}""")


@pytest.mark.parametrize("name", GROWTHS)
def test_a_large_fold_is_left_to_the_run(name, tmp_path):
    text, op = GROWTHS[name]
    printed = compile_capped(with_growth(text, 2**15), tmp_path, "fused")
    assert f"graph.{op}" in printed
    assert "dense<[9.000000e+00, 1.600000e+01]>" in printed


def test_a_smaller_fold_is_made(tmp_path):
    assert "graph.pad" not in compile_capped(with_growth(GROWTHS["pad"][0], 500), tmp_path, "graph")


def test_what_is_left_to_the_run_is_right(tmp_path):
    model = write(with_growth(GROWTHS["pad"][0], 12_000), tmp_path)
    results = Module(model, tmp_path).run({"i": np.int64(0), "x": np.ones(2, np.float32)})
    np.testing.assert_array_equal(results["y"], [2] + [0] * 12_000)
    np.testing.assert_array_equal(results["z"], [10, 17])
