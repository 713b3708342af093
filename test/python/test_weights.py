"""`weights=` and its companions."""

import pytest
import torch

import ingot

X = torch.arange(12.0).reshape(3, 4) / 12


def network(device="cpu"):
    with torch.device(device):
        return torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))


@pytest.mark.parametrize("quantized", [False, True])
def test_a_module_on_the_meta_device_takes_a_checkpoint(tmp_path, quantized):
    trained, path = network(), tmp_path / "last.pt"
    torch.save({"model": network().state_dict(), "ema": trained.state_dict()}, path)
    options = {"quantize": "int8", "calibrate": [X]} if quantized else {}
    model = ingot.compile(network("meta"), X.to("meta"), weights=path, weights_key="ema", **options)
    assert torch.equal(model(X), ingot.compile(trained, X, **options)(X))


def test_a_partial_load_is_asked_for_and_warns(tmp_path):
    own, first = network(), network()[:1]
    torch.save(first.state_dict(), path := tmp_path / "first.pt")
    with pytest.raises(ingot.CompileError, match=r"missing: '2\.weight'"):
        ingot.compile(own, X, weights=path)
    with pytest.warns(ingot.CompileWarning, match=r"missing: '2\.weight'"):
        model = ingot.compile(own, X, weights=str(path), partial_weights=True)
    torch.testing.assert_close(model(X), own[1:](first(X)))
