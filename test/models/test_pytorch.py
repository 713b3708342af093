"""Whole models from .pt2 files match eager PyTorch, and become what their ONNX exports become."""

import json
import re
import subprocess
from collections import Counter

import numpy as np
import pytest

from benchmarks.compiler import compile_model
from benchmarks.models import run_with_exporters
from benchmarks.runtime import Context
from test.harness import call

from .conftest import ALL_MODELS
from .zoo import gpt2_tokens

FAMILIES = [
    *(f"torchvision/{n}" for n in ["resnet18", "mobilenet_v3_small", "efficientnet_b0"]),
    "torchvision/convnext_tiny",
    *(f"transformers/{n}" for n in ["vit", "swin", "bert", "gpt2", "llama", "t5", "whisper"]),
    "detectors/yolox",
    "detectors/yolov8n",
]


@pytest.mark.parametrize("form", [[], ["--decomposed"]], ids=["plain", "decomposed"])
def test_each_family_matches_eager_pytorch(form):
    # Torch cannot decompose GPT-2's fused attention at a batch of 2.
    names = [name + "-eager" * bool(form and "gpt2" in name) for name in FAMILIES]
    report = run_with_exporters("benchmarks.sweep", *form, *names, stdout=subprocess.PIPE)
    print(f"\n{report.stdout.decode()}", end="")
    assert f"{len(FAMILIES)} matches; 100.0%" in report.stdout.decode()


def launches(path):
    """The kind and the schedule of each."""
    plan = call("ingot", "compile", path, "--emit", "plan", "-o", "-").stdout
    schedules = dict(re.findall(r"plan\.kernel @(\w+).* schedule (\{.*\}) \{", plan))
    names = re.findall(r"plan\.launch @(([a-z_]+)_\d+)", plan)
    return [(kind, schedules[name]) for name, kind in names]


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenetv3", "bert"])
def test_both_formats_reach_the_same_kernels(name):
    onnx, pt2 = (launches(ALL_MODELS[name].path(suffix)) for suffix in (".onnx", ".pt2"))
    print(f"[{len(onnx)} launches from ONNX, {len(pt2)} from .pt2]", end=" ")
    if name == "bert":
        # The exporters spell the indexing that builds the mask differently.
        onnx, pt2 = (
            [x for x in plan[:start] if x[0] != "map"] + plan[start:]
            for plan in (onnx, pt2)
            for start in [[kind for kind, _ in plan].index("attention")]
        )
    assert Counter(pt2) == Counter(onnx)


def test_distilgpt2_generates_what_transformers_does(tmp_path):
    ids, path = gpt2_tokens("The best way to learn a language is"), tmp_path / "distilgpt2.pt2"
    printed = run_with_exporters("test.models.generate", path, 40, *ids[0], stdout=subprocess.PIPE)
    expected = json.loads(printed.stdout.splitlines()[-1])
    module = compile_model(path, tmp_path / "m.ingot", "--state", "present.*=past.*").module
    tokens = []
    with Context(module, threads=2) as context:
        for _ in range(40):
            context.bind({"ids": ids}, {})
            context.run()
            tokens.append(int(context.result("logits")[0, -1].argmax()))
            ids = np.array([tokens[-1:]])
    assert tokens == expected
