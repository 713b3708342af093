"""One folder with a file of each kind that Ingot reads, for tests to damage or to move about."""

import json
import shutil
import struct

import numpy as np
import onnx
from onnx import numpy_helper

from test.frontends.mindspore.mindspore_records import Record
from test.frontends.paddle.paddle_inputs import unpack_paddle_models
from test.harness import call

IMAGE = np.random.default_rng(0).normal(size=(1, 3, 4, 5)).astype(np.float32)
WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3, 1, 1)
RESULT = np.einsum("nchw,oc->nohw", IMAGE, WEIGHT[..., 0, 0])
CONVOLUTION = """
    <ir_version: 8, opset_import: ["": 18]>
    g (float[n, 3, 4, 5] x) => (float[n, 2, 4, 5] y) { y = Conv (x, w) }
"""
TEXT = """// Negates.
func.func @main(%x: !graph.tensor<f32[n]>) -> !graph.tensor<f32[n]> {
  %y = graph.neg %x : f32[n]
  return %y : !graph.tensor<f32[n]>
}
"""
#: A parameter of the Paddle model.
BIAS = "batch_norm2d_0.b_0"
INDEX = "shards/model.safetensors.index.json"


def write_onnx(path, location):
    model = onnx.parser.parse_model(CONVOLUTION)
    model.graph.initializer.append(numpy_helper.from_array(WEIGHT, "w"))
    onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=0)


def write_paddle(root):
    for archive, name, copy in [
        ("pir", "classifier", "pir"),
        ("legacy", "classifier", "legacy"),
        ("legacy", "separate", "variables"),
    ]:
        unpack_paddle_models(archive, root, f"{name}/")
        (root / name).rename(root / copy)
    shutil.copytree(root / "variables", root / "separate")
    shutil.copy(root / "legacy/model.pdmodel", root / "separate/__model__")


def write_all(root):
    for name in "onnx", "mindir/model_variables", "shards", "samples":
        (root / name).mkdir(parents=True)
    write_onnx(root / "onnx/m.onnx", "w.bin")
    (root / "m.mlir").write_text(TEXT)
    write_paddle(root)

    record = Record.load("external")
    record.write(root / "mindir")
    (root / "mindir/model_variables/data_0").write_bytes(record.calls[0][0]["file"].tobytes())

    header = json.dumps({BIAS: {"dtype": "F32", "shape": [4], "data_offsets": [0, 16]}}).encode()
    tensors = struct.pack("<Q", len(header)) + header + np.float32([1, 2, 3, 4]).tobytes()
    (root / "shards/part.safetensors").write_bytes(tensors)
    (root / INDEX).write_text(json.dumps({"weight_map": {BIAS: "part.safetensors"}}, indent=2))

    np.save(root / "x.npy", IMAGE)
    np.savez(root / "samples/0.npz", x=IMAGE)
    compiling = ["ingot", "compile", root / "onnx/m.onnx", "-o", root / "m.ingot"]
    quantizing = ["--quantize", "int8", "--calibrate", root / "samples"]
    call(*compiling, *quantizing, "--save-ranges", root / "ranges.json")
    call(*compiling)
    return root
