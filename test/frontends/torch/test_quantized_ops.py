"""Fake-quantize and PT2E operators give what PyTorch gives, and reach the quantized form."""

import torch
import torch.ao.quantization.fx._decomposed
from torch.ao import quantization

from test.frontends.torch.aten_cases import Exported, normal
from test.frontends.torch.programs import Compiled, both_forms, export, refusal
from test.harness import call

aten, pt2e = torch.ops.aten, torch.ops.quantized_decomposed
U8, I8 = torch.uint8, torch.int8
INPUTS = {
    "x": normal(2, 3, 8),
    "w": normal(3, 8),
    "q": (normal(3, 8) * 40).to(I8),
    "scale": torch.tensor([0.013]),
    "zero": torch.tensor([100], dtype=torch.int32),
    "scales": torch.tensor([0.011, 0.1, 0.37]),
    "zeros": torch.tensor([0, -3, 5], dtype=torch.int32),
    "learned": torch.tensor([0.4, -2.6, 300.0]),
    "steps": normal(3, 2).abs() / 4 + 0.1,
    "shifts": torch.tensor([[0, 1], [-2, 3], [7, -8]]),
}
FRACTIONS, WHOLE = torch.tensor([0.5, -1.25, 3.0]), INPUTS["shifts"].float()


def for_each_token(x, choose):
    grid = *choose(x, I8), -128, 127, I8
    return pt2e.dequantize_per_token(pt2e.quantize_per_token(x, *grid), *grid, torch.float32)


def for_the_tensor(x, choose, least, most, dtype):
    grid = *choose(x, least, most, 1e-7, dtype), least, most, dtype
    return pt2e.dequantize_per_tensor.tensor(pt2e.quantize_per_tensor.tensor(x, *grid), *grid)


CASES = [
    lambda x: torch.fake_quantize_per_tensor_affine(x, 0.013, 3, -127, 127),
    lambda x: torch.fake_quantize_per_tensor_affine(x, 0.21, 8, 0, 15),
    lambda x: torch.fake_quantize_per_tensor_affine(x, 0.0013, 0, -1000, 1000),
    lambda x: torch.fake_quantize_per_tensor_affine(x, 2**-20, 0, -(2**20), 2**20),
    lambda x: torch.fake_quantize_per_tensor_affine(x.half(), 0.013, 128, 0, 255),
    lambda x: aten.fake_quantize_per_tensor_affine_cachemask(x, 0.013, 3, -100, 100),
    lambda x, scale, zero: torch.fake_quantize_per_tensor_affine(x, scale, zero, 0, 255),
    lambda x, scales, zeros: torch.fake_quantize_per_channel_affine(x, scales, zeros, 1, -8, 7),
    lambda x, scales: torch.fake_quantize_per_channel_affine(x, scales, FRACTIONS, 1, -8, 7),
    lambda x, scale, learned: torch._fake_quantize_learnable_per_tensor_affine(
        x, scale, learned[1:2], -128, 127
    ),
    lambda x, scales, learned: torch._fake_quantize_learnable_per_channel_affine(
        x, scales, learned.clamp(max=7), 1, -8, 7
    ),
    lambda x: pt2e.quantize_per_tensor(x, 0.013, -5, -127, 127, I8),
    lambda x: pt2e.quantize_per_tensor(x, 0.013, 300, 0, 255, U8),
    lambda x: pt2e.quantize_per_tensor(x, 2**-20, 0, -(2**30), 2**30, torch.int32),
    lambda x, scale, zero: pt2e.quantize_per_tensor.tensor(x, scale, zero, 0, 255, U8),
    lambda q: pt2e.dequantize_per_tensor(q, 0.013, -5, -128, 127, I8),
    lambda q: pt2e.dequantize_per_tensor(q.int() * 999, 0.013, 0, -(2**30), 2**30, torch.int32),
    lambda w, scales, zeros: pt2e.quantize_per_channel(w, scales, zeros, 0, -127, 127, I8),
    lambda q, scales, zeros: pt2e.dequantize_per_channel(q, scales, zeros, 0, -128, 127, I8),
    lambda q, scales: pt2e.dequantize_per_channel(q, scales.double(), None, 0, -128, 127, I8),
    lambda w, steps, shifts: pt2e.quantize_per_channel_group(w, steps, shifts, -8, 7, I8, 4),
    lambda q, steps: pt2e.dequantize_per_channel_group(
        q, steps, WHOLE, -128, 127, I8, 4, torch.float32
    ),
    lambda q, steps: pt2e.dequantize_per_channel_group(
        q, steps, WHOLE / 3, -128, 127, I8, 4, torch.float32
    ),
    lambda x: for_each_token(x, pt2e.choose_qparams_per_token),
    lambda x: for_each_token(x, pt2e.choose_qparams_per_token_asymmetric),
    lambda x: for_the_tensor(x, pt2e.choose_qparams.tensor, 0, 255, U8),
    lambda x: for_the_tensor(x, pt2e.choose_qparams_symmetric.tensor, -127, 127, I8),
]


def test_operators(tmp_path):
    exported = Exported(CASES, INPUTS)
    exported.check(exported.compile(tmp_path), INPUTS)


class Observed(torch.nn.Module):
    """Fused observers that have followed a range, but have never stored their scales."""

    def __init__(self, data):
        super().__init__()
        per_row = {"observer": quantization.MovingAveragePerChannelMinMaxObserver}
        signed = {"dtype": torch.qint8, "quant_min": -128, "quant_max": 127}
        fused = quantization.FusedMovingAvgObsFakeQuantize
        self.quantizers = torch.nn.ModuleList(
            [
                fused(),
                fused(quant_min=0, quant_max=127, qscheme=torch.per_tensor_symmetric),
                fused(**per_row, qscheme=torch.per_channel_affine),
                fused(**per_row, **signed, qscheme=torch.per_channel_symmetric),
            ]
        )
        self.apply(quantization.disable_fake_quant)
        if data is not None:
            self(data)
        self.apply(quantization.enable_fake_quant)
        self.quantizers.append(fused().apply(quantization.disable_fake_quant))

    def forward(self, x):
        return [quantizer(x) for quantizer in self.quantizers]


#: Rows of both signs, of one sign, of tiny values and of zeros.
ROWS = torch.stack(
    [*normal(3, 64), normal(64).abs(), -normal(64).abs(), normal(64) * 1e-4, torch.zeros(64)]
)


@both_forms
def test_an_observer_that_is_off_keeps_its_range(decomposed, tmp_path):
    model = Observed(ROWS).apply(quantization.disable_observer)
    compiled = Compiled(tmp_path, model, ROWS, decomposed=decomposed)
    compiled.check(ROWS * 3)
    compiled.check(ROWS * 0.77)
    text = call("ingot", "compile", compiled.source, "--emit", "imported", "-o", "-").stdout
    assert text.count("graph.quantize") == 4
    assert "state" not in text


@both_forms
def test_a_live_observer_is_refused(decomposed, tmp_path):
    message = refusal(export(tmp_path, Observed(ROWS).eval(), ROWS, decomposed=decomposed))
    assert "the observer is still on" in message
    assert "disable_observer" in message


def test_an_observer_without_data_is_refused(tmp_path):
    model = Observed(None).quantizers[0].apply(quantization.disable_observer)
    assert "the observer has seen no data" in refusal(export(tmp_path, model, ROWS))
