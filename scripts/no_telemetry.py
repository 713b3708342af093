"""Turns off the usage reports that our Python dependencies send to their makers by default.

install-venv.sh has an environment import this at start-up, which is before any of them loads.
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# OpenVINO falls back to a stub when this module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
