"""Compiling files, with each option, and saving and loading the result."""

import re
import tomllib
from importlib import metadata

import numpy as np
import pytest
import torch

import ingot
from test.harness import CUDA, ROOT, TOOLKIT, call
from test.python import samples
from test.python.samples import BIAS, IDS, SUM

PRODUCT = """
g (float[n, 2] x, float[2] bias) => (float[n, 2] y) {
  w = Constant <value = float[2, 2] {1, 2, 3, 4}> ()
  product = MatMul (x, w)
  y = Add (product, bias)
}"""
FOR_CUDA = {"target": "cuda", "strict": True, "cuda_toolkit": TOOLKIT}


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"precision": None}, []),
        ({"cpu": "x86-64-v2"}, ["--cpu", "x86-64-v2"]),
        ({"precision": "bf16"}, ["--precision", "bf16"]),
        ({"optimize": False}, ["-O0"]),
        ({"shape": {"x": (3, 2)}}, ["--shape", "x=3x2"]),
        ({"dim": {"n": 3}}, ["--dim", "n=3"]),
        ({"dim": {"x:0": (1, 8)}}, ["--dim", "x:0=1..8"]),
        ({**FOR_CUDA, "cuda_arch": "sm_90"}, [*CUDA, "--cuda-arch", "sm_90"]),
    ],
)
def test_gives_the_bytes_of_the_command_line(onnx_file, tmp_path, options, flags):
    path = onnx_file(PRODUCT)
    ingot.compile(path, **options).save(tmp_path / "python")
    call("ingot", "compile", path, "-o", tmp_path / "command", *flags)
    assert (tmp_path / "python").read_bytes() == (tmp_path / "command").read_bytes()


def test_metadata_and_several_cpus(onnx_file):
    given = {"labels": "@cat\n狗", "-odd key": "", "ends": "\ufeff\r\n\r\r\n"}
    model = ingot.compile(onnx_file(samples.LOOKUP), metadata=given, cpu=["x86-64", "x86-64-v2"])
    assert {key: model.metadata[f"model.{key}"] for key in given} == given
    assert model(np.int64([2]), np.float32([1]))[0] == [21]
    with pytest.raises(TypeError, match="must be a string"):
        ingot.compile(onnx_file(samples.LOOKUP), metadata={"labels": ["cat"]})


def test_writes_a_report_with_a_profile(onnx_file, tmp_path):
    path, page, trace = onnx_file(PRODUCT), tmp_path / "report.html", tmp_path / "trace.json"
    module, inputs = tmp_path / "model.ingot", tmp_path / "in.npz"
    ingot.compile(path, report=page).save(module)
    assert '"timedCalls"' not in page.read_text()
    np.savez(inputs, x=np.float32([[1, 1]]), bias=np.float32([1, 2]))
    call("ingot", "run", module, "--inputs", inputs, "--profile", trace)
    ingot.compile(path, report=page, profile=trace)
    assert '"timedCalls"' in page.read_text()
    with pytest.raises(ingot.CompileError, match="compiled with other options"):
        ingot.compile(path, report=page, profile=trace, optimize=False)


def test_turns_winograd_off(onnx_file, tmp_path):
    path = onnx_file("""
    g (float[1, 32, 24, 24] x, float[32, 32, 3, 3] w) => (float[1, 32, 22, 22] y) {
      y = Conv (x, w)
    }""")
    filters = np.ones((32, 32, 3, 3), np.float32)
    sizes = {}
    for winograd in (False, True):
        ingot.compile(path, freeze={"w": filters}, winograd=winograd).save(tmp_path / "model")
        sizes[winograd] = (tmp_path / "model").stat().st_size
    # Its filters are 6 by 6 in place of 3 by 3.
    assert sizes[False] < 4 * filters.nbytes < sizes[True]


def test_has_every_option_of_the_command_line():
    flags = set(
        re.findall(r"^ +(?:-o, )?--([a-z-]+)", call("ingot", "compile", "--help").stdout, re.M)
    )
    of_other_outputs = {"output", "emit", "name", "external-weights", "print-locations", "help"}
    names = {flag.removeprefix("no-").replace("-", "_") for flag in flags - of_other_outputs}
    assert names | {"optimize"} == ingot.CompileOptions.__annotations__.keys()


@pytest.mark.parametrize("convert", [np.float32, torch.tensor])
def test_freezes_an_input(onnx_file, convert):
    model = ingot.compile(str(onnx_file(PRODUCT)), freeze={"bias": convert([10.0, 20.0])})
    assert model(np.float32([[1, 1]])).tolist() == [[14, 26]]


def test_tries_a_file_on_examples_and_keeps_its_dynamic_sizes(onnx_file):
    path = onnx_file(samples.LOOKUP)
    assert ingot.compile(path, (IDS[:2], BIAS[:2]))(IDS, BIAS)[0].tolist() == SUM
    with pytest.raises(ingot.InvalidArgumentError, match="'bias' has type int64"):
        ingot.compile(path, {"ids": IDS, "bias": IDS})


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"presicion": "f16"}, TypeError, "no option 'presicion'; did you mean 'precision'"),
        ({"quantize": "int3"}, ingot.InvalidArgumentError, "int3"),
        ({"calibrate": []}, TypeError, "add quantize="),
        ({"dim": "n=3"}, TypeError, "'dim' must be a dict"),
        ({"dynamic_shapes": {}}, TypeError, "fix or bound them with dim="),
        ({"precision": "f8"}, ingot.InvalidArgumentError, "f8"),
        ({"threads": -1}, ingot.InvalidArgumentError, "cannot use -1 threads"),
        ({"dim": {"batch": 3}}, ingot.CompileError, "batch"),
    ],
)
def test_wrong_options(onnx_file, options, error, message):
    with pytest.raises(error, match=message):
        ingot.compile(onnx_file(PRODUCT), **options)


def test_errors_carry_the_compilers_message(onnx_file):
    path = onnx_file("g (float[2] x) => (float[2] y) { y = Warp (x) }")
    with pytest.raises(ingot.CompileError) as error:
        ingot.compile(path)
    assert str(error.value) == call("ingot", "compile", path, "-o", "-", status=1).stderr.strip()
    with pytest.raises(ingot.CompileError, match=r"absent\.onnx.*No such file"):
        ingot.compile("absent.onnx")
    with pytest.raises(TypeError, match="but is of type bytes"):
        ingot.compile(path.read_bytes())


def test_saves_over_its_own_file_and_after_that_is_gone(lookup, tmp_path):
    first, second = tmp_path / "first.ingot", tmp_path / "second.ingot"
    lookup.save(first)
    model = ingot.load(first, threads=1)
    model.save(str(first))
    first.unlink()
    model.save(second)
    assert model(IDS, BIAS)[0].tolist() == SUM
    assert ingot.load(second, verify=True).fingerprint == lookup.fingerprint
    assert list(tmp_path.iterdir()) == [second]


def test_failed_save_leaves_nothing(lookup, tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError, match="folder"):
        lookup.save(tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


def test_load_refuses(lookup, tmp_path):
    path = tmp_path / "m.ingot"
    with pytest.raises(FileNotFoundError):
        ingot.load(path)
    lookup.save(path)
    with pytest.raises(TypeError, match="no option 'target'"):
        ingot.load(path, target="cuda")
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ingot.InvalidModuleError, match=r"m\.ingot: the module is truncated"):
        ingot.load(path)


def test_needs_no_torch(onnx_file, tmp_path):
    script = """
        import sys, numpy, ingot
        ingot.compile(sys.argv[1]).save(sys.argv[2])
        total, _ = ingot.load(sys.argv[2])(numpy.int64([2]), numpy.float32([1]))
        print(total, "torch" in sys.modules)
    """
    assert samples.run(script, onnx_file(samples.LOOKUP), tmp_path / "m.ingot") == "[21.] False"


def test_runs_the_program():
    process = samples.start(
        "import runpy; runpy.run_module('ingot', run_name='__main__')", "--version"
    )
    assert samples.finish(process) == f"ingot {ingot.__version__}"


def test_the_build_has_the_entry_point_of_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (entry,) = metadata.entry_points(group="torch_dynamo_backends", name="ingot")
    assert entry.value == project["entry-points"]["torch_dynamo_backends"]["ingot"]
