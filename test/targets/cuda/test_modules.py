"""What goes into a module for the GPU, with and without the toolkit."""

import json

import numpy as np
import pytest

from test.frontends.onnx_cases import Dynamic, Fixed, Graph, floats, op
from test.harness import CUDA, Module, call
from test.targets.cuda.programs import Program

BARE = ["--target", "cuda", "--cuda-toolkit", "none"]
X, W = floats(5, 24), floats(24, 24) / 5


def inspect(module):
    return json.loads(call("ingot-run", "inspect", module.path, "--json").stdout)


def sine_between_products():
    return Graph([op("MatMul", op("Sin", op("MatMul", X, Fixed(W))), Fixed(W))], 20)


def test_an_op_without_a_kernel_falls_back_and_is_reported(tmp_path):
    graph = sine_between_products()
    module = Module(graph.model, tmp_path, *BARE)
    assert "warning: sin cannot run on cuda, and falls back to the CPU" in module.warnings
    assert "sin cannot run on cuda" in call("ingot-run", "inspect", module.path).stdout
    (y,) = module.run(graph.feeds).values()
    np.testing.assert_allclose(y, np.sin(X @ W) @ W, atol=1e-5)


def test_a_module_is_reproducible_and_lies_wholly_on_the_gpu(tmp_path):
    graph = sine_between_products()
    first = Module(graph.model, tmp_path, *CUDA).path.read_bytes()
    module = Module(graph.model, tmp_path, *CUDA)
    assert module.path.read_bytes() == first
    assert not module.warnings
    assert sorted(inspect(module)["placement"].values()) == [0, 1]


@pytest.mark.parametrize(("options", "cubins"), [(CUDA, 1), (BARE, 0)], ids=["ptxas", "bare"])
def test_a_cubin_is_stored_where_ptxas_is_found(options, cubins, tmp_path):
    module = Module(Graph([op("Exp", X)], 20).model, tmp_path, *options)
    stored = module.path.read_bytes()
    assert stored.count(b".version 7.0\n") == 1
    assert stored.count(b"\x7fELF") == 1 + cubins


@pytest.mark.parametrize("number", [80, 86, 87, 89, 90, 100, 120])
def test_every_architecture_assembles_and_runs(number, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_SIM_ARCH", f"sm_{number}")
    graph = sine_between_products()
    options = ["--cuda-arch", f"sm_{number}", "--precision", "bf16"]
    (y,) = Module(graph.model, tmp_path, *CUDA, *options).run(graph.feeds).values()
    np.testing.assert_allclose(y, np.sin(X @ W) @ W, atol=0.05)


def test_a_concat_of_too_many_inputs_falls_back(tmp_path):
    parts = [floats(n) for n in range(1, 301)]
    graph = Graph([op("Neg", op("Concat", *parts, axis=0))], 20)
    module = Module(graph.model, tmp_path, "--target", "cuda")
    assert "it has more than 256 operands" in module.warnings
    np.testing.assert_array_equal(*module.run(graph.feeds).values(), -np.concatenate(parts))


def test_indices_past_32_bits_are_not_narrowed(tmp_path):
    text = """
    func.func @main(%x: !graph.tensor<si64[7]>) -> !graph.tensor<si64[5]> {
      %wide = graph.broadcast %x : (si64[7]) -> si64[2000000000, 7]
      %flat = graph.reshape %wide : (si64[2000000000, 7]) -> si64[14000000000]
      %y = graph.slice %flat {starts = dims[2], steps = [1500000001]}
          : (si64[14000000000]) -> si64[5]
      return %y : !graph.tensor<si64[5]>
    }"""
    (y,) = Module(text, tmp_path, *CUDA).run({"input0": np.arange(7)}).values()
    assert y.tolist() == [(2 + 1500000001 * i) % 7 for i in range(5)]


def test_a_bad_index_into_an_empty_table_fails_without_reading_it(tmp_path):
    table = Dynamic(np.zeros((0, 4096), np.float32), ["n", 4096])
    graph = Graph([op("Gather", table, np.int64([0]))], 20)
    assert "gather" in Module(graph.model, tmp_path, *CUDA).refuse(graph.feeds)


def test_neighbouring_loads_are_not_widened_past_the_end(tmp_path):
    """The simulator stops at a read of the eighth element."""
    x, program = np.arange(7.0), Program()
    whole = program.input(x, "f32")
    total = program.add("slice {starts = dims[0], steps = [1]}", [whole], "f32", [4])
    for at in 4, 5, 6:
        one = program.add(f"slice {{starts = dims[{at}], steps = [1]}}", [whole], "f32", [1])
        total = program.add("add", [total, one], "f32", [4])
    program.results.append(total)
    np.testing.assert_array_equal(*program.run(tmp_path), x[:4] + 15)
