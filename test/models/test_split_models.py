"""Real models that pins divide among devices keep their kernels, and give the CPU's results."""

import pytest

import ingot
from benchmarks.models import MODELS, TOLERANCE, photograph, relative_error
from test.harness import TOOLKIT, call

from .zoo import sentences

#: The model, its file's suffix, the pins, and the transfers that those need.
CASES = {
    "resnet18": ("resnet18", ".pt2", {"*layer[34]": "cuda:1", "*fc": "cpu"}, 2),
    # The mask goes along with the hidden state.
    "minilm": ("minilm", ".onnx", {"/encoder/layer.[3-5]/*": "cuda:1"}, 2),
}


def plan(path, pins):
    options = ["--target", "cuda", "--cuda-toolkit", TOOLKIT, "--emit", "plan", "-o", "-"]
    options += [word for pin in pins.items() for word in ("--place", "=".join(pin))]
    return call("ingot", "compile", path, *options).stdout


@pytest.mark.parametrize("case", CASES)
def test_a_split_costs_only_its_transfers(case):
    name, suffix, pins, transfers = CASES[case]
    path = MODELS[name].path(suffix)
    whole, split = plan(path, {}), plan(path, pins)
    assert whole.count("plan.transfer") == 0
    assert split.count("plan.transfer") <= transfers
    assert split.count("plan.launch") <= whole.count("plan.launch") + 1


@pytest.mark.parametrize("case", CASES)
def test_a_split_model_matches_the_cpu(case):
    name, suffix, pins, _ = CASES[case]
    path = MODELS[name].path(suffix)
    inputs = (sentences(2, 9) if name == "minilm" else photograph("coffee")).values()
    split = ingot.compile(path, target="cuda", place=pins, cuda_toolkit=TOOLKIT, simulate=True)
    actual, expected = split(*inputs), ingot.compile(path)(*inputs)
    if isinstance(expected, dict):
        actual, expected = actual["logits"], expected["logits"]
    assert relative_error(actual, expected) <= TOLERANCE
