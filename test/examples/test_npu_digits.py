"""The NPU's example, as a user runs it."""

import json
import re

from test.examples.running import run_example
from test.harness import call


def test_int8_on_the_npu_is_nearly_as_right_as_float(tmp_path):
    printed = run_example("npu_digits.py", "-o", tmp_path / "m.ingot")
    assert "int8 on npu:0 (simulated)" in printed
    on_npu, in_float = map(int, re.findall(r"(\d+) of 360 right", printed))
    assert in_float >= 340
    assert on_npu >= in_float - 4
    description = json.loads(call("ingot", "inspect", tmp_path / "m.ingot", "--json").stdout)
    assert description["placement"]["npu"] == 1
