"""PyTorch modules whose batch is split between replicas."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812

import ingot
from test.harness import TOOLKIT
from test.python import samples

BATCH = torch.export.Dim("batch")
GPUS = {"target": "cuda", "cuda_toolkit": TOOLKIT, "simulate": True, "devices": "cuda:0,cuda:1"}


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, labels):
        torch._check(x.shape[0] == labels.shape[0])
        return self.function(x, labels)


def data(batch):
    return torch.randn(batch, 4, 6), torch.randint(4, (batch,))


def compile_cases(cases, **options):
    """One module with a result for each case, so that it is compiled once."""
    module = Function(lambda x, labels: {name: case(x, labels) for name, case in cases.items()})
    return ingot.compile(module, data(3), ({0: torch.export.Dim.DYNAMIC},) * 2, **options)


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(6, 4)

    def forward(self, x, labels):
        logits = self.linear(x).mean(1)
        extras = {"loss": F.cross_entropy(logits, labels), "samples": x.shape[0], "none": None}
        return logits, [2.5, 7, x.shape[1]], extras, self.linear.bias * 2


def test_data_parallel_with_plain_numbers_on_two_gpus():
    module = nn.DataParallel(Scorer()).eval()
    model = ingot.compile(module, data(3), ({0: BATCH}, {0: BATCH}), **GPUS)
    assert model.replicas == 2
    assert [device.name for device in model.devices] == ["cpu", "cuda:0", "cuda:1"]
    assert not any("weight" in output.name for output in model.outputs)
    # Repeated sizes are recorded as CUDA graphs, and replayed.
    for batch in [5, 1, 2, 5, 5, 5, 5, 0]:
        inputs = data(batch)
        actual = model(*inputs)
        torch.testing.assert_close(actual, module(*inputs), equal_nan=True)
        assert [type(n) for n in (*actual[1], actual[2]["samples"])] == [float, int, int, int]


def masked_mean(x, labels):
    mask = (labels > 1).float()
    return (x[:, 0, 0] * mask).sum() / mask.sum()


def twins(x, _):
    both = torch.cat([x, -x]).softmax(-1)
    return both[: x.shape[0]] * both[x.shape[0] :]


PROVABLE = {
    "batch_last": lambda x, _: x.permute(1, 2, 0).cumsum(0),
    "folded": lambda x, _: x.reshape(-1, 6).softmax(1).reshape(x.shape[0], 2, 12),
    "time_major": lambda x, _: x.transpose(0, 1).reshape(-1, 6),
    "twins": twins,
    "attention": lambda x, _: F.scaled_dot_product_attention(x, x, x, is_causal=True),
    "last_token": lambda x, labels: x[torch.arange(x.shape[0]), labels - 1],
    "gather": lambda x, labels: x.gather(1, labels[:, None, None].expand(-1, 1, 6)),
    "scatter": lambda x, labels: x[:, :, 0].scatter(1, labels[:, None], 9.0),
    "topk": lambda x, _: x.topk(2).values,
    "argmax": lambda x, _: x.argmax(1),
    "selected": lambda x, _: x[x > 1],
    "filtered": lambda x, labels: x[labels > 1].sum(1),
    "nonzero": lambda x, _: (x > 1).nonzero(),
    "rows": lambda x, _: torch.where(x[:, 0] > 0)[0],
    "numbering": lambda x, _: torch.arange(x.shape[0]) * 3 + 1,
    "sum": lambda x, _: x.sum(0),
    "count": lambda _, labels: (labels > 1).sum(),
    "mean": lambda x, _: 2 * x.mean() + x.abs().mean(0) + 1,
    "half_mean": lambda x, _: x.mean(0).half(),
    "max": lambda x, _: x.amax(0),
    "min": lambda _, labels: (labels - 2).min(),
    "any": lambda _, labels: (labels == 0).any(),
    "all": lambda _, labels: (labels > 0).all(),
    "accuracy": lambda x, labels: (x[:, :, 0].argmax(1) == labels).sum() / x.shape[0],
    "ignoring": lambda x, labels: F.cross_entropy(x[:, 0], labels, ignore_index=1) / 2,
    "masked_mean": masked_mean,
    "selected_mean": lambda x, _: x[x > 2].mean(),
    "gram": lambda x, _: x[:, 0].T @ x[:, 1],
}


@pytest.mark.parametrize("optimize", [True, False])
def test_results_equal_those_of_one_device(optimize):
    model = compile_cases(PROVABLE, devices="cpu,cpu,cpu", optimize=optimize)
    for batch in [1, 2, 3, 4, 5, 8, 3, 3]:
        x, labels = data(batch)
        for name, actual in model(x, labels).items():
            close = {"rtol": 0, "atol": 2e-3} if name == "half_mean" else {}
            expected = PROVABLE[name](x, labels)
            torch.testing.assert_close(
                actual, expected, equal_nan=True, msg=f"{name} of {batch}: {{}}".format, **close
            )


MIXING = {
    "softmax": (lambda x, _: x.softmax(0), "softmax"),
    "cumsum": (lambda x, _: x.cumsum(0), "cumulate"),
    "sort": (lambda x, _: x.argsort(0), "argsort"),
    "flip": (lambda x, _: x.flip(0), "slice"),
    "first": (lambda x, _: x[0], "slice"),
    "pad": (lambda x, _: F.pad(x, (0, 0, 0, 0, 1, 0)), "pad"),
    "prefix": (lambda x, _: torch.cat([torch.ones(1, 4, 6), x]), "concat"),
    "previous": (lambda x, _: x[torch.arange(x.shape[0]) - 1], "gather"),
    "picked": (lambda x, labels: x[labels // 4], "gather"),
    "statistics": (lambda x, _: F.batch_norm(x, None, None, training=True), "sub"),
    "similarity": (lambda x, _: x[:, 0] @ x[:, 0].T, "matmul"),
    "divided": (lambda x, _: x / x.shape[0], "div"),
    "position": (lambda x, _: x[:, 0, 0] + torch.arange(x.shape[0]), "cast"),
    "regrouped": (lambda x, _: x.reshape(24, x.shape[0]), "reshape"),
    "root": (lambda x, _: x.square().mean().sqrt(), "sqrt"),
    "shifted_sum": (lambda x, _: x.sum() + 1, "add"),
    "branch": (lambda x, _: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), "lt"),
}


def test_every_mixed_result_is_refused_with_its_op_or_comes_per_replica(tmp_path):
    cases = {name: case for name, (case, _) in MIXING.items()} | {"fine": lambda x, _: -x}
    compile_cases(cases).save(path := tmp_path / "m.ingot")
    with pytest.raises(ingot.InvalidArgumentError, match="per_replica=True") as refusal:
        ingot.load(path, devices="cpu,cpu")
    for name, (_, op) in MIXING.items():
        assert f"result '{name}' mixes samples: {op} in " in str(refusal.value)
    assert "'fine'" not in str(refusal.value)
    assert "(test_replicas.py:" in str(refusal.value)

    x, labels = data(5)
    for devices, shares in [("cpu", [5]), ("cpu,cpu", [3, 2]), (["cpu"] * 6, [1] * 5)]:
        actual = ingot.load(path, devices=devices, per_replica=True)(x, labels)
        torch.testing.assert_close(actual.pop("fine"), -x)
        for name, parts in actual.items():
            expected = list(map(cases[name], x.split(shares), labels.split(shares)))
            torch.testing.assert_close(parts, expected, atol=1e-4, rtol=1e-4)


def test_a_recurrent_layer_with_the_batch_on_axis_one():
    module = nn.LSTM(3, 4, bidirectional=True).eval()
    shapes = ({1: torch.export.Dim.DYNAMIC},)
    model = ingot.compile(module, torch.randn(5, 2, 3), shapes, devices="cpu,cpu")
    x = torch.randn(5, 3, 3)
    torch.testing.assert_close(model(x), module(x))


def test_a_batch_may_exceed_what_one_replica_takes():
    batch = torch.export.Dim("batch", min=3, max=4)
    module = Function(lambda x, _: -x)
    model = ingot.compile(module, data(3), ({0: batch}, {0: batch}), devices="cpu,cpu")
    for size in [3, 4, 6, 7, 8]:
        x, labels = data(size)
        torch.testing.assert_close(model(x, labels), -x)
    for size, message in [(2, "at least 3"), (5, "each take from 3 to 4"), (9, "at most 8")]:
        with pytest.raises(ingot.InvalidArgumentError, match=message):
            model(*data(size))


def test_refuses_a_fixed_batch_and_state(onnx_file):
    with pytest.raises(ingot.InvalidArgumentError, match=r"one size of batch.*dynamic_shapes"):
        ingot.compile(nn.ReLU(), torch.ones(4), devices="cpu,cpu")(torch.ones(4))
    path = onnx_file(samples.HISTORY)
    with pytest.raises(ingot.InvalidArgumentError, match="keeps state"):
        ingot.compile(path, state={"present": "past"}, devices="cpu,cpu")(np.float32([1, 2]))


def test_a_quantized_model_is_refused_if_its_scale_comes_from_the_whole_batch(onnx_file):
    path = onnx_file(
        "g (float[n, 4] x) => (uint8[n, 4] y) { y, scale, zero = DynamicQuantizeLinear (x) }"
    )
    with pytest.raises(ingot.InvalidArgumentError, match=r"result 'y' mixes samples: .* reduce_m"):
        ingot.compile(path, devices="cpu,cpu").context()

    module, x = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU()).eval(), torch.randn(5, 3, 6, 6)
    single = ingot.compile(module, x, ({0: BATCH},), quantize="int8", calibrate=[x])
    replicated = ingot.compile(
        module, x, ({0: BATCH},), quantize="int8", calibrate=[x], devices="cpu,cpu"
    )
    assert torch.equal(replicated(x), single(x))


def test_an_unchecked_index_is_guarded(onnx_file):
    text = """g (float[n, s] x, int64[m] last) => (float[n] y) {
      zero = Constant <value_int = 0> ()  one = Constant <value_int = 1> ()
      flat = Constant <value_ints = [-1]> ()
      shape = Shape (x)  rows = Gather (shape, zero)  length = Gather (shape, one)
      samples = Range (zero, rows, one)  starts = Mul (samples, length)
      places = Add (starts, last)  all = Reshape (x, flat)  y = Gather (all, places)
    }"""
    model = ingot.compile(onnx_file(text), devices="cpu,cpu")
    x = np.arange(12, dtype=np.float32).reshape(4, 3)
    assert model(x, np.int64([2, 0, 1, -1])).tolist() == [2, 3, 7, 8]
    with pytest.raises(ingot.RunError, match=r"replica 1, gather .* leads to another sample"):
        model(x, np.int64([2, 0, -1, 1]))
    with pytest.raises(ingot.RunError, match=r"replica 0 .* out of range"):
        model(x, np.int64([2, 3, 1, 1]))


def test_a_weight_of_zero_never_hides_a_sum():
    cases = {"ratio": lambda x, labels: (x.sum(0) / labels.sum()).sum()}
    model, labels = compile_cases(cases, devices="cpu,cpu"), torch.tensor([1, 0])
    x = torch.ones(2, 4, 6)
    for first in [1, -1, torch.nan]:
        x[1, 0, 0] = first
        with pytest.raises(ingot.RunError, match=r"replica 1, div .* not zero .* result 'ratio'"):
            model(x, labels)
    x[1] = 0
    assert model(x, labels)["ratio"] == 24
