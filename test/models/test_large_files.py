"""Offsets past 32 bits, in a data file, in a weight and in the compiled module."""

import numpy as np
from onnx import TensorProto, helper

from test.harness import Module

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
