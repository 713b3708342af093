"""Compiles and runs models through Ingot's own programs, as a user would."""

import os
import subprocess
from pathlib import Path

import numpy as np

from conformance.modules import compile_once

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("INGOT_BUILD", ROOT / "build")) / "bin"
#: The CUDA toolkit that requirements/dev.txt installs, which all environments use.
TOOLKIT = next(ROOT.glob(".venv/lib/python3*/site-packages/nvidia/cu13"))
#: Modules that are compiled with these options run in the simulator.
CUDA = ["--target", "cuda", "--strict", "--cuda-toolkit", str(TOOLKIT)]


def call(program, *arguments, status=0):
    """Runs one of the programs, and insists on its exit status."""
    command = [BIN / program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == status, f"exit status {done.returncode}\n{done.stderr}"
    return done


def write_model(model, folder):
    """`model` is an ONNX model, text in the graph dialect, or a file already."""
    if isinstance(model, Path):
        return model
    if isinstance(model, str):
        path = folder / "model.mlir"
        path.write_text(model)
    else:
        path = folder / "model.onnx"
        path.write_bytes(model.SerializeToString())
    return path


class Module:
    """A compiled model, which lies in `folder` with its inputs and outputs."""

    def __init__(self, model, folder, *options):
        self.folder = folder
        self.path = folder / "model.ingot"
        self.simulated = "cuda" in options or "npu" in options
        source = write_model(model, folder)

        def compile_afresh():
            return call("ingot", "compile", source, "-o", self.path, *options).stderr

        # A file, an option that names one, or external data has the compiler read or write others.
        words = [str(option) for option in options]
        names_file = any({"/", "."} & set(word) for word in words if word != str(TOOLKIT))
        if source is model or names_file or b"location" in source.read_bytes():
            self.warnings = compile_afresh()
        else:
            self.warnings = compile_once(BIN, [source], words, self.path, compile_afresh)

    def call(self, feeds, threads, status):
        inputs, outputs = self.folder / "in.npz", self.folder / "out.npz"
        outputs.unlink(missing_ok=True)
        np.savez(inputs, **feeds)
        arguments = ["--inputs", inputs, "--output", outputs, "--threads", threads]
        arguments += ["--simulate"] * self.simulated
        return call("ingot-run", "run", self.path, *arguments, status=status), outputs

    def run(self, feeds, threads=2):
        """The outputs by name, in the model's order."""
        _, outputs = self.call(feeds, threads, status=0)
        with np.load(outputs) as arrays:
            return dict(arrays)

    def refuse(self, feeds):
        """The message of a run that must fail, and must leave no output."""
        done, outputs = self.call(feeds, threads=2, status=1)
        assert not outputs.exists()
        return done.stderr


def export(model, folder, *options):
    """The path of what `--emit onnx` writes."""
    path = folder / "exported.onnx"
    call("ingot", "compile", write_model(model, folder), "--emit", "onnx", "-o", path, *options)
    return path


def compile_and_run(model, feeds, folder, *options):
    return Module(model, folder, *options).run(feeds)
