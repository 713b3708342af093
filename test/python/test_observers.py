"""Modules from quantization-aware training keep their scales, and are left as they were."""

import copy

import pytest
import torch
from torch import nn
from torch.ao import quantization
from torch.ao.quantization import quantize_fx
from torch.ao.quantization._learnable_fake_quantize import _LearnableFakeQuantize
from torch.testing import assert_close

import ingot

# torch.ao still holds these tools, and warns that torchao is to.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Please use quant_min")

LEARNABLE = quantization.QConfig(
    activation=_LearnableFakeQuantize.with_args(observer=quantization.MovingAverageMinMaxObserver),
    weight=_LearnableFakeQuantize.with_args(
        observer=quantization.MovingAverageMinMaxObserver,
        quant_min=-8,
        quant_max=7,
        dtype=torch.qint8,
        qscheme=torch.per_tensor_symmetric,
    ),
)
CONFIGS = {
    "fused": lambda: quantization.get_default_qat_qconfig("x86", version=1),
    "plain": lambda: quantization.get_default_qat_qconfig("x86", version=0),
    "learnable": lambda: LEARNABLE,
}


def images(gain=1.0):
    return torch.randn(4, 3, 6, 6) * gain


def network():
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(128, 5)]
    return nn.Sequential(quantization.QuantStub(), *layers)


def prepared(config):
    model = quantization.fuse_modules_qat(network().train(), [["1", "2", "3"]])
    model.qconfig = config
    return quantization.prepare_qat(model)


def trained(model):
    for _ in range(3):
        model(images())
    return model.eval()


def stopped(model):
    """What PyTorch computes with the scales as they stand."""
    return copy.deepcopy(model).apply(
        lambda each: (
            each.toggle_observer_update(False)
            if isinstance(each, _LearnableFakeQuantize)
            else quantization.disable_observer(each)
        )
    )


def assert_same_steps(actual, expected):
    """A near tie may round the other way."""
    assert torch.isclose(actual, expected, atol=1e-5).float().mean() >= 0.9


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize("wrap", [lambda x: x, nn.DataParallel], ids=["alone", "parallel"])
def test_observers_are_frozen(name, wrap):
    module = trained(prepared(CONFIGS[name]()))
    before, reference = copy.deepcopy(module.state_dict()), stopped(module)
    attributes = [set(vars(each)) for each in module.modules()]
    batch = ({0: torch.export.Dim("batch")},)
    context = ingot.compile(nn.Sequential(wrap(module)), images(), batch).context()
    assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert [set(vars(each)) for each in module.modules()] == attributes

    # Live observers would follow these larger values.
    for x in (images(5), images(5), images()[1:]):
        with torch.no_grad():
            assert_same_steps(context(x), reference(x))
    module(images(5))
    assert not torch.equal(
        module[0].activation_post_process.scale, before["0.activation_post_process.scale"]
    )


@pytest.mark.parametrize("name", CONFIGS)
def test_a_quantizer_without_data_is_refused(name):
    with pytest.raises(
        ingot.CaptureError, match=r"quantizer '0\.activation_post_process' has seen no"
    ):
        ingot.compile(prepared(CONFIGS[name]()).eval(), images())


def test_observers_alone_change_nothing():
    module = network().eval()
    module.qconfig = quantization.get_default_qconfig("x86")
    x = images()
    assert_close(ingot.compile(quantization.prepare(module), x)(x), module(x).detach())


def test_a_model_that_was_converted_to_decomposed_operators():
    mapping = quantization.get_default_qat_qconfig_mapping("x86")
    module = trained(quantize_fx.prepare_qat_fx(network()[1:], mapping, (images(),)))
    converted, x = quantize_fx._convert_to_reference_decomposed_fx(module), images()
    assert "quantized_decomposed.dequantize_per_tensor" in converted.code
    assert_same_steps(ingot.compile(converted, x)(x), converted(x).detach())
