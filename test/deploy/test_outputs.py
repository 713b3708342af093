"""Outputs are the same wherever they are made, and appear whole or not at all."""

import json
import os
import resource
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest

from test.deploy.deploying import AARCH64, DIGITS, emit, run
from test.driver.named_models import parse, save_samples
from test.harness import BIN, CUDA, ROOT, call, export, write_model

QUANTIZED = ["--quantize", "int8", "--calibrate", "samples.npz"]
BUILDS = {
    "fleet": ["-o", "m.ingot", "--cpu", "x86-64-v2,x86-64-v4", *QUANTIZED],
    "cuda": ["-o", "m.ingot", *CUDA],
    "npu": ["-o", "m.ingot", "--target", "npu", "--dim", "batch=1", *QUANTIZED],
    "exe": ["--emit", "exe", "-o", "m", "--external-weights"],
    "arm-exe": ["--emit", "exe", "-o", "m", *AARCH64],
    "shared": ["--emit", "shared", "-o", "libm2.so"],
    "static": ["--emit", "static", "-o", "libm2.a", *AARCH64],
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("options", BUILDS.values(), ids=BUILDS)
def test_the_same_bytes_from_anywhere_and_no_path_in_them(options, tmp_path):
    first_core = min(os.sched_getaffinity(0))
    ways = {"here": [], "some other/place": ["taskset", "--cpu-list", first_core]}
    made = []
    for name, launcher in ways.items():
        folder = tmp_path / name
        folder.mkdir(parents=True)
        (folder / "net.onnx").write_bytes(DIGITS.read_bytes())
        save_samples(folder, image=np.random.default_rng(0).random((4, 1, 8, 8), np.float32))
        words = [
            folder / w if launcher and w in ("samples.npz", "m", "libm2.so") else w for w in options
        ]
        model = folder / "net.onnx" if launcher else "net.onnx"
        environment = os.environ | {"TMPDIR": str(folder), "TZ": f"UTC+{len(made)}"}
        run(*launcher, BIN / "ingot", "compile", model, *words, cwd=folder, env=environment)
        made.append(contents(folder))
    assert [name for name in made[0] if made[0][name] != made[1].get(name)] == []
    assert made[0].keys() == made[1].keys()
    for name, data in made[1].items():
        assert [p for p in (tmp_path, ROOT, BIN.parent) if os.fsencode(p) in data] == [], name


@pytest.fixture
def earlier(tmp_path):
    """A folder with a library, its header and its weights, and the command that replaces them."""
    folder = tmp_path / "out"
    folder.mkdir()
    emit(DIGITS, "shared", folder / "libm2.so", "--external-weights")
    model = parse("g (float[1, 64] x) => (float[1, 64] y) { y = MatMul(x, w) }", w=(64, 64))
    options = ["--emit", "shared", "--external-weights", "-o", folder / "libm2.so"]
    return folder, [BIN / "ingot", "compile", write_model(model, tmp_path), *options]


def test_running_out_of_room_replaces_none_of_the_files(earlier):
    """The weights fit under the limit, and the library does not."""
    folder, command = earlier
    before = contents(folder)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "File too large" in run(*command, status=1, preexec_fn=limit).stderr
    assert contents(folder) == before


def test_a_last_file_that_cannot_be_written_keeps_the_first(earlier):
    folder, command = earlier
    (folder / "m2.h").unlink()
    before = contents(folder)
    (folder / "m2.h").symlink_to("/dev/full")
    assert "m2.h': No space left on device" in run(*command, status=1).stderr
    (folder / "m2.h").unlink()
    assert contents(folder) == before


def hear_ctrl_c():
    """A shell has the commands that it starts in the background ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_at_any_moment_leaves_the_old_set_or_the_new(earlier, tmp_path):
    folder, command = earlier
    before, start = contents(folder), time.monotonic()
    run(*command)
    after, duration = contents(folder), time.monotonic() - start
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    environment, statuses = os.environ | {"TMPDIR": str(scratch)}, set()
    for share in np.linspace(0, 1.1, 12):
        for name, data in before.items():
            (folder / name).write_bytes(data)
        with subprocess.Popen(command, env=environment, preexec_fn=hear_ctrl_c) as process:
            time.sleep(share * duration)
            process.send_signal(signal.SIGINT)
        statuses.add(process.returncode)
        assert contents(folder) in (before, after)
        assert contents(scratch) == {}
    assert -signal.SIGINT in statuses


def test_metadata_comes_from_the_model_and_the_options(tmp_path):
    model = onnx.load(DIGITS)
    own = {"names": "{0: 'zero'}", "version": "1", "structure": "not JSON", "my_hash": "x"}
    onnx.helper.set_model_props(model, own)
    (tmp_path / "labels.txt").write_bytes("\ufeffcat\r\n狗\r\n".encode())
    options = ["--metadata", "version=a=2", "--metadata", f"labels=@{tmp_path / 'labels.txt'}"]
    expected = own | {"version": "a=2", "labels": "cat\n狗\n"}

    module = emit(write_model(model, tmp_path), "module", tmp_path / "m.ingot", *options)
    description = json.loads(call("ingot", "inspect", module, "--json").stdout)
    stored = description["metadata"].items()
    assert {key[6:]: text for key, text in stored if key.startswith("model.")} == expected
    assert "structure" not in description
    exported = onnx.load(export(model, tmp_path, *options))
    assert {entry.key: entry.value for entry in exported.metadata_props} == expected
