"""`pip install .` into a new environment, which then works away from the checkout."""

import subprocess
import sys

from test.harness import ROOT
from test.python import samples

SCRIPT = """
import importlib.metadata, importlib.resources, importlib.util, numpy, ingot
assert importlib.util.find_spec("torch") is None
assert importlib.metadata.version("ingot") == ingot.__version__
assert importlib.metadata.entry_points(group="torch_dynamo_backends", name="ingot")
assert importlib.resources.files(ingot).joinpath("py.typed").is_file()
inputs = numpy.int64([2]), numpy.float32([1])
ingot.compile("model.onnx").save("model.ingot")
on_gpu = ingot.compile("model.onnx", target="cuda", cuda_toolkit="none", simulate=True)
print(ingot.load("model.ingot")(*inputs)[0], on_gpu(*inputs)[0])
"""


def test_installs_and_compiles(tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "venv")
    run(programs / "pip", "install", "--quiet", ROOT)
    samples.write(samples.LOOKUP, tmp_path)
    assert run(programs / "python", "-I", "-c", SCRIPT) == "[21.] [21.]\n"

    run(programs / "ingot", "compile", "model.onnx", "--emit", "exe", "-o", "model")
    assert "bias" in run(tmp_path / "model", "inspect")
    (compiler,) = tmp_path.glob("venv/lib/*/site-packages/ingot/bin/ingot")
    assert str(ROOT) not in run("ldd", compiler)
