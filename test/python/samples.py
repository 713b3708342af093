"""Small ONNX models, and a way to run Python in a process of its own."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import onnx

from test.harness import ROOT

LOOKUP = """
lookup (int64[n] ids, float[n] bias) => (float[n] sum, int64[1, m] where) {
  table = Constant <value = float[4] {0, 10, 20, 30}> ()
  found = Gather (table, ids)
  sum = Add (found, bias)
  where = NonZero (sum)
}"""
IDS, BIAS, SUM = np.int64([3, 0, 1]), np.float32([0.5, 0, -1]), [30.5, 0, 9]

HISTORY = """
history (float[n] x, float[p] past) => (float[t] all, float[t] present) {
  present = Concat <axis = 0> (past, x)
  all = Neg (present)
}"""


def write(text, folder):
    path = folder / "model.onnx"
    onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 18]>' + text), path)
    return path


def start(script, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def finish(process):
    """What it printed. It must succeed."""
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output.strip()


def run(script, *arguments):
    return finish(start(script, *arguments))
