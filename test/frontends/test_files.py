"""How model files are read: encodings, external data, origins, and files that are not models."""

import os
import re
import struct

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from test.harness import Module, call, compile_and_run

WEIGHT = np.arange(20, dtype=np.float32)


def model_of(*tensors):
    """A model whose outputs are these initializers."""
    nodes = [helper.make_node("Identity", [t.name], [f"{t.name}_out"]) for t in tensors]
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "g", [], outputs, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def external(name="w", location="w.bin", **entries):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=WEIGHT.shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def field(number, payload):
    """A length-delimited field of a protocol buffer, for encodings that onnx does not write."""
    length, size = bytearray(), len(payload)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + payload


def save(folder, model):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "m.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def imported(path):
    return call("ingot", "compile", path, "--emit", "imported", "-o", "-").stdout


def refusal(path):
    """The one error that compiling `path` gives."""
    output = path.parent / "out.ingot"
    message = call("ingot", "compile", path, "-o", output, status=1).stderr
    assert not output.exists()
    assert message.count("error:") == 1, message
    return message


def fingerprint(path):
    return re.search(r'graph.fingerprint = "([0-9a-f]{32})"', imported(path))[1]


def holds_weight(ir):
    return WEIGHT.tobytes().hex().upper() in ir


# Encodings


def test_every_element_type_in_typed_and_raw_fields(tmp_path):
    arrays = [np.array([True, False] * 10)]
    for dtype in (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64):
        arrays.append(np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 1] * 7, dtype))
    arrays += [np.array([-1.5, 0.1, np.inf] * 7, t) for t in (np.float16, np.float32, np.float64)]
    # Small values are stored in the IR, and large ones outside it.
    arrays += [array[:2] for array in arrays]
    tensors = []
    for i, array in enumerate(arrays):
        data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensors.append(helper.make_tensor(f"typed{i}", data_type, array.shape, array))
        tensors.append(numpy_helper.from_array(array, f"raw{i}"))
    results = compile_and_run(model_of(*tensors), {}, tmp_path)
    for i, array in enumerate(arrays):
        np.testing.assert_array_equal(results[f"typed{i}_out"], array, strict=True)
        np.testing.assert_array_equal(results[f"raw{i}_out"], array, strict=True)


def test_bfloat16_entries_are_bits(tmp_path):
    tensor = TensorProto(name="w", data_type=TensorProto.BFLOAT16, int32_data=[0xBFC0])
    assert "dense<-1.500000e+00>" in imported(save(tmp_path, model_of(tensor)))


def test_any_nonzero_byte_is_true(tmp_path):
    tensor = TensorProto(name="w", data_type=TensorProto.BOOL, dims=[20], raw_data=b"\0\2" * 10)
    assert "0001" * 10 in imported(save(tmp_path, model_of(tensor)))


def test_repeated_fields_may_be_packed_or_not(tmp_path):
    # onnx writes dims unpacked and float_data packed; this is the other way round.
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT).SerializeToString()
    tensor += field(1, bytes([20])) + b"".join(b"\x25" + struct.pack("<f", x) for x in WEIGHT)
    model = model_of(TensorProto(name="w"))
    del model.graph.initializer[:]
    ir = imported(save(tmp_path, model.SerializeToString() + field(7, field(5, tensor))))
    assert holds_weight(ir)


def test_expressions_become_symbols(tmp_path):
    model = model_of(numpy_helper.from_array(WEIGHT, "w"))
    for name, dims in [("a", ["past + 1", "?", "?"]), ("b", ["past + 1"])]:
        model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, dims))
    assert re.search(r"f32\[a_0, a_1, a_2\].*f32\[a_0\]", imported(save(tmp_path, model)))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"int64_data": [1]}, "keeps its elements in a field that is not for float"),
        ({"float_data": [1], "raw_data": b"1234"}, "or in several"),
        ({"segment": TensorProto.Segment(begin=0, end=1)}, "is split into segments"),
    ],
)
def test_malformed_tensor(tmp_path, fields, message):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, **fields)
    assert message in refusal(save(tmp_path, model_of(tensor)))


def test_sparse_initializer(tmp_path):
    model = model_of(numpy_helper.from_array(WEIGHT, "w"))
    model.graph.sparse_initializer.add().values.CopyFrom(model.graph.initializer.pop())
    assert "tensor 'w' is sparse" in refusal(save(tmp_path, model))


# External data


def test_external_data_at_an_unaligned_offset(tmp_path):
    path = save(tmp_path, model_of(external(location="data/w.bin", offset=3, length=80)))
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(b"abc" + WEIGHT.tobytes() + b"rest")
    assert holds_weight(imported(path))


def test_missing_data_file_is_reported_once(tmp_path):
    path = save(tmp_path, model_of(external("a"), external("b")))
    assert f"cannot read the data file '{tmp_path}/w.bin': No such file" in refusal(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": 4}, "needs 80 bytes at offset 4 of the data file 'w.bin', which has only 80"),
        ({"offset": 2**64 - 8}, "which has only 80; that file is truncated"),
        ({"offset": -1}, "has '-1' as the offset of its external data"),
        ({"length": 40}, "has 40 bytes of data, but f32[20] needs 80"),
        ({"location": ""}, "has external data, but names no file"),
    ],
)
def test_bad_reference_to_external_data(tmp_path, entries, message):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    assert message in refusal(save(tmp_path, model_of(external(**entries))))


def test_fingerprint_follows_graph_and_weights_but_not_storage(tmp_path):
    model = model_of(numpy_helper.from_array(WEIGHT, "w"))
    original = fingerprint(save(tmp_path / "inline", model))
    outside = save(tmp_path, model_of(external()))
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    assert fingerprint(outside) == original
    (tmp_path / "w.bin").write_bytes(WEIGHT[::-1].tobytes())
    assert fingerprint(outside) != original
    model.graph.node[0].op_type = "Neg"
    assert fingerprint(save(tmp_path / "negated", model)) != original


# Origins

TORCH = "/env/lib/python3.11/site-packages/torch/nn/modules/linear.py"
TIMM = "/env/lib/python3.11/site-packages/timm/models/resnet.py"


def python_trace(*frames):
    return "\n".join(f'File "{file}", line {line}, in forward\n    f(x)' for file, line in frames)


@pytest.mark.parametrize(
    ("trace", "doc_string", "source"),
    [
        (python_trace(("a.py", 1), ("head.py", 29), (TIMM, 3), (TORCH, 4)), "", "head.py:29"),
        (python_trace((TIMM, 3), (TORCH, 4)), "", f"{TIMM}:3"),
        ("", f"{TORCH}(4): forward\nhead.py(29): forward\na.py(1): <module>\n", "head.py:29"),
        ("", "A remark, not a trace.", "{model}"),
    ],
    ids=["own-code", "library", "legacy", "none"],
)
def test_error_points_at_the_users_line(tmp_path, trace, doc_string, source):
    model = model_of(numpy_helper.from_array(WEIGHT, "w"))
    node = model.graph.node[0]
    node.op_type, node.name, node.doc_string = "Not", "not_2", doc_string
    scopes = "['', 'head', 'head.assign', 'not_2']"
    node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    path = save(tmp_path, model)
    error, note = refusal(path).splitlines()
    assert error.startswith(source.format(model=path) + ": error: Not: works on bools")
    assert note == "note: in module head.assign, node not_2"


# Files that are not models

VALID = model_of(numpy_helper.from_array(WEIGHT, "w")).SerializeToString()


def nested_subgraphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return VALID + field(7, graph)


def without_opset():
    model = onnx.load_from_string(VALID)
    del model.opset_import[:]
    return model.SerializeToString()


NOT_MODELS = {
    "empty": (b"", "the file is empty"),
    "truncated": (VALID[:60], "the file is truncated: the model goes on past its 60 bytes"),
    "cut before the graph": (VALID[:2], "it has no graph, so it may be truncated"),
    "cut after the graph": (without_opset(), "declares no opset; the file may be truncated"),
    "damaged": (VALID + field(7, b"\x0a\x7f"), "damaged, or is not an ONNX model: it is not a"),
    "tensor": (numpy_helper.from_array(WEIGHT).SerializeToString(), "has the wrong encoding"),
    "split float": (VALID + field(7, field(5, field(4, b"123"))), "ends in the middle of one"),
    "deep subgraphs": (nested_subgraphs(2000), "messages are nested more than 256 deep"),
    "deep after a CR": (b"// \rmodule attributes {a = " + b"[" * 99999, "nested too deeply"),
    "deep brackets": (b"module attributes {a = " + b"[" * 99999, "brackets are nested too deeply"),
    "many signs": (b"!t = !graph.tensor<f32[" + b"-" * 99998 + b"n]>", "must be one function"),
    "flatbuffer": (b"\x1c\0\0\0TFL3", "a TensorFlow Lite model"),
    "noise": (bytes(range(255, -1, -1)), "neither an ONNX model nor graph IR"),
    "text": (b'{"graph": {}}', "seems to be text, but not graph IR"),
    "zip": (b"PK\x03\x04\0\0", "the archive is truncated or damaged"),
    "safetensors": (struct.pack("<Q", 8) + b'{"w":{}}', "a safetensors checkpoint"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
    "html": (b"\n<!DOCTYPE html>\n<html>", "a web page"),
}


@pytest.mark.parametrize("name", NOT_MODELS)
def test_not_a_model(tmp_path, name):
    contents, message = NOT_MODELS[name]
    path = save(tmp_path, contents)
    error = refusal(path)
    assert error.startswith(f"{path}: error: ")
    assert message in error


def test_compiled_module(tmp_path):
    module = Module(onnx.load_from_string(VALID), tmp_path).path
    assert "a module that is already compiled" in refusal(module)


def test_missing_file_and_directory(tmp_path):
    assert "cannot read the model: No such file" in refusal(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").mkdir()
    assert "cannot read the model: it is a directory" in refusal(tmp_path / "m.onnx")


def test_pipe_is_refused_without_waiting_for_a_writer(tmp_path):
    os.mkfifo(tmp_path / "m.onnx")
    assert "it is not a regular file" in refusal(tmp_path / "m.onnx")


def test_names_cannot_drive_the_terminal(tmp_path):
    model = onnx.load_from_string(VALID)
    model.graph.node[0].op_type = "\x1b[2J"
    assert "not supported: \\x1b[2J (1 node" in refusal(save(tmp_path, model))
