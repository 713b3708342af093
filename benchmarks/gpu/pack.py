"""Compiles every case for a GPU, stores what the CPU back end gives for it, and packs the archive.

The archive is laid out as a checkout is, so that the runner finds its programs in the same places.
"""

import argparse
import json
import lzma
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise, takewhile
from pathlib import Path

import numpy as np
import onnx

from .. import compiler
from ..models import ROOT, TOLERANCE, Tensors, relative_error
from ..runtime import Context
from . import features, kernels, networks, timed
from .case import CASES, SECTIONS, Case, Step
from .recipe import Recipe

RECIPES: dict[str, Callable[[], Iterator[Recipe]]] = {
    "kernels": kernels.recipes,
    "features": features.recipes,
    "networks": networks.recipes,
    "gemms": timed.gemms,
    "models": timed.models,
}
#: Against the CPU's f32: a few times the rounding error of one operand.
TOLERANCES = {"f32": TOLERANCE, "tf32": 2e-3, "f16": 2e-3, "bf16": 1.5e-2}
LARGEST_ARCHIVE = 50_000_000

#: These need only the system's C and C++ libraries.
PROGRAMS = ["bin/ingot-run", "lib/libingot_runtime.so", "lib/libingot-cuda-simulator.so"]
LAUNCHER = "import sys\n\nfrom benchmarks.gpu.run import main\n\nsys.exit(main())\n"
#: Long matches, found quickly, in a window that holds all of one module's noise.
FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 1 << 26, "nice_len": 273}]


class PackError(Exception):
    """A case is not what its recipe says that it is."""


class MissingKernelError(PackError):
    """The compiler chose other kernels than a recipe is for."""


def traits(plan: str) -> dict[str, set[str]]:
    """For each kernel of `--emit plan`, the words that describe it.

    They are its generator, its ops, the type of a product's first operand, and each field of its
    schedule as `rows`, as `rows=64` and, if that is so, as `rows>1`.
    """
    found = {}
    pattern = r"plan\.kernel @(\w+).*? schedule \{(.*?)\} \{\n(.*?)\n  \}"
    for name, schedule, body in re.findall(pattern, plan, re.DOTALL):
        words = set(re.findall(r"graph\.(\w+)", body)) | set(re.findall(r'"(\w+)"', schedule))
        words |= set(re.findall(r"graph\.(?:matmul|conv|attention) .* : \(?(\w+)\[", body))
        for field, value in re.findall(r"(\w+) = (\d+)", schedule):
            words |= {field, f"{field}={value}", *[f"{field}>1"] * (int(value) > 1)}
        found[name] = words
    return found


def verify(recipe: Recipe, plan: str, module: Path) -> None:
    """A change of the cost model must not quietly leave a path of a generator unchecked."""
    found = traits(plan)
    for wanted in recipe.kernels:
        if not any(set(wanted.split()) <= words for words in found.values()):
            schedules = "".join(f"\n  {s}" for s in re.findall(r"schedule (\{.*\}) \{", plan))
            raise MissingKernelError(
                f"no kernel is '{wanted}'; choose other sizes. There are:{schedules}"
            )
    if recipe.operations and len(found) != 1:
        raise PackError(f"a timed GEMM must be one kernel, but is {', '.join(found)}")
    if recipe.falls_back and "plan.transfer" not in plan:
        raise PackError("nothing falls back to the CPU")
    inspect: list[str | Path] = [compiler.INGOT, "inspect", module, "--json"]
    gpu = json.loads(subprocess.check_output(inspect))["devices"][1]
    if gpu["cubin"] != recipe.uses_toolkit:
        raise PackError(f"the module {'has a' if gpu['cubin'] else 'has no'} cubin")


def run_reference(recipe: Recipe, module: Path) -> Iterator[tuple[Step, Tensors]]:
    names = [output.name for output in recipe.model.graph.output]
    with Context(module, threads=0) as context:
        for index, inputs in enumerate(recipe.steps):
            context.bind(inputs, {})
            try:
                context.run()
            except RuntimeError as error:
                if index not in recipe.faults:
                    raise PackError(f"step {index} fails on the CPU: {error}") from None
                yield Step({}, str(error)), {}
                continue
            if index in recipe.faults:
                raise PackError(f"step {index} must fail, but does not")
            outputs = {name: context.result(name) for name in names if context.has_result(name)}
            if not all(np.isfinite(y).all() and y.any() for y in outputs.values()):
                raise PackError(f"step {index} gives only zeros, or values that are not finite")
            yield Step({n: (y.dtype.name, list(y.shape)) for n, y in outputs.items()}), outputs


def compile_model(model: Path, output: Path, *flags: str) -> None:
    command: list[str | Path] = [compiler.INGOT, "compile", model, "-o", output, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise PackError(f"ingot compile ended with status {done.returncode}\n{done.stderr}")


def pack_case(recipe: Recipe, section: str, folder: Path, options: argparse.Namespace) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    flags = ["--target=cuda", f"--cuda-arch={options.cuda_arch}", f"--cpu={options.cpu}"]
    flags += [f"--cuda-toolkit={options.cuda_toolkit if recipe.uses_toolkit else 'none'}"]
    flags += [f"--precision={recipe.precision}", *recipe.options]
    flags += [] if recipe.falls_back else ["--strict"]
    with tempfile.TemporaryDirectory(prefix="ingot-case-") as scratch:
        model, text, reference = (Path(scratch, name) for name in ("model.onnx", "plan", "cpu"))
        onnx.save(recipe.model, model)
        compile_model(model, folder / "model.ingot", *flags)
        compile_model(model, text, *flags, "--emit=plan")
        with text.open() as lines:
            # The weights follow, as text.
            plan = "".join(takewhile(lambda line: not line.startswith("{-#"), lines))
        verify(recipe, plan, folder / "model.ingot")
        (folder / "plan.mlir").write_text(plan)
        compile_model(model, reference, *recipe.options)
        steps, outputs = zip(*run_reference(recipe, reference), strict=True)
    tolerance = TOLERANCES[recipe.precision] if recipe.tolerance is None else recipe.tolerance
    # Otherwise a run that ignored its inputs, or its first layers, would pass.
    for before, after in pairwise(outputs):
        errors = [relative_error(before[name], after[name]) for name in before.keys() & after]
        if min(errors, default=1) < 10 * tolerance:
            raise PackError(f"two steps differ by only {min(errors):.1e}")
    timing = recipe.peer, recipe.target, recipe.operations
    case = Case(recipe.name, section, list(steps), tolerance, recipe.route, *timing)
    case.write(folder, list(recipe.steps), list(outputs))


def pack_first(
    recipes: Iterable[Recipe], section: str, folder: Path, options: argparse.Namespace
) -> None:
    misses = []
    for recipe in recipes:
        try:
            pack_case(recipe, section, folder, options)
            return
        except MissingKernelError as miss:
            misses.append(miss)
    raise misses[0]


def fill(bundle: Path, options: argparse.Namespace) -> None:
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "benchmarks", bundle / "benchmarks", ignore=ignored)
    (bundle / "__main__.py").write_text(LAUNCHER)
    for program in PROGRAMS:
        (bundle / "build" / program).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / "build" / program, bundle / "build" / program)

    cases, names = bundle / CASES.name, []
    for section in (section for section in SECTIONS if section in options.sections):
        print(f"Packing the {section}", file=sys.stderr)
        for name, recipes in groupby(RECIPES[section](), lambda recipe: recipe.name):
            try:
                pack_first(recipes, section, cases / name, options)
            except PackError as error:
                raise PackError(f"case {name}: {error}") from None
            names.append(name)
    index = {"ingot": compiler.version(), "architecture": options.cuda_arch, "cases": names}
    (cases / "index.json").write_text(json.dumps(index))


def pack(options: argparse.Namespace) -> None:
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="packing-", dir=options.output.parent) as scratch:
        bundle, archive = Path(scratch, "gpu-bundle"), Path(scratch, "archive")
        fill(bundle, options)
        with (
            lzma.open(archive, "wb", filters=FILTERS) as stream,
            tarfile.open(fileobj=stream, mode="w") as tar,
        ):
            tar.add(bundle, bundle.name)
        size = archive.stat().st_size
        if size > LARGEST_ARCHIVE:
            raise PackError(
                f"the archive takes {size:,} bytes, and may take {LARGEST_ARCHIVE:,}; "
                "the rows of the noise must be those of the compiled weights"
            )
        archive.rename(options.output)
    print(f"{options.output}: {size / 1e6:.1f} MB")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.gpu.pack",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    toolkit = next(ROOT.glob(".venv/lib/python3*/site-packages/nvidia/cu13"), None)
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("build/gpu-bundle.tar.xz"), help="the archive")
    add("--sections", nargs="+", choices=SECTIONS, default=SECTIONS, help="what to pack")
    add("--cuda-arch", default="sm_90", help="the GPU to compile for")
    add("--cuda-toolkit", default=toolkit, required=not toolkit, help="where ptxas is")
    add("--cpu", default="x86-64-v3", help="the oldest CPU that the GPU's machine may have")
    return parser.parse_args()


if __name__ == "__main__":
    try:
        pack(parse_options())
    except (PackError, FileNotFoundError) as error:
        sys.exit(f"error: {error}")
