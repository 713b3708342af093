"""A program as a whole: its signature, weights, state, control flow and errors."""

import collections
import inspect

import numpy as np
import pytest
import torch
from programs import AUTO, Compiled, assert_same, both_forms, export, numeric_leaves, ramp, refusal
from torch import nn
from torch._higher_order_ops import while_loop
from torch.utils import _pytree as pytree

Pair = collections.namedtuple("Pair", ["low", "high"])
pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


@both_forms
def test_nesting_is_kept(tmp_path, decomposed):
    def model(x, more, scale, *, mask, mode):
        return x * scale, {"n": 3, "boxes": [more["a"].low + mask]}, None, Pair(mode, 1.5)

    args = ramp(2), {"a": Pair(ramp(3), None)}, 2
    kwargs = {"mask": ramp(3), "mode": "fast"}
    compiled = Compiled(tmp_path, model, *args, kwargs=kwargs, decomposed=decomposed)
    pair = {"class": "tests.Pair", "fields": ["low", "high"]}
    assert compiled.summary["structure"] == {
        "parameters": ["x", "more", "scale"],
        "args": [
            {"tensor": "x"},
            {"dict": [["a", {"tuple": [{"tensor": "more.a.low"}, {"value": None}], **pair}]]},
            {"value": 2},
        ],
        "kwargs": [["mask", {"tensor": "mask"}], ["mode", {"value": "fast"}]],
        "result": {
            "tuple": [
                {"tensor": "0"},
                {
                    "dict": [
                        ["n", {"number": "1.n"}],
                        ["boxes", {"list": [{"tensor": "1.boxes.0"}]}],
                    ]
                },
                {"value": None},
                {"tuple": [{"value": "fast"}, {"number": "3.high"}], **pair},
            ]
        },
    }
    got = compiled.run(ramp(2), ramp(3), ramp(3))
    assert_same(got, numeric_leaves(model(*args, **kwargs)), compiled.outputs)


class Strided(nn.Module):
    def __init__(self):
        super().__init__()
        storage = ramp(8, 12)
        self.first, self.second = nn.Linear(12, 8), nn.Linear(12, 8)
        self.second.weight = self.first.weight
        self.turned = nn.Parameter(ramp(3, 4, 5).permute(2, 0, 1))
        self.register_buffer("rows", storage[2:5])
        self.register_buffer("columns", storage[1:, 3::2].T, persistent=False)
        self.register_buffer("repeated", ramp(3, 1).expand(2, 3, 7))
        self.register_buffer("windows", ramp(20).unfold(0, 5, 2))
        self.register_buffer("empty", torch.zeros(0, 3))
        self.register_buffer("unused", torch.ones(2, dtype=torch.complex64))
        self.flags = ramp(5, 5).T > 4

    def forward(self, x):
        weights = self.turned, self.rows, self.columns, self.repeated, self.windows, self.flags
        scaled = [weight * x[0] for weight in (*weights, self.empty, torch.tensor([1, 2]))]
        return self.first(x) - 2 * self.second(x), scaled


def test_strided_and_tied_weights(tmp_path):
    Compiled(tmp_path, Strided(), ramp(12)).check(ramp(12))


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", ramp(5, 4))
        self.register_buffer("place", torch.tensor(1))
        self.register_buffer("last", torch.ones(4), persistent=False)

    def forward(self, x):
        place = self.place.item()
        torch._check(place >= 0)
        torch._check(place < 5)
        previous = self.last + 0
        self.rows.narrow(0, place, 1).add_(x)
        self.place += 1
        self.last.copy_(x.long())
        return self.rows.sum(0), self.rows, previous


@both_forms
def test_written_buffers_are_state(tmp_path, decomposed):
    compiled = Compiled(tmp_path, Cache(), ramp(4), decomposed=decomposed)
    assert (compiled.inputs, compiled.outputs) == (["x"], ["0", "1", "2"])
    for _ in range(2):
        for step in range(3):
            compiled.check(ramp(4) * (step + 0.5))
        compiled.context.reset()
        compiled.eager = Cache()


def test_state_that_overlaps_another_weight_is_refused(tmp_path):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("whole", ramp(4))
            self.register_buffer("part", self.whole[1:])

        def forward(self, x):
            self.whole.add_(x)
            return self.part * 2

    message = refusal(export(tmp_path, Model(), ramp(4)))
    assert "writes to 'whole', which shares memory with 'part'" in message


@both_forms
def test_branches_and_loops(tmp_path, decomposed):
    def model(x):
        def grow(step, y):
            return step + 1, torch.cond(y.sum() > 0, lambda: y * 2, lambda: y + x.abs())

        steps, y = while_loop(lambda step, y: y.sum() < 100, grow, (torch.tensor(0), x.clone()))
        by_data = torch.cond(x[0] > 0, lambda: (x[x > 1], x + 1), lambda: (x.repeat(2), x - 1))
        return (
            steps,
            y,
            by_data[0] * 2,
            by_data[1],
            torch.cond(x.shape[0] > 4, torch.sin, torch.cos, (x,)),
        )

    compiled = Compiled(tmp_path, model, ramp(5), dynamic=({0: AUTO},), decomposed=decomposed)
    for x in (ramp(5), -ramp(3), ramp(20)):
        compiled.check(x)


@both_forms
def test_no_grad_and_autocast_blocks(tmp_path, decomposed):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(4, 4)

        def forward(self, x):
            y = x / 3
            with torch.no_grad():
                row = y[0]
                y.add_(1)
            row.mul_(2)
            with torch.autocast("cpu", dtype=torch.bfloat16):
                low = self.linear(y).relu()
                with torch.autocast("cpu", enabled=False):
                    exact = y @ y.T
                mixed = low + x
            return low.float(), mixed, exact

    x = ramp(3, 4)
    compiled = Compiled(tmp_path, Model(), x, decomposed=decomposed)
    got, wanted = compiled.run(x), compiled.eager(x)
    assert torch.equal(torch.tensor(got[0]).bfloat16().float(), torch.tensor(got[0]))
    for ours, theirs in zip(got[:2], wanted, strict=False):
        np.testing.assert_allclose(ours, theirs.detach(), atol=0.04)
    assert_same(got[2:], wanted[2:], ["exact"])


class Head(nn.Module):
    def forward(self, x):
        return torch.special.zeta(x, 2) + torch.special.zeta(x, 3)


def test_every_blocker_is_reported_at_the_users_line(tmp_path):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(Head(), nn.Dropout(), nn.Dropout())

        def forward(self, x):
            return torch.special.airy_ai(self.body(x))

    lines = refusal(export(tmp_path, Model(), ramp(4))).splitlines()
    line = inspect.getsourcelines(Head.forward)[1] + 1
    assert lines[0].startswith(f"{__file__}:{line}: error: the operator aten.special_zeta.")
    assert "(2 nodes use it)" in lines[0]
    assert lines[1] == "note: in module body.0, node special_zeta"
    assert "aten.special_airy_ai" in lines[2]
    assert "exported in training mode; call model.eval()" in lines[4]
    assert lines[5:] == ["note: in module body.1, node dropout"]


@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (lambda x: x + 1, torch.ones(2, dtype=torch.complex64), "input 'x' is a complex64 tensor"),
        (lambda x: x.to(torch.float8_e5m2).float(), ramp(2), "gives a float8_e5m2 tensor"),
        (lambda x: None, ramp(2), "gives no tensor and no number"),
        (nn.BatchNorm1d(2), ramp(3, 2), "exported in training mode"),
    ],
)
def test_refusals(tmp_path, model, x, message):
    assert message in refusal(export(tmp_path, model, x))
