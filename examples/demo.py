"""Compiles a model into a standalone executable and runs it, showing each command.

`make demo` reads handwritten digits with digits.onnx; `make demo MODEL=FILE` runs your own model.
"""

import argparse
import json
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import digits

BUILD = Path(__file__).resolve().parent.parent / "build"
INGOT = BUILD / "bin" / "ingot"
FOLDER = BUILD / "demo"
INPUTS = FOLDER / "inputs.npz"
OUTPUTS = FOLDER / "outputs.npz"

#: What a dynamic extent becomes in generated inputs, unless it leads a shape like a batch does.
GENERATED_EXTENT = 32
SHADES = " ░▒▓█"

Tensors = dict[str, NDArray[Any]]


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}")


def spell(word: str | Path) -> str:
    """A word of a command line, with paths under the current folder shortened."""
    if isinstance(word, Path) and word.is_relative_to(Path.cwd()):
        return f"./{word.relative_to(Path.cwd())}"
    return str(word)


def shell(*command: str | Path) -> str:
    """Shows a command, runs it and returns its output. A failure has explained itself."""
    words = [spell(word) for word in command]
    print(f"  $ {shlex.join(words)}", flush=True)
    process = subprocess.run(words, stdout=subprocess.PIPE, text=True)
    if process.returncode != 0:
        sys.exit(f"The demo stops here: that command ended with status {process.returncode}.")
    return process.stdout


def compile_executable(model: Path) -> Path:
    heading(f"Compile {model.name} into a standalone executable")
    executable = FOLDER / "model"
    start = time.perf_counter()
    print(shell(INGOT, "compile", model, "--emit", "exe", "-o", executable), end="")
    print(f"  {executable.stat().st_size / 1e6:.1f} MB, in {time.perf_counter() - start:.1f} s")
    return executable


def run(executable: Path, inputs: Path) -> Tensors:
    shell(executable, "--inputs", inputs, "--output", OUTPUTS)
    with np.load(OUTPUTS) as outputs:
        return dict(outputs)


def bench(executable: Path, inputs: Path) -> None:
    heading("Time it")
    times = json.loads(shell(executable, "bench", "--inputs", inputs, "--json"))
    print(f"  {times['median_ms']:.3g} ms a call (median; the fastest took {times['min_ms']:.3g})")


def describe(tensors: Tensors) -> None:
    for name, array in tensors.items():
        values = np.array2string(array.ravel(), max_line_width=200, precision=4, threshold=6)
        print(f"    {name}: {array.dtype}{list(array.shape)} = {values}")


def generate_inputs(signature: list[dict[str, Any]]) -> Tensors:
    """Random floats; otherwise ones, which are valid as nearly any index, mask or divisor."""
    generator = np.random.default_rng(0)
    batches = {entry["shape"][0] for entry in signature if len(entry["shape"]) > 1}
    inputs = {}
    for entry in signature:
        if entry["dtype"] not in np.sctypeDict:
            sys.exit(f"NumPy has no {entry['dtype']} for '{entry['name']}': give INPUTS=FILE.npz.")
        dtype = np.dtype(entry["dtype"])
        shape = [
            extent if isinstance(extent, int) else 1 if extent in batches else GENERATED_EXTENT
            for extent in entry["shape"]
        ]
        values = generator.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
        inputs[entry["name"]] = values.astype(dtype)
    return inputs


def demo_model(model: Path, inputs: Path | None) -> None:
    executable = compile_executable(model)
    if inputs is None:
        heading("Generate inputs")
        generated = generate_inputs(json.loads(shell(executable, "inspect", "--json"))["inputs"])
        print(
            "  These are made up, so the results mean nothing. Give real ones as INPUTS=FILE.npz."
        )
        describe(generated)
        inputs = INPUTS
        np.savez(inputs, allow_pickle=False, **generated)
    heading("Run it")
    describe(run(executable, inputs))
    bench(executable, inputs)


def draw(images: NDArray[np.float32], probabilities: NDArray[np.float32]) -> None:
    """Prints digits side by side, each above what the model takes it for."""
    shades = np.rint(images[:, 0] * (len(SHADES) - 1)).astype(int)
    print()
    for line in shades.swapaxes(0, 1):
        print("  " + "".join(SHADES[shade] * 2 for shade in line.ravel()).rstrip())
    print("  " + "".join(f"{f'{p.argmax()} ({p.max():.1%})':^16}" for p in probabilities).rstrip())


def demo_digits() -> None:
    executable = compile_executable(digits.MODEL)
    _, (images, labels) = digits.load()
    heading(f"Run it on {len(images)} handwritten digits that the model was not trained on")
    np.savez(INPUTS, image=images)
    probabilities = run(executable, INPUTS)["probabilities"]
    draw(images[:4], probabilities[:4])
    draw(images[4:8], probabilities[4:8])
    right = (probabilities.argmax(axis=1) == labels).sum()
    print(f"\n  {right} of {len(labels)} are right ({right / len(labels):.1%}).")
    print("  Digits: E. Alpaydin and C. Kaynak, UCI Machine Learning Repository (CC BY 4.0).")
    bench(executable, INPUTS)
    heading("Next, your own model: make demo MODEL=model.onnx [INPUTS=inputs.npz]")


def user_path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=user_path, help="the model; by default digits.onnx")
    parser.add_argument("--inputs", type=user_path, help="a .npz with an array for each input")
    options = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    if options.model or options.inputs:
        demo_model(options.model or digits.MODEL, options.inputs)
    else:
        demo_digits()


if __name__ == "__main__":
    main()
