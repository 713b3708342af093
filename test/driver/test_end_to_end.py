"""What a user meets: executables, dynamic sizes, and runs that have to be refused."""

import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

from test.harness import ROOT, Module, call

DIGITS = ROOT / "examples/digits.onnx"

LOOKUP = """
<ir_version: 10, opset_import: ["" : 18]>
lookup (int64[batch, seq] ids, float[batch, length] mask) => (float y)
<float[4] table = {10, 11, 12, 13}> {
  ["embed"] found = Gather(table, ids)
  ["apply"] y = Mul(found, mask)
}
"""


@pytest.fixture(scope="module")
def lookup(tmp_path_factory):
    return Module(
        onnx.parser.parse_model(LOOKUP), tmp_path_factory.mktemp("m"), "--dim", "seq=0..8"
    )


def test_an_executable_stands_alone(tmp_path):
    program = tmp_path / "digits"
    call("ingot", "compile", DIGITS, "--emit", "exe", "-o", program)
    headers = subprocess.check_output(["llvm-readelf-22", "--needed-libs", program], text=True)
    needed = {word.split(".so")[0] for word in headers.split() if ".so" in word}
    assert "libc" in needed
    assert needed <= {"libc", "libm", "libstdc++", "libgcc_s", "ld-linux-x86-64"}

    session = onnxruntime.InferenceSession(DIGITS)
    name = session.get_inputs()[0].name
    for batch in [1, 7]:
        feeds = {name: np.random.default_rng(batch).random((batch, 1, 8, 8), np.float32)}
        np.savez(tmp_path / "in.npz", **feeds)
        arguments = ["--inputs", "in.npz", "--output", "out.npz"]
        subprocess.run([program, *arguments], cwd=tmp_path, env={}, check=True)
        (actual,) = np.load(tmp_path / "out.npz").values()
        np.testing.assert_allclose(actual, session.run(None, feeds)[0], rtol=1e-4, atol=1e-7)


def test_a_model_and_its_module_are_described_alike(tmp_path):
    call("ingot", "compile", DIGITS, "-o", tmp_path / "m.ingot")
    model, module = (
        json.loads(call("ingot", "inspect", path, "--json").stdout)
        for path in [DIGITS, tmp_path / "m.ingot"]
    )
    for key in ["inputs", "outputs", "fingerprint"]:
        assert model[key] == module[key]
    assert module["placement"] == {"cpu": 1}


@pytest.mark.parametrize("shape", [(1, 1), (3, 8), (0, 5), (2, 0)])
def test_one_module_serves_every_size(lookup, shape):
    ids = np.arange(np.prod(shape)).reshape(shape) % 4
    y = lookup.run({"ids": ids, "mask": np.full(shape, 2, np.float32)})["y"]
    np.testing.assert_array_equal(y, np.float32(20 + 2 * ids), strict=True)


IDS, MASK = np.zeros((2, 3), np.int64), np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("feeds", "causes"),
    [
        ({"id": IDS, "mask": MASK}, ["'id'", "ids"]),
        ({"ids": IDS}, ["mask"]),
        ({"ids": IDS.astype(np.int32), "mask": MASK}, ["ids", "int32", "int64"]),
        ({"ids": IDS[0], "mask": MASK}, ["ids", "[3]", "[batch, seq]"]),
        ({"ids": IDS, "mask": MASK[:1]}, ["mask", "batch"]),
        ({"ids": np.tile(IDS, 3), "mask": np.tile(MASK, 3)}, ["ids", "9", "8"]),
        (
            {"ids": IDS, "mask": MASK[:, :2]},
            ["node apply: mul", "seq = 3 and length = 2", "length is axis 1 of input 'mask'"],
        ),
        ({"ids": IDS + 4, "mask": MASK}, ["node embed: gather: index 4 is out of range"]),
        ({"ids": IDS - 2**62, "mask": MASK}, [f"index {-(2**62)} is out of range"]),
    ],
)
def test_a_bad_input_is_refused_with_its_cause(lookup, feeds, causes):
    message = lookup.refuse(feeds)
    for cause in causes:
        assert cause in message
