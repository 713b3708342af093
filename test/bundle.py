"""Packs the GPU bundle, and uses it away from the checkout as a GPU's machine would."""

import json
import os
import subprocess
import sys

from test.harness import ROOT


class Bundle:
    def __init__(self, folder, *options):
        self.folder, self.archive = folder / "gpu-bundle", folder / "bundle.tar.xz"
        pack = [sys.executable, "-m", "benchmarks.gpu.pack", "-o", self.archive, *options]
        subprocess.run(pack, cwd=ROOT, check=True)
        subprocess.run([sys.executable, "-m", "tarfile", "-e", self.archive, folder], check=True)

    def python(self, *arguments, status=0, **variables):
        """What Python prints when it runs in the bundle's folder."""
        command, environment = [sys.executable, *map(str, arguments)], os.environ | variables
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def simulate(self, *options, status=0, **variables):
        """The table, and each case's entry in the JSON file."""
        table = self.python(".", "--simulate", *options, status=status, **variables)
        results = json.loads((self.folder / "gpu-results.json").read_text())
        assert results["simulated"]
        return table, {case["name"]: case for case in results["cases"]}
