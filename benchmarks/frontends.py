"""ResNet-18 as each of the four frontends reads it."""

import json
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from .compiler import INGOT, compile_model
from .models import MODELS, ROOT, Tensors, cached


def _export(framework: str, path: Path) -> None:
    """Each framework has a large environment of its own, which is installed only for this."""
    subprocess.run(["make", "--silent", f"setup-{framework}"], cwd=ROOT, check=True)
    script = Path(__file__).with_name(f"export_{framework}.py")
    subprocess.run([ROOT / f".venv-{framework}/bin/python", script, path], check=True)


def resnet18() -> dict[str, Path]:
    """The first two are pretrained, and the others have seeded weights."""
    return {
        "ONNX": MODELS["resnet18"].path(),
        "PyTorch": MODELS["resnet18"].path(".pt2"),
        "Paddle": cached("resnet18-paddle", partial(_export, "paddle")),
        "MindSpore": cached("resnet18.mindir", partial(_export, "mindspore")),
    }


def reference_call(source: Path, folder: Path) -> tuple[Tensors, Tensors]:
    """A photograph under the model's own name for it, and what the reference path makes of it."""
    description = subprocess.check_output([INGOT, "inspect", source, "--json"])
    inputs = {json.loads(description)["inputs"][0]["name"]: MODELS["resnet18"].inputs()["image"]}
    given, taken = folder / "inputs.npz", folder / "outputs.npz"
    np.savez(given, allow_pickle=False, **inputs)
    module = compile_model(source, folder / "reference.ingot", "-O0").module
    subprocess.run([INGOT, "run", module, "--inputs", given, "--output", taken], check=True)
    with np.load(taken) as outputs:
        return inputs, dict(outputs)
