"""Seeded random graphs agree in three ways. INGOT_NPU_SEEDS=100..200 tries others."""

import os

import pytest

from .agreement import differences, run_on_cpu, run_on_npu, run_reference_model
from .networks import random_network

NPUS = [f"ethos-u55-{size}" for size in (32, 64, 128, 256)] + ["ethos-u65-256", "ethos-u65-512"]
SEEDS = range(*map(int, os.environ.get("INGOT_NPU_SEEDS", "3..7").split("..")))


@pytest.mark.parametrize("seed", SEEDS)
def test_three_ways_agree(seed, tmp_path):
    net = random_network(seed)
    model = net.model()
    on_cpu = run_on_cpu(model, net.feeds, tmp_path)
    assert differences(run_reference_model(model, net.feeds, tmp_path), on_cpu) == {}
    assert differences(run_on_npu(model, net.feeds, tmp_path, NPUS[seed % 6]), on_cpu) == {}
