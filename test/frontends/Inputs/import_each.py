"""Imports each model of a test file with `ingot compile`, and prints the IR or the errors.

A model starts at a line `#--- NAME [OPTIONS...]`, or `//--- NAME.mlir` for graph IR. It is in
ONNX's textual syntax, where `opset N` may stand for the header, whose default is opset 18. The
output for it starts with `NAME: imported` or `NAME: refused`. One process serves a whole file,
because starting Python takes longer than compiling.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path


def serialize(text: str) -> bytes:
    import onnx.parser

    text = re.sub(r"(?m)^#.*", "", text).strip()
    if not text.startswith(("<", "opset")):
        text = "opset 18\n" + text
    text = re.sub(r"^opset (\d+)", r'<ir_version: 10, opset_import: ["" : \1]>', text)
    return onnx.parser.parse_model(text).SerializeToString()


def import_model(folder: Path, name: str, options: list[str], text: str) -> None:
    if name.endswith(".mlir"):
        model = folder / name
        model.write_text(text)
    else:
        model = folder / f"{name}.onnx"
        model.write_bytes(serialize(text))
    output = folder / f"{name}.out"
    command = ["ingot", "compile", model.name, "--emit", "imported", "-o", output.name, *options]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode == 0:
        print(f"{name}: imported\n{output.read_text()}")
    elif result.returncode == 1 and not output.exists():
        print(f"{name}: refused\n{result.stderr}", end="")
    else:
        sys.exit(f"{name}: status {result.returncode}, output {output.exists()}\n{result.stderr}")


def main() -> None:
    source, folder = map(Path, sys.argv[1:])
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    _, *parts = re.split(r"(?m)^(?:#|//)--- (.*)\n", source.read_text())
    for header, text in zip(parts[::2], parts[1::2], strict=True):
        name, *options = shlex.split(header)
        import_model(folder, name, options, text)


if __name__ == "__main__":
    main()
