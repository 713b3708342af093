"""Real models run wholly on the simulated GPU, match the CPU, and have well-formed kernels."""

import functools
import json
import multiprocessing
import os
import re
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import pytest

from benchmarks.gpu.pack import traits
from benchmarks.models import photograph, relative_error
from benchmarks.runtime import Context
from test.harness import CUDA, TOOLKIT

from .test_launches import emit, launches
from .zoo import gpt2_step, gpt2_tokens, photographs, sentences

TOLERANCES = {"f32": 1e-4, "f16": 1e-2}


def decoding():
    """A prompt, and then one token at a time."""
    ids = gpt2_tokens("Monday, Tuesday, Wednesday, Thursday, Friday")
    ends = [0, *range(6, ids.shape[1] + 1)]
    return [gpt2_step(ids[:, start:end], start) for start, end in pairwise(ends)]


#: The model, its options, its output, and what makes the inputs of each call. Static shapes get
#: other tiles than dynamic ones do.
CASES = {
    "resnet18": ("resnet18", [], "logits", lambda: [photograph("coffee")]),
    "mobilenetv3": ("mobilenetv3", [], "logits", lambda: [photographs(2, 161, 199)]),
    "mobilenetv3-static": (
        "mobilenetv3",
        ["--shape", "image=1x3x224x224"],
        "logits",
        lambda: [photographs(1, 224, 224)],
    ),
    "minilm": ("minilm", [], "last_hidden_state", lambda: [sentences(3, 37), sentences(1, 7)]),
    "minilm-static": (
        "minilm",
        ["--dim", "batch_size=1", "--dim", "sequence_length=128"],
        "last_hidden_state",
        lambda: [sentences(1, 128)],
    ),
    "gpt2": ("gpt2", ["--state", "present.*=past_key_values.*"], "logits", decoding),
}
EACH_CASE = pytest.mark.parametrize("case", CASES)
EACH_PRECISION = pytest.mark.parametrize("precision", TOLERANCES)


def cuda(precision, architecture="sm_90"):
    return *CUDA, "--cuda-arch", architecture, "--precision", precision


def run_steps(module, output, steps, statistics=None):
    """Whatever the simulator reports fails the run, and so raises an error here."""
    if statistics:
        os.environ["INGOT_SIM_STATS"] = str(statistics)
    results = []
    with Context(module, threads=2, simulate=bool(statistics)) as context:
        for inputs in steps:
            context.bind(inputs, {})
            context.run()
            results.append(context.result(output))
    return results


@dataclass
class Simulation:
    results: list
    #: The simulator's counters, by kernel.
    kernels: dict
    seconds: float


@pytest.fixture(scope="module")
def simulated(compiled, tmp_path_factory):
    @functools.cache
    def simulated(case, precision):
        name, options, output, steps = CASES[case]
        module, steps = compiled(name, *options, *cuda(precision)).module, steps()
        statistics = tmp_path_factory.mktemp("simulation") / "statistics.json"
        start = time.perf_counter()
        # The simulator's counters are those of a whole process.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results = process.submit(run_steps, module, output, steps, statistics).result()
        seconds = time.perf_counter() - start
        return Simulation(results, json.loads(statistics.read_text())["kernels"], seconds)

    return simulated


@EACH_PRECISION
@EACH_CASE
def test_matches_the_cpu(compiled, simulated, case, precision):
    name, options, output, steps = CASES[case]
    expected = run_steps(compiled(name, *options).module, output, steps())
    simulation = simulated(case, precision)
    error = max(map(relative_error, simulation.results, expected))
    print(f"[relative L2 error {error:.1e}, simulated in {simulation.seconds:.1f} s]", end=" ")
    assert error <= TOLERANCES[precision]


@EACH_PRECISION
@EACH_CASE
def test_main_loops_use_banks_and_sectors_well(simulated, case, precision):
    name, options, *_ = CASES[case]
    kernels = traits(emit("plan", name, *options, *cuda(precision)))
    conflicts, shares = {}, {}
    for kernel, counters in simulated(case, precision).kernels.items():
        if "gemm" not in kernels[re.match(r"\D+\d+", kernel)[0]]:
            continue
        # A shallow product has no loop, or one that loads nothing, so the copies count too.
        parts = counters["main_loops"], counters["cp_async"]
        conflicts[kernel] = max(part["bank_conflicts"] for part in parts)
        shares[kernel] = min(
            part["bytes_loaded"] / (32 * part["sectors_loaded"])
            for part in parts
            if part["sectors_loaded"]
        )
    print(
        f"[{len(shares)} GEMMs, {sum(conflicts.values())} conflicts, "
        f"at least {min(shares.values()):.1%} of each one's sectors used]",
        end=" ",
    )
    assert {kernel: count for kernel, count in conflicts.items() if count} == {}
    assert {kernel: share for kernel, share in shares.items() if share < 0.9} == {}


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@EACH_PRECISION
@EACH_CASE
def test_no_kernel_spills(case, precision, architecture, tmp_path):
    name, options, *_ = CASES[case]
    ptx = emit("ptx", name, *options, *cuda(precision, architecture))
    log = ""
    for unit in re.split(r"(?m)^(?=\.version )", ptx)[1:]:
        (tmp_path / "unit.ptx").write_text(unit)
        command = [TOOLKIT / "bin/ptxas", "-v", "-arch", architecture, "unit.ptx"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        log += done.stderr
    pattern = r"properties for (\S+)\s+\d+ bytes stack frame, (\d+) bytes spill stores, (\d+) bytes"
    spills = {kernel: int(out) + int(back) for kernel, out, back in re.findall(pattern, log)}
    registers = max(map(int, re.findall(r"Used (\d+) registers", log)))
    print(f"[{len(spills)} kernels, at most {registers} registers]", end=" ")
    assert spills.keys() >= set(re.findall(r"\.entry (\w+)", ptx))
    assert {kernel: size for kernel, size in spills.items() if size} == {}


@EACH_PRECISION
def test_resnet50_launches(precision):
    count = len(launches("resnet50", *cuda(precision)))
    print(f"[{count} launches]", end=" ")
    assert 53 < count <= 60


@EACH_PRECISION
def test_bert_launches(precision):
    kinds = launches("bert", *cuda(precision))
    starts = [index for index, kind in enumerate(kinds) if kind == "attention"]
    most = max(end - start for start, end in pairwise(starts))
    print(f"[{len(kinds)} launches, at most {most} for a layer]", end=" ")
    assert len(starts) == 12
    assert most <= 8
