"""Weights that were saved under DataParallel give one result, wherever the model runs."""

import pytest
import torch
from torch import nn

import ingot
from test.harness import TOOLKIT

GPU = {"target": "cuda", "cuda_toolkit": TOOLKIT, "simulate": True}
IMAGES = torch.randn(5, 3, 8, 8, generator=torch.Generator().manual_seed(0))


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
        self.head = nn.Linear(8 * 6 * 6, 4)

    def forward(self, images):
        return self.head(self.body(images).flatten(1))


def compiled(checkpoint, **options):
    shapes = ({0: torch.export.Dim("batch", max=64)},)
    return ingot.compile(Classifier().eval(), IMAGES, shapes, weights=checkpoint, **GPU, **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The checkpoint of a step of training, and its result on one GPU."""
    torch.manual_seed(1)
    module, path = nn.DataParallel(Classifier()), tmp_path_factory.mktemp("run") / "last.pt"
    optimizer = torch.optim.Adam(module.parameters())
    module(IMAGES).square().mean().backward()
    optimizer.step()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:1")
        torch.save({"model": module.state_dict(), "optimizer": optimizer.state_dict()}, path)
    assert b"cuda:1" in path.read_bytes()
    assert b"module.head.weight" in path.read_bytes()

    model = compiled(path, strict=True)
    assert [device.name for device in model.devices] == ["cpu", "cuda:0"]
    torch.testing.assert_close(single := model(IMAGES), module.eval()(IMAGES))
    return path, single


@pytest.mark.parametrize(
    ("options", "replicas"),
    [
        ({"place": {"body": "cuda:0", "head": "cuda:1"}}, 1),
        ({"devices": "cuda:0,cuda:1", "strict": True}, 2),
    ],
    ids=["pinned", "replicated"],
)
def test_two_gpus_give_the_result_of_one(trained, options, replicas):
    checkpoint, single = trained
    model = compiled(checkpoint, **options)
    assert [device.name for device in model.devices] == ["cpu", "cuda:0", "cuda:1"]
    assert model.replicas == replicas
    assert torch.equal(model(IMAGES), single)
