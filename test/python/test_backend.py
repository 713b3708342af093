"""`torch.compile(backend="ingot")`."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import ingot

pytestmark = pytest.mark.filterwarnings("error::ingot.FragmentWarning")


@pytest.fixture(autouse=True)
def compilations(tmp_path, monkeypatch):
    """Counts the entries of a new cache."""
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    torch.compiler.reset()
    return lambda: len(list(tmp_path.glob("*.ingot")))


def through_ingot(model, **options):
    return torch.compile(model, backend="ingot", **options)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.shift = nn.Buffer(torch.randn(4))
        self.scale = 0.5

    def forward(self, x):
        y = self.linear(x).relu() * self.scale + self.shift
        return {"y": y.view(x.shape[0] * 2, 2), "rows": x.shape[0]}


X = torch.arange(12.0).view(3, 4)


def test_compiles_once_and_then_once_for_all_sizes(compilations):
    net = Net()
    model = through_ingot(net)
    for batch, count in (3, 1), (3, 1), (5, 2), (8, 2), (2, 2):
        x = torch.randn(batch, 4)
        assert_close(model(x), net(x))
        assert compilations() == count


CHANGES = {
    "in place": lambda net: net.linear.weight.mul_(2),
    "one element of data": lambda net: net.linear.weight.data[3, 3].add_(9),
    "through NumPy": lambda net: net.linear.bias.detach().numpy().fill(5),
    "data replaced": lambda net: setattr(net.linear.weight, "data", torch.ones(4, 4)),
    "replaced": lambda net: setattr(net.linear, "weight", nn.Parameter(torch.eye(4))),
    "checkpoint": lambda net: net.load_state_dict(Net().state_dict()),
    "buffer": lambda net: net.shift.add_(1),
}


def test_notices_every_change_of_the_weights(compilations):
    net = Net()
    model = through_ingot(net)
    model(X)
    for count, (name, change) in enumerate(CHANGES.items(), start=2):
        with torch.no_grad():
            change(net)
        assert_close(model(X), net(X), msg=name)
        assert compilations() == count, name


def test_can_go_by_versions_alone():
    net = Net()
    model = through_ingot(net, options={"check_weights": False})
    model(X)
    for name in "in place", "replaced", "data replaced":
        with torch.no_grad():
            CHANGES[name](net)
        assert_close(model(X), expected := net(X), msg=name)
    net.linear.weight.data.zero_()
    assert_close(model(X), expected)


def test_modules_of_one_class_keep_their_own_weights(compilations):
    nets = [Net(), Net()]
    models = [through_ingot(net) for net in nets]
    for net, model in zip(nets * 2, models * 2, strict=True):
        assert_close(model(X), net(X))
    assert compilations() == 2


def test_what_keeps_changing_becomes_an_input(compilations):
    net = Net()
    model = through_ingot(net, dynamic=True)
    for step in range(4):
        net.shift += 1
        net.scale = step + 0.25
        assert_close(model(X), net(X))
    assert compilations() == 2


def test_writes_reach_buffers_and_inputs(compilations):
    class Writes(nn.Module):
        def __init__(self):
            super().__init__()
            self.calls, self.sums = nn.Buffer(torch.zeros(1)), nn.Buffer(torch.zeros(2))

        def forward(self, x):
            self.calls.add_(1)
            self.sums.data.add_(x)
            return x.mul_(2) + self.calls

    writes, x = Writes(), torch.ones(2)
    model = through_ingot(writes)
    assert [model(x).tolist() for _ in range(3)] == [[3, 3], [6, 6], [11, 11]]
    assert (writes.calls.item(), writes.sums.tolist(), x.tolist()) == (3, [7, 7], [8, 8])
    assert compilations() == 1


def test_views_stay_views():
    def function(x):
        y = x * 2
        return x[0], y, y.t()[1], x.add_(1)

    x = torch.zeros(2, 2)
    row, y, column, same = through_ingot(function)(x)
    row += 5
    column += 7
    assert same is x
    assert (x.tolist(), y.tolist()) == ([[6, 6], [1, 1]], [[0, 7], [0, 7]])


def test_backward_raises_from_just_what_would_have_a_gradient():
    weight, total = nn.Parameter(torch.ones(4)), torch.zeros(3, 4)

    def function(x, total):
        total += x * weight
        with torch.no_grad():
            without = x - weight
        return x * weight, without

    y, without = through_ingot(function)(X, total)
    assert_close((y, without, total), (X, X - 1, X))
    assert not without.requires_grad
    for result in y, total:
        with pytest.raises(ingot.BackwardError, match="inference only"):
            (result.sum() + weight.sum()).backward()


def test_inference_mode():
    with torch.inference_mode():
        net = Net()
        model = through_ingot(net)
        assert_close(model(X), net(X))
        net.linear.weight.mul_(2)
        assert_close(model(X), net(X))


def test_autocast_around_the_call():
    linear = nn.Linear(4, 4)
    with torch.autocast("cpu"), torch.no_grad():
        assert_close(through_ingot(linear)(X), linear(X))


PADDING = torch.tensor([[False] * 3, [False, False, True]])
CAUSAL = torch.ones(3, 3, dtype=torch.bool).triu(1)


@pytest.mark.parametrize(
    ("options", "masks"),
    [
        ({}, {"src_key_padding_mask": PADDING}),
        ({"norm_first": True, "activation": "gelu"}, {"src_mask": CAUSAL}),
    ],
)
def test_fused_encoder_layer(options, masks):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **options).eval()
    x = torch.randn(2, 3, 8)
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.normal_(std=0.5)
        assert_close(through_ingot(layer)(x, **masks), layer(x, **masks))


@pytest.mark.parametrize("options", [{}, {"need_weights": False}, {"average_attn_weights": False}])
def test_fused_attention(options):
    attention, x = nn.MultiheadAttention(8, 2, batch_first=True).eval(), torch.randn(2, 3, 8)

    def attend(x):
        return attention(x, x, x, key_padding_mask=PADDING, **options)

    with torch.no_grad():
        assert_close(through_ingot(attend)(x), attend(x))


def breaks(x):
    y = x + 1
    if y.sum() > 0:
        return y * 2
    return y


def breaks_before_any_op(x):
    torch._dynamo.graph_break()
    return x + 1


def double(x):
    return x * 2


def breaks_in_a_loop(x):
    for _ in range(2):
        torch._dynamo.graph_break()
        x = double(x)
    return x


@pytest.mark.parametrize("function", [breaks, breaks_before_any_op, breaks_in_a_loop])
def test_warns_of_fragments(function):
    with pytest.warns(ingot.FragmentWarning, match="cut the model into fragments") as caught:
        assert_close(through_ingot(function)(X), function(X))
    assert {x.filename for x in caught if x.category is ingot.FragmentWarning} == {__file__}


def test_errors_name_the_users_line():
    def function(x):
        return torch.fft.rfft(x).abs()

    with pytest.raises(ingot.CompileError, match=r"test_backend\.py:\d+"):
        through_ingot(function)(X)
    with pytest.raises(ingot.CompileError, match="training") as error:
        through_ingot(nn.Dropout())(X)
    assert "_graphs.py" not in str(error.value)


def test_options():
    options = {"target": "cuda", "cuda_toolkit": "none", "simulate": True, "devices": "cuda:7"}
    with pytest.raises(ingot.UnsupportedError, match="cuda:7"):
        through_ingot(double, options=options)(X)
    assert_close(through_ingot(double, options=options | {"devices": "cuda:1"})(X), X * 2)
    with pytest.raises(Exception, match="no option 'thread'; did you mean 'threads'"):
        through_ingot(double, options={"thread": 1})(X)
