"""What fuzzing and reading found in the readers, run through the targets of the ordinary build."""

import pytest

from test.fuzz import models, seeds
from test.fuzz.formats import field, pack
from test.fuzz.models import aten, meta, mindir_constant, mindir_node, pir_op, pir_value
from test.harness import call


def replay(target, files, folder):
    """The word "read", or the reader's errors."""
    (folder / "input").write_bytes(pack(files))
    return call(f"ingot-fuzz-{target}", folder / "input").stdout.removeprefix(f"{folder}/input: ")


def scatter_of_too_few_updates():
    def tensor(name, dtype, count):
        stored = field(1, count) + field(2, dtype) + field(7, name) + field(9, bytes(4 * count))
        return field(3, stored)

    nodes = tensor("indices", 6, 3) + tensor("updates", 1, 2) + mindir_constant("axis", 0)
    nodes += mindir_node("ScatterAddExt", "y", "x", "axis", "indices", "updates")
    return models.mindir(nodes, "ScatterAddExt", shape=[4])


def with_stack_trace(trace):
    node = aten("aten.relu.default", "y", self="x") | {"metadata": {"stack_trace": trace}}
    return models.torch(node, x=meta(), y=meta())


FINDINGS = {
    "empty union": (
        models.torch(aten("aten.relu.default", "y", self={"as_sym_int": {}})),
        "'as_sym_int' is not a union",
    ),
    "scatter": (scatter_of_too_few_updates(), "the slice must end inside the input"),
    "triangle of rank 0": (
        models.torch(
            aten("aten.tril_indices.default", "y", row=2, col=2), inputs="", y=meta(dtype=5)
        ),
        "tril_indices: must give a matrix",
    ),
    "triangle of a negative width": (
        models.torch(
            aten("aten.tril_indices.default", "y", row=3, col=-4), inputs="", y=meta(2, 3, dtype=5)
        ),
        "an extent cannot be negative",
    ),
    "unpacked past the limit": (
        models.onnx(
            """g (uint8[16777216, 16777216] t, int64[1] i, float[16777216, 262144] s) => (float y) {
                y = com.microsoft.GatherBlockQuantized(t, i, s) }"""
        ),
        "is too large; the limit is 2^48 elements",
    ),
    "widened at the limit": (
        models.torch(
            aten("aten.rms_norm.default", "y", input="x", normalized_shape=[2**47]),
            x=meta(2**47, dtype=6),
            y=meta(2**47, dtype=6),
        ),
        "read",
    ),
    "least quantized integer": (
        models.torch(
            aten(
                "aten.fake_quantize_per_tensor_affine_cachemask.default",
                "z y",
                self="x",
                scale=1.0,
                zero_point=0,
                quant_min=-(2**63),
                quant_max=0,
            ),
            x=meta(),
            z=meta(),
            y=meta(dtype=12),
        ),
        "the range from -9223372036854775808 to 0 is too wide",
    ),
    "immense negative scale": (
        models.torch(
            aten(
                "aten.upsample_nearest1d.vec", "y", input="x", scale_factors={"as_floats": [-1e30]}
            ),
            x=meta(1, 1, 2),
            y=meta(1, 1, 4),
        ),
        "read",
    ),
    "infinite scale of nothing": (
        models.pir(
            [pir_value(1, [1, 1, 0, 0])],
            pir_op("nearest_interp", [1], pir_value(2, [1, 1, 1, 1]), scale=1e300),
        ),
        "nearest_interp: the result is too large",
    ),
    "file name that is no UTF-8": (with_stack_trace('File "\udcc4\U0001f400.py", line 1'), "read"),
}


@pytest.mark.parametrize("name", FINDINGS)
def test_finding(name, tmp_path):
    files, outcome = FINDINGS[name]
    printed = replay("model", files, tmp_path)
    assert printed == "read\n" if outcome == "read" else outcome in printed, printed


def safetensors(header):
    return {"header": header, "weights": bytes(4)}


@pytest.mark.parametrize(
    ("target", "sound", "damaged", "message"),
    [
        (
            "checkpoint",
            safetensors(b'{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'),
            safetensors(b'{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}}'),
            "the shape of 'w' does not fill its 4 bytes",
        ),
        (
            "ranges",
            {"ranges": b'{"ingot_ranges": 1, "ranges": {"x": [0, 1]}}'},
            {"ranges": b'{"ingot_ranges": 1, "ranges": {"x": [1, 0]}}'},
            "must be [least, greatest]",
        ),
    ],
    ids=["checkpoint", "ranges"],
)
def test_a_target_reaches_its_reader(target, sound, damaged, message, tmp_path):
    assert replay(target, sound, tmp_path) == "read\n"
    assert message in replay(target, damaged, tmp_path)


def test_a_changed_entry_gets_past_the_archive_checksum(tmp_path):
    files = next(seed for seed in seeds.numpy_seeds(tmp_path) if "x.npz:a.npy" in seed)
    assert replay("numpy", files, tmp_path) == "read\n"
    files["x.npz:a.npy"] = files["x.npz:a.npy"].replace(b"b1", b"U9")
    assert "its type '|U9' is not supported" in replay("numpy", files, tmp_path)


def test_a_changed_header_gets_past_the_module_checksum(tmp_path):
    files = next(seeds.artifact_seeds(tmp_path))
    assert replay("artifact", files, tmp_path) == "read\n"
    files["header"] = files["header"].replace(b"scores", b"logits")
    assert "two outputs are named 'logits'" in replay("artifact", files, tmp_path)


@pytest.mark.parametrize("make", [seeds.paddle_seeds, seeds.mindir_seeds])
def test_nearly_all_seeds_are_sound(make, tmp_path):
    inputs = []
    for index, files in enumerate(list(make(tmp_path))[::8]):
        inputs.append(tmp_path / f"input{index}")
        inputs[-1].write_bytes(pack(files))
    assert call("ingot-fuzz-model", *inputs).stdout.count(": read\n") > 0.9 * len(inputs) > 50
