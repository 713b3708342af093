"""Gives each test a simulator in its default state."""

import os

import pytest

from test.simulators.driver import Driver


@pytest.fixture
def idle(monkeypatch, tmp_path):
    """Before cuInit, so that the test can still change the settings."""
    for name in list(os.environ):
        if name.startswith("INGOT_SIM_"):
            monkeypatch.delenv(name)
    driver = Driver(tmp_path / "statistics.json")
    monkeypatch.setenv("INGOT_SIM_STATS", str(driver.statistics))
    yield driver
    driver.close()


@pytest.fixture
def cuda(idle):
    """With the context of device 0 current."""
    idle.use()
    return idle
