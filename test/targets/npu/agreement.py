"""Runs a quantized model in three ways: as CPU code, as TOSA, and as a command stream."""

import json
import re
import sys

import numpy as np

from test.harness import ROOT, Module, call, write_model

# At the end, since the folder has packages with names such as `conformance`.
sys.path.append(str(ROOT / ".venv/tosa"))
from tosa_tools import tosa_reference_model as reference


def run_tosa(path, inputs):
    """The flat int8 results of Arm's reference model."""
    results, status = reference.run(path.read_bytes(), inputs)
    assert status == reference.GraphStatus.TOSA_VALID
    return [np.frombuffer(result.tobytes(), np.int8) for result in results]


def run_reference_model(model, feeds, folder):
    """For a model that is one region, and nothing else. The plan says which port is which."""
    source, tosa = write_model(model, folder), folder / "model.tosa"
    options = [source, "--target", "npu", "--strict", "--vela", "none"]
    call("ingot", "compile", *options, "--emit", "tosa", "-o", tosa)
    plan = call("ingot", "compile", *options, "--emit", "plan", "-o", "-").stdout
    names = dict(re.findall(r'(%\d+) = plan\.(?:input|output \d+) "(\w+)"', plan))
    for source, copy in re.findall(r"plan\.launch @map\w+\((%\d+)\) into (%\d+)", plan):
        names[source] = names[copy] = names.get(source) or names[copy]
    ((inputs, outputs, types),) = re.findall(r"launch @npu\w+\((.*?)\) into (.*?) {(.*?)->", plan)
    shapes = [json.loads(shape) for shape in re.findall(r"si8(\[.*?\])", types)]
    arrays = [feeds[names[x]].reshape(s) for x, s in zip(inputs.split(", "), shapes, strict=True)]
    return dict(zip((names[y] for y in outputs.split(", ")), run_tosa(tosa, arrays), strict=True))


def run_on_cpu(model, feeds, folder, *options):
    return Module(model, folder, "--fixed-point", *options).run(feeds, threads=1)


def run_on_npu(model, feeds, folder, npu, *options):
    module = Module(model, folder, "--target", "npu", "--npu", npu, "--strict", *options)
    # The compiler would hide a wrong command stream by splitting its region.
    assert " 1 program: " in call("ingot", "inspect", module.path).stdout
    return module.run(feeds, threads=1)


def differences(actual, expected):
    """For each output that differs, the most steps that it does so by."""
    assert actual.keys() <= expected.keys()
    steps = {
        name: int(np.abs(values.ravel().astype(int) - expected[name].ravel()).max())
        for name, values in actual.items()
    }
    return {name: most for name, most in steps.items() if most}
