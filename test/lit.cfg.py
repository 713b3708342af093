"""Configures lit. INGOT_BUILD names the build folder where that is not build/."""

import os
from pathlib import Path

import lit.formats

root = Path(__file__).resolve().parent.parent
build = Path(os.environ.get("INGOT_BUILD", root / "build")).resolve()

config.name = "ingot"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test", ".onnxtxt"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "test")
config.test_exec_root = str(build / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), "/usr/lib/llvm-22/bin", config.environment["PATH"]]
)
config.substitutions += [
    ("%python", str(root / ".venv/bin/python")),
    ("%root", str(root)),
    ("%build", str(build)),
]
