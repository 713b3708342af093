"""Data as people save it gives the clean result, or a message that names the cause."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ingot
from test import saved_files
from test.harness import BIN, TOOLKIT, Module, call
from test.saved_files import BIAS, IMAGE, INDEX, RESULT


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return saved_files.write_all(tmp_path_factory.mktemp("originals"))


@pytest.fixture(autouse=True)
def copies(originals, tmp_path, monkeypatch):
    """Each test works in a copy, which has spaces and Chinese in its path and holds TMPDIR."""
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "我的 模型"))
    (temporary := Path.cwd() / "临时 文件").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))


def output(command):
    return call("ingot", *command.split()).stdout


def refusal(command):
    return call("ingot", *command.split(), status=1).stderr


def assert_right(actual, tolerance=1e-5):
    np.testing.assert_allclose(actual, RESULT, atol=tolerance, strict=True)


SHOW = "--emit graph -o -"
CALIBRATE = f"compile onnx/m.onnx {SHOW} --quantize int8 --calibrate samples"
FREEZE = f"compile onnx/m.onnx {SHOW} --freeze x=x.npy"
RANGES = f"compile onnx/m.onnx {SHOW} --quantize int8 --ranges ranges.json"
WEIGHTS = f"compile pir {SHOW} --partial-weights --weights"

# Arrays

#: Each of these reads the array that `save` writes.
ARRAY_READERS = [
    "run m.ingot --input x=x.npy",
    "run m.ingot --inputs samples/0.npz",
    CALIBRATE,
    FREEZE,
]
BENCH = "bench m.ingot --runs 1 --inputs samples/0.npz"


def save(array, savez=np.savez):
    np.save("x.npy", array)
    savez("samples/0.npz", x=array)


@pytest.mark.parametrize(
    ("array", "savez"),
    [
        (np.asfortranarray(IMAGE), np.savez),
        (IMAGE.astype(">f4"), np.savez),
        (np.asfortranarray(IMAGE.astype(">f4")), np.savez_compressed),
        (IMAGE, np.savez_compressed),
        (IMAGE, lambda path, x: np.savez(path, x)),
    ],
    ids=["fortran", "big-endian", "all three", "compressed", "arr_0"],
)
def test_arrays_that_are_converted(array, savez):
    clean = list(map(output, ARRAY_READERS))
    save(array, savez)
    assert list(map(output, ARRAY_READERS)) == clean
    assert "median" in output(BENCH)
    output("run m.ingot --inputs samples/0.npz -o y.npz")
    assert_right(np.load("y.npz")["y"])
    assert_right(ingot.load("m.ingot")(array))


BATCH, LAST = "the batch axis seems to be missing", "the channels seem to be last"
MISFITS = {
    "float64": (IMAGE.astype(np.float64), ["64", "astype"]),
    "int64": (IMAGE.astype(np.int64), ["64", "astype"]),
    "no batch": (IMAGE[0], [BATCH]),
    "channels last": (np.moveaxis(IMAGE, 1, -1), [LAST]),
    "a decoded image": (np.zeros((4, 5, 3), np.uint8), ["astype", BATCH, LAST]),
    "another size": (IMAGE[..., :2], ["[1, 3, 4, 2]"]),
}


@pytest.mark.parametrize("name", MISFITS)
def test_arrays_that_do_not_fit(name):
    array, causes = MISFITS[name]
    save(array)
    with pytest.raises(ingot.InvalidArgumentError) as calling:
        ingot.load("m.ingot")(array)
    with pytest.raises(ingot.CompileError) as calibrating:
        ingot.compile("onnx/m.onnx", quantize="int8", calibrate=[array])
    messages = [*map(refusal, [*ARRAY_READERS, BENCH]), str(calling.value), str(calibrating.value)]
    for message in messages:
        assert all(cause in message for cause in causes), message
        assert (BATCH in message, LAST in message) == (BATCH in causes, LAST in causes)


def test_mistakes_with_two_inputs(tmp_path):
    types = "!graph.tensor<f32[1, 4, 5, 3]>", "!graph.tensor<si32[2]>"
    module = Module(
        f"func.func @main(%a: {types[0]}, %b: {types[1]}) -> ({', '.join(types)}) "
        f"{{ return %a, %b : {', '.join(types)} }}",
        tmp_path,
    )
    message = module.refuse({"input0": IMAGE, "input1": np.int64([1, 2])})
    assert "the channels seem to be first" in message and "astype('int32')" in message
    assert "the arrays have no names" in module.refuse({"arr_0": IMAGE, "arr_1": IMAGE})
    np.savez("samples/0.npz", IMAGE, IMAGE)
    assert "the arrays have no names" in refusal(CALIBRATE)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"x": IMAGE}, "how NumPy saves a dict"),
        (IMAGE.astype(object), "pickled Python objects"),
        (np.zeros(2, [("x", "f4")]), "a structured array"),
        (IMAGE.astype(np.complex64), "'<c8' is not supported"),
    ],
    ids=["dict", "objects", "structured", "complex"],
)
def test_arrays_that_hold_no_plain_numbers(value, cause):
    save(value)
    for command in *ARRAY_READERS, BENCH:
        assert cause in refusal(command), command


def test_image_in_place_of_an_array():
    Path("cat.jpg").write_bytes(b"\xff\xd8\xff\xe0\0\x10JFIF\0")
    assert "it is an image" in refusal("run m.ingot --input x=cat.jpg")


# Text

TEXTS = {
    "m.mlir": f"compile m.mlir {SHOW}",
    "ranges.json": RANGES,
    "pir/model.json": f"compile pir {SHOW}",
    INDEX: f"{WEIGHTS} shards",
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_editors_save_it(name):
    def result():
        # A model's fingerprint follows its text.
        return [line for line in output(TEXTS[name]).splitlines() if "fingerprint" not in line]

    clean, text = result(), Path(name).read_text()
    for encoding, newline in ("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8-sig", "\r\n"):
        Path(name).write_text(text, encoding, newline=newline)
        assert result() == clean
    Path(name).write_text(f"\n{text}\n\n")
    assert result() == clean
    for encoding in "utf-16", "utf-16-le", "utf-16-be":
        Path(name).write_text(text, encoding)
        assert "UTF-16; save it as UTF-8" in refusal(TEXTS[name])


def test_json_with_its_keys_in_another_order():
    for name in "ranges.json", "pir/model.json":
        clean, document = output(TEXTS[name]), json.loads(Path(name).read_text())
        Path(name).write_text(json.dumps(dict(reversed(document.items())), indent=4))
        assert output(TEXTS[name]) == clean


# Downloads

#: Each file, and a command that reads it.
READERS = [
    *TEXTS.items(),
    ("onnx/m.onnx", "inspect onnx/m.onnx"),
    ("onnx/w.bin", "inspect onnx/m.onnx"),
    ("mindir/model.mindir", "inspect mindir/model.mindir"),
    ("mindir/model_variables/data_0", "inspect mindir/model.mindir"),
    ("pir/model.json", "inspect pir/model"),
    ("pir/model.pdiparams", "inspect pir"),
    ("legacy/model.pdmodel", "inspect legacy"),
    (f"separate/{BIAS}", "inspect separate"),
    (f"variables/{BIAS}", f"compile legacy {SHOW} --weights variables"),
    ("shards/part.safetensors", f"{WEIGHTS} shards/part.safetensors"),
    ("shards/part.safetensors", f"{WEIGHTS} {INDEX}"),
    ("x.npy", "run m.ingot --input x=x.npy"),
    ("x.npy", FREEZE),
    ("samples/0.npz", BENCH),
    ("samples/0.npz", CALIBRATE),
    ("m.ingot", "run m.ingot --input x=x.npy"),
    ("m.ingot", "bench m.ingot"),
    ("m.ingot", "inspect m.ingot"),
]
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'5e' * 32}\nsize 1024\n"
#: All but the last two are longer than the ONNX model's weights, and so could pass for them.
STAND_INS = [
    (POINTER, "a Git LFS pointer"),
    (POINTER.replace("\n", "\r\n"), "a Git LFS pointer"),
    ("\n<!DOCTYPE html>\n<html><title>404</title></html>\n", "a web page"),
    ('<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "a server's error"),
    ("Entry not found", "a server's error"),
    ("", "empty"),
]


@pytest.mark.parametrize(("name", "command"), READERS)
def test_failed_downloads(name, command):
    def reason():
        return refusal(command).replace(str(Path.cwd()), "")

    whole = Path(name).read_bytes()
    for contents, cause in STAND_INS:
        Path(name).write_bytes(contents.encode())
        assert cause in reason()
    Path(name).write_bytes(whole[: len(whole) // 2])
    # MLIR's parser says where the text stops making sense.
    assert ("m.mlir:2:" if name == "m.mlir" else "truncated") in reason()


def test_failed_downloads_in_python():
    for name, error, read in [
        ("m.ingot", ingot.InvalidModuleError, lambda: ingot.load("m.ingot")),
        ("onnx/w.bin", ingot.CompileError, lambda: ingot.compile("onnx/m.onnx")),
        (INDEX, ingot.CompileError, lambda: ingot.compile("pir", weights="shards")),
    ]:
        Path(name).write_text(POINTER)
        with pytest.raises(error, match="a Git LFS pointer"):
            read()


# Paths

QUANTIZED = ["--quantize", "int8", "--calibrate", "校准 数据"]


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ([], 1e-5),
        ([*QUANTIZED, "--save-ranges", "范 围.json"], 0.2),
        (["--target", "cuda", "--cuda-toolkit", "工具 包"], 1e-5),
        (["--target", "npu", "--dim", "n=1", "--vela", "./编译 器", *QUANTIZED], 0.2),
    ],
    ids=["cpu", "int8", "ptxas", "vela"],
)
def test_paths_with_spaces_and_chinese(options, tolerance):
    saved_files.write_onnx(Path("模 型.onnx"), "权 重.bin")
    Path("samples").rename("校准 数据")
    Path("x.npy").rename("输 入.npy")
    Path("工具 包").symlink_to(TOOLKIT)
    Path("编译 器").symlink_to(TOOLKIT.parents[4] / "bin/vela")
    call("ingot", "compile", "模 型.onnx", "--strict", "--emit", "exe", "-o", "程 序", *options)
    simulators = {
        f"INGOT_{kind.upper()}_SIMULATOR": str(BIN.parent / f"lib/libingot-{kind}-simulator.so")
        for kind in ("cuda", "npu")
    }
    command = ["./程 序", "--input", "x=输 入.npy", "-o", "结 果.npz", "--simulate"]
    subprocess.run(command, env=os.environ | simulators, check=True)
    assert_right(np.load("结 果.npz")["y"], tolerance)
    assert ('"cubin": true' in call("ingot", "inspect", "程 序", "--json").stdout) == (
        "cuda" in options
    )


def test_paths_in_python_and_in_messages():
    saved_files.write_onnx(Path("模 型.onnx"), "权 重.bin")
    ingot.compile("模 型.onnx", quantize="int8", calibrate=[IMAGE]).save("模 块.ingot")
    assert_right(ingot.load("模 块.ingot")(IMAGE), 0.2)
    Path("权 重.bin").unlink()
    with pytest.raises(ingot.CompileError, match=r"^模 型\.onnx: .*权 重\.bin': No such file"):
        ingot.compile("模 型.onnx")
