"""Offsets past 32 bits, in a data file, in a weight and in the compiled module."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

from test.harness import Module, export

GIB = 1 << 30
WIDTH = 1024


def external(name, rows, offset):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[rows, WIDTH])
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": "weights.bin", "offset": offset}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def test_weights_beyond_two_and_four_gibibytes(tmp_path):
    row_bytes = 4 * WIDTH
    two, four = 2 * GIB // row_bytes, 4 * GIB // row_bytes
    rows = np.array([0, two - 1, two, four - 1, four, four + 7])
    length = four + 8
    values = np.random.default_rng(0).standard_normal((len(rows) + 1, WIDTH)).astype(np.float32)
    # The file is sparse. A small tensor follows the table.
    with (tmp_path / "weights.bin").open("wb") as file:
        for row, value in zip([*rows, length], values, strict=True):
            file.seek(row * row_bytes)
            file.write(value.tobytes())
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "rows"], ["picked"]),
            helper.make_node("Add", ["picked", "shift"], ["y"]),
        ],
        "g",
        [helper.make_tensor_value_info("rows", TensorProto.INT64, ["n"])],
        [helper.make_empty_tensor_value_info("y")],
        [external("table", length, 0), external("shift", 1, length * row_bytes)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    try:
        result = Module(model, tmp_path).run({"rows": rows})["y"]
    finally:
        # pytest keeps its last few folders, and the module is not sparse.
        (tmp_path / "model.ingot").unlink(missing_ok=True)
    np.testing.assert_array_equal(result, values[:-1] + values[-1])


def test_an_export_beyond_two_gibibytes_has_a_data_file(tmp_path):
    length = 2 * GIB // (4 * WIDTH) + 1
    values = np.random.default_rng(0).standard_normal((2, WIDTH)).astype(np.float32)
    with (tmp_path / "weights.bin").open("wb") as file:
        file.seek((length - 1) * 4 * WIDTH)
        file.write(values.tobytes())
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "ids"], ["found"]),
            helper.make_node("Add", ["found", "bias"], ["y"]),
        ],
        "large",
        [helper.make_tensor_value_info("ids", TensorProto.INT64, [1])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, WIDTH])],
        [external("table", length, 0), external("bias", 1, length * 4 * WIDTH)],
    )
    path = export(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), tmp_path)
    data = path.with_suffix(".onnx.data")
    try:
        assert path.stat().st_size < 4096
        onnx.checker.check_model(path, full_check=True)
        [y] = onnxruntime.InferenceSession(path).run(None, {"ids": np.int64([-1])})
        np.testing.assert_array_equal(y[0], values[0] + values[1])
    finally:
        data.unlink()
