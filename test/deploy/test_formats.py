"""Every released version of the format still runs, and a later one is refused.

Inputs/format-N-ARCHITECTURE.ingot was written by the first release with version N, from the
model of `deploying.waves`, for the architecture's baseline CPU. format-result.npy is its result.
Never make one again.
"""

import re

import numpy as np
import pytest

from test.deploy.deploying import INPUTS, QEMU_AARCH64, assert_close, run_on_x
from test.harness import BIN, ROOT, call

CURRENT = int(re.search(r"kVersion = (\d+)", (ROOT / "runtime/Format.h").read_text())[1])
RUNNERS = {
    "x86_64": [BIN / "ingot-run"],
    "aarch64": [*QEMU_AARCH64, BIN.parent / "lib/ingot/aarch64/bin/ingot-run"],
}


@pytest.mark.parametrize("architecture", RUNNERS)
@pytest.mark.parametrize("version", range(1, CURRENT + 1))
def test_a_released_module_runs(version, architecture, tmp_path):
    module = INPUTS / f"format-{version}-{architecture}.ingot"
    assert int.from_bytes(module.read_bytes()[8:12], "little") == version
    expected = np.load(INPUTS / "format-result.npy")
    assert_close(run_on_x(tmp_path, *RUNNERS[architecture], "run", module), expected)


def test_a_later_version_is_refused_with_both_numbers(tmp_path):
    data = bytearray((INPUTS / f"format-{CURRENT}-x86_64.ingot").read_bytes())
    data[8] += 1
    (tmp_path / "m.ingot").write_bytes(data)
    refusal = call("ingot", "run", tmp_path / "m.ingot", status=1).stderr
    assert f"format version {CURRENT + 1}, and this runtime reads up to {CURRENT}" in refusal
