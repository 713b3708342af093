import pytest
import torch

import ingot
from test.python import samples


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def onnx_file(tmp_path_factory):
    return lambda text: samples.write(text, tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def lookup(onnx_file):
    return ingot.compile(onnx_file(samples.LOOKUP), threads=2)
