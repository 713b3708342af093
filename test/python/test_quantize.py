"""`quantize` and `calibrate`: what an item may be, and what reaches the user."""

import io
import json
import sys
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import ingot
from ingot import _terminal

IMAGES = torch.randn(16, 3, 8, 8, generator=torch.Generator().manual_seed(1))
BATCHES = IMAGES.split(4)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Flatten())
        self.head = nn.Linear(576, 32)

    def forward(self, image):
        return self.head(self.body(image))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("net") / "net.pt2"
    torch.export.save(torch.export.export(Net().eval(), (BATCHES[0],)), path)
    return path


def sqnr(actual, expected):
    return 10 * torch.log10(expected.square().sum() / (actual - expected).square().sum())


def test_a_module_is_quantized_and_its_error_is_reported(capsys):
    module, x = Net().eval(), torch.randn(4, 3, 8, 8)
    model = ingot.compile(module, x, quantize="int8", calibrate=BATCHES)
    assert 20 < sqnr(model(x), module(x).detach()) < 70
    assert "SQNR" in model.report
    assert model.report in capsys.readouterr().err


def test_every_form_of_the_same_data_gives_the_same_ranges(program, tmp_path):
    np.savez(tmp_path / "stack.npz", image=IMAGES.numpy())
    forms = {
        "tensors": BATCHES,
        "arrays": (x.numpy() for x in BATCHES),
        "tuples": [(x,) for x in BATCHES],
        "dicts": [{"image": x, "label": "cat"} for x in BATCHES],
        "loader": DataLoader(TensorDataset(IMAGES, torch.arange(16)), batch_size=4),
        "stack": IMAGES,
        "path": tmp_path / "stack.npz",
        "others": [x * 2 for x in BATCHES],
    }
    for name, form in forms.items():
        ingot.compile(program, quantize="int8", calibrate=form, save_ranges=tmp_path / name)
    ranges = {name: json.loads((tmp_path / name).read_text()) for name in forms}
    assert [name for name in forms if ranges[name] != ranges["tensors"]] == ["others"]
    again = ingot.compile(program, quantize="int8", ranges=tmp_path / "tensors")
    assert again.metadata["quantization"].startswith("int8")


def test_items_are_not_kept(program):
    alive = []

    def generate():
        for batch in BATCHES * 3:
            item = batch.numpy().copy()
            alive.append(weakref.ref(item))
            assert sum(each() is not None for each in alive) <= 2
            yield item

    assert "12 samples" in ingot.compile(program, quantize="int8", calibrate=generate()).report


def test_layers_stay_in_float_on_request(program):
    pinned = ingot.compile(program, quantize="w8", keep_float="head")
    assert "Quantized 1 of 2" in pinned.report
    exact = ingot.compile(program, quantize="int8", calibrate=BATCHES, min_sqnr=100)
    assert "Quantized 0 of 2" in exact.report


def test_a_model_for_the_npu_gives_what_fixed_point_does_on_the_cpu(program):
    how = {"target": "npu", "npu": "ethos-u55-128", "npu_sram": "384K", "simulate": True}
    model = ingot.compile(program, quantize="int8", calibrate=BATCHES, strict=True, **how)
    assert ("npu:0", True) in model.devices
    twin = ingot.compile(program, quantize="ethos-u", calibrate=BATCHES)
    assert torch.equal(model(BATCHES[0]), twin(BATCHES[0]))


def test_a_frozen_input_is_no_part_of_an_item(onnx_file):
    path = onnx_file("""g (float[n, 32] x, float[32, 32] w, int64[1] axes) => (float[n] y) {
        product = MatMul (x, w)
        y = ReduceMax <keepdims = 0> (product, axes)
    }""")
    frozen = {"w": torch.randn(32, 32), "axes": np.int64([1])}
    model = ingot.compile(
        path, freeze=frozen, quantize="int8", calibrate=[torch.randn(n, 32) for n in (5, 9)]
    )
    assert "2 samples" in model.report


@pytest.mark.parametrize(
    ("items", "error", "message"),
    [
        ([], ingot.InvalidArgumentError, "calibrate has no items"),
        (3, TypeError, "'calibrate' must be an iterable of inputs or a path"),
        (
            [BATCHES[0], {"x": BATCHES[0]}],
            ingot.InvalidArgumentError,
            "item 1 of .*'image' is missing",
        ),
        ([BATCHES[0], "cat.jpg"], ingot.InvalidArgumentError, "item 1 of .*takes an array"),
        ([*BATCHES, IMAGES[:4] * np.nan], ingot.CompileError, "item 4 of calibrate: .* NaN"),
        ([IMAGES[:4, :2]], ingot.CompileError, r"item 0 of calibrate: .*\[4, 2, 8, 8\]"),
    ],
)
def test_bad_data_is_named_by_its_position(program, items, error, message):
    with pytest.raises(error, match=message):
        ingot.compile(program, quantize="int8", calibrate=items)


def test_progress_is_shown_and_messages_are_kept(monkeypatch, tmp_path):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            (tmp_path / "seen").touch()
            return super().write(text)

    # It goes on only once its first line has been shown.
    script = r"""test -t 2 && exec >&2 && printf '\r\033[Kcalibrating 1/2'
        until test -e "$0"; do sleep 0.01; done
        printf '\r\033[Kwarning: one\n\r\033[Kcalibrating 2/2\r\033[Kthe report\n'"""
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    command = ["timeout", "60", "sh", "-c", script, str(tmp_path / "seen")]
    done = _terminal.run(command, shows_progress=True)
    assert (done.returncode, done.stderr) == (0, b"warning: one\nthe report\n")
    assert "calibrating 1/2" in terminal.getvalue()
    assert terminal.getvalue().endswith(" \r")


def test_torch_compile_takes_only_schemes_without_data(monkeypatch, tmp_path):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    module, x = Net().eval(), BATCHES[0]
    with torch.no_grad():
        errors = []
        for scheme in ["w8", "w4"]:
            torch.compiler.reset()
            fast = torch.compile(module, backend="ingot", options={"quantize": scheme})
            errors.append(sqnr(fast(x), module(x)))
        assert 70 > errors[0] > errors[1] + 10
        torch.compiler.reset()
        options = {"quantize": "int8", "calibrate": BATCHES}
        with pytest.raises(Exception, match="cannot take 'calibrate'"):
            torch.compile(module, backend="ingot", options=options)(x)
