"""The graph's hash follows what a model computes, and the weights' hash what it has learned."""

import json

import pytest

from test.harness import call, write_model

MODEL = """
!x = !graph.tensor<f32[n, 2]>
func.func @main(%x: !x {graph.name = "image"}, %c: !graph.tensor<i1[]>) -> !graph.tensor<f32[2*n]> {
  %w = graph.constant {value = dense<[1.0, 2.0]> : tensor<2xf32>} : f32[2]
  %v = graph.constant {value = dense<[3.0, 4.0]> : tensor<2xf32>} : f32[2]
  %k = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %a = graph.mul %x, %w : (f32[n, 2], f32[2]) -> f32[n, 2] loc("first")
  %b = graph.add %x, %v : (f32[n, 2], f32[2]) -> f32[n, 2]
  %y = graph.if %c binds [] : i1[] -> (f32[n, 2]) {
    %0 = graph.sub %a, %b : f32[n, 2]
    graph.yield %0 : f32[n, 2]
  } else {
    %0 = graph.mul %a, %k : (f32[n, 2], f32[]) -> f32[n, 2]
    graph.yield %0 : f32[n, 2]
  }
  %s = graph.softmax %y {axis = 1} : f32[n, 2]
  %r = graph.reshape %s : (f32[n, 2]) -> f32[2*n]
  return %r : !graph.tensor<f32[2*n]>
}"""
W, V = MODEL.splitlines()[3:5]

#: Replacements, and whether they change the graph's hash and the weights'.
EDITS = {
    "names": ({"image": "photo", "first": "other", "[n": "[batch", "*n": "*batch"}, False, False),
    "order": ({f"{W}\n{V}": f"{V}\n{W}"}, False, False),
    "dead code": ({"  %s =": "  %dead = graph.neg %b : f32[n, 2]\n  %s ="}, False, False),
    "weight": ({"[3.0, 4.0]": "[3.0, 5.0]"}, False, True),
    "scalar": ({"0.5": "0.25"}, True, False),
    "attribute": ({"axis = 1": "axis = 0"}, True, False),
    "op in a region": ({"graph.sub": "graph.div"}, True, False),
    "connection": ({"sub %a, %b": "sub %b, %a"}, True, True),
    "tied weights": ({"add %x, %v": "add %x, %w"}, True, True),
    "shape": ({"[n": "[3", "2*n": "6"}, True, False),
}


def hashes(text, folder):
    found = json.loads(call("ingot", "inspect", write_model(text, folder), "--json").stdout)
    return found["graph_hash"], found["weights_hash"]


@pytest.mark.parametrize("edit", EDITS)
def test_what_each_hash_follows(edit, tmp_path):
    replacements, *expected = EDITS[edit]
    edited = MODEL
    for old, new in replacements.items():
        assert old in edited
        edited = edited.replace(old, new)
    pairs = zip(hashes(MODEL, tmp_path), hashes(edited, tmp_path), strict=True)
    assert [a != b for a, b in pairs] == expected


def test_a_module_keeps_its_models_hashes(tmp_path):
    expected, module = hashes(MODEL, tmp_path), tmp_path / "model.ingot"
    call("ingot", "compile", tmp_path / "model.mlir", "-o", module)
    found = json.loads(call("ingot-run", "inspect", module, "--json").stdout)
    assert (found["graph_hash"], found["weights_hash"]) == expected
