"""Calling a model: kinds of arrays, who owns what, state and errors."""

import ml_dtypes
import numpy as np
import pytest
import torch

import ingot
from test.python import samples
from test.python.samples import BIAS, IDS, SUM


class Foreign:
    """An array of a framework that Ingot does not know."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_arguments_and_outputs_go_by_position_or_by_name(lookup):
    for out in lookup(IDS, BIAS), lookup(IDS, bias=BIAS), lookup(bias=BIAS, ids=IDS):
        total, where = out
        assert (total.tolist(), where.tolist()) == (SUM, [[0, 2]])
        assert out["where"] is out[1] is where
    with pytest.raises(KeyError, match="no output 'su'; it has 'sum', 'where'"):
        out["su"]


def test_describes_itself(lookup):
    assert lookup.inputs == (("ids", "int64", ("n",)), ("bias", "float32", ("n",)))
    assert lookup.outputs[1].shape[0] == 1
    assert lookup.devices == (ingot.Device("cpu", simulated=False),)
    assert lookup.metadata["graph_hash"] != lookup.metadata["weights_hash"]


@pytest.mark.parametrize(
    ("convert", "kind"),
    [(np.asarray, np.ndarray), (Foreign, np.ndarray), (torch.from_numpy, torch.Tensor)],
)
def test_outputs_are_tensors_only_for_tensors(lookup, convert, kind):
    total, where = lookup(IDS, convert(BIAS))
    assert (type(total), type(where), total.tolist()) == (kind, kind, SUM)


def test_takes_any_layout(lookup):
    spread = np.repeat(BIAS, 2)[::2]
    frozen = np.frombuffer(BIAS.tobytes(), np.float32)
    unaligned = np.frombuffer(b"." + BIAS.tobytes(), np.float32, offset=1)
    negated = torch.complex(torch.zeros(3), torch.from_numpy(-BIAS)).conj().imag
    arrays = spread, BIAS[::-1].copy()[::-1], BIAS.astype(">f4"), frozen, unaligned
    for bias in (*arrays, Foreign(spread), torch.from_numpy(spread), negated):
        assert lookup(IDS, bias)[0].tolist() == SUM


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_empty_arrays(lookup, convert):
    total, where = lookup(convert(IDS[:0]), convert(BIAS[:0]))
    assert (total.shape, where.shape) == ((0,), (1, 0))


def test_every_type_passes_through(onnx_file):
    types = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    types += ["bool", "float16", "bfloat16", "float32", "float64"]
    spelled = [{"float32": "float", "float64": "double"}.get(name, name) for name in types]

    def declare(prefix):
        return ", ".join(f"{name}[2] {prefix}_{name}" for name in spelled)

    body = "\n".join(f"y_{name} = Identity (x_{name})" for name in spelled)
    model = ingot.compile(onnx_file(f"g ({declare('x')}) => ({declare('y')}) {{ {body} }}"))
    arrays = [np.array([0, 3], ml_dtypes.bfloat16 if x == "bfloat16" else x) for x in types]
    tensors = [torch.tensor([0, 3]).to(getattr(torch, name)) for name in types]
    for inputs, expected in (arrays,) * 2, (tensors,) * 2, (map(Foreign, tensors), arrays):
        for output, given in zip(model(*inputs), expected, strict=True):
            assert (output.dtype, output.tolist()) == (given.dtype, given.tolist())


def test_python_numbers_stand_for_scalars_that_can_hold_them(onnx_file):
    text = "g (uint8 a, float b) => (float y) { c = Cast <to = 1> (a)  y = Add (c, b) }"
    model = ingot.compile(onnx_file(text))
    assert model(255, 0.5) == model(np.uint8(255), np.float32(0.5)) == 255.5
    for wrong in 256, -1, 1.5:
        with pytest.raises(ingot.InvalidArgumentError, match=f"'a' is {wrong}, but .* takes uint8"):
            model(wrong, 1)


def test_outputs_belong_to_the_caller(onnx_file):
    model = ingot.compile(onnx_file(samples.LOOKUP))
    first = model(IDS, BIAS)
    second = model(IDS[::-1], BIAS + 1)
    second[0][:] = 7
    del model
    assert (first[0].tolist(), first[1].tolist()) == (SUM, [[0, 2]])


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_neither_inputs_nor_outputs_are_copied(onnx_file, framework):
    """The output's size is an expression, and a copy of either would raise the peak of memory."""
    path = onnx_file("g (float[n] x) => (float[m] y) { y = Concat <axis = 0> (x, x) }")
    script = """
        import re, sys, ingot
        framework = __import__(sys.argv[2])
        def peak():
            return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
        model = ingot.compile(sys.argv[1])
        x = framework.ones(1 << 24, dtype=framework.float32)
        model(x[:8])
        before = peak()
        assert model(x)[-1] == 1
        print((peak() - before) * 1024 / x.nbytes)
    """
    assert 1.9 < float(samples.run(script, path, framework)) < 2.5


def test_only_a_context_keeps_state(onnx_file):
    model = ingot.compile(onnx_file(samples.HISTORY), state={"present": "past"})
    one, two = model.context(), model.context()
    x = np.float32([1])
    assert [model(x).tolist(), model(x).tolist()] == [[-1], [-1]]
    assert [one(x).tolist(), two(x + 1).tolist(), one(x + 2).tolist()] == [[-1], [-2], [-1, -3]]
    one.reset()
    del model
    assert [one(x).tolist(), two(x).tolist()] == [[-1], [-2, -1]]


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((IDS,), {}, r"argument 'bias' is missing: the model takes \(ids, bias\)"),
        ((IDS, BIAS, BIAS), {}, "there are 3 positional arguments"),
        ((IDS, BIAS), {"ids": IDS}, "argument 'ids' is given twice"),
        ((IDS, BIAS), {"mask": IDS}, "there is no argument 'mask'"),
        ((IDS, [1, 2, 3]), {}, r"'bias' is a list of 3, but .* an array, float32\[n\]"),
        ((IDS, None), {}, "'bias' is None"),
        ((IDS, np.float64(BIAS)), {}, "'bias' has type float64, but the model takes float32"),
        ((IDS, np.complex64(BIAS)), {}, "'bias' is not an array of a type that Ingot has"),
        ((IDS, np.array(["a"])), {}, "'bias' is not an array of a type that Ingot has"),
        ((IDS, np.ma.array(BIAS, mask=True)), {}, "'bias' is of type MaskedArray"),
        ((IDS, BIAS[:2]), {}, "n is 3 on axis 0 of input 'ids', but 2"),
        ((IDS, torch.ones(3, device="meta")), {}, "'bias' is not a dense tensor with data"),
        ((IDS, torch.ones(3).to_sparse()), {}, "'bias' is not a dense tensor with data"),
        ((IDS, Foreign(torch.ones(6).bfloat16()[::2])), {}, "'bias' is not dense and row-major"),
    ],
)
def test_wrong_calls(lookup, args, kwargs, message):
    with pytest.raises(ingot.InvalidArgumentError, match=message):
        lookup(*args, **kwargs)


def test_runs_again_after_refusing_data(lookup):
    with pytest.raises(ingot.RunError, match="index 4 is out of range"):
        lookup(IDS + 1, BIAS)
    assert lookup(IDS, BIAS)[0].tolist() == SUM


def test_output_too_large_for_memory(onnx_file):
    text = "g (int64[1] shape) => (float[n] y) { y = ConstantOfShape (shape) }"
    with pytest.raises(ingot.OutOfMemoryError, match="cannot allocate"):
        ingot.compile(onnx_file(text))(np.int64([1 << 46]))


def test_backward_raises(lookup):
    bias = torch.tensor(BIAS, requires_grad=True)
    total, _ = lookup(IDS, bias)
    with pytest.raises(ingot.BackwardError, match="inference only"):
        (total.sum() + bias.sum()).backward()
    with torch.no_grad():
        assert not lookup(IDS, bias)[0].requires_grad
