"""Runs an example in a process of its own, as a user does."""

import os
import subprocess
import sys

from test.harness import BIN, ROOT

EXAMPLES = ROOT / "examples"
TRANSFORMERS = ROOT / ".venv-torch/examples"


def run_example(name, *arguments, needs=None):
    """What it printed. `needs` is a folder of more packages."""
    paths = [BIN.parent / "python", *([needs] if needs else [])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    command = [sys.executable, EXAMPLES / name, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def use_transformers():
    """The module, for a test that makes a model or needs the expected result."""
    if str(TRANSFORMERS) not in sys.path:
        sys.path.append(str(TRANSFORMERS))
    import transformers

    return transformers
