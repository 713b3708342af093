"""A program's fingerprint is that of its whole graph, and of nothing else."""

import json

import pytest
import torch
from torch import nn

from test.harness import call


class Detector(nn.Module):
    """A number is read in the middle, where a tracer that cuts graphs would cut this one."""

    def __init__(self, last=torch.relu, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.body, self.last = nn.Linear(3, 2), last
        self.gain = nn.Parameter(torch.rand(()))

    def forward(self, x):
        y = self.body(x) * self.gain
        return self.last(y + y.argmax().item())


class Renamed(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = Detector()

    def forward(self, image):
        return self.backbone(image)


def hashes(model, folder):
    path = folder / "model.pt2"
    torch.export.save(torch.export.export(model.eval(), (torch.ones(4, 3),)), path)
    found = json.loads(call("ingot", "inspect", path, "--json").stdout)
    assert found["fingerprint"] == found["graph_hash"]
    return found["fingerprint"], found["weights_hash"]


@pytest.mark.parametrize(
    ("make", "changes"),
    [
        pytest.param(lambda: Detector(last=torch.tanh), [True, False], id="last op"),
        pytest.param(lambda: Detector(seed=1), [False, True], id="weights"),
        pytest.param(Renamed, [False, False], id="names"),
        pytest.param(lambda: nn.DataParallel(Detector()), [False, False], id="wrapper"),
    ],
)
def test_what_changes_each_hash(make, changes, tmp_path):
    pairs = zip(hashes(Detector(), tmp_path), hashes(make(), tmp_path), strict=True)
    assert [a != b for a, b in pairs] == changes
