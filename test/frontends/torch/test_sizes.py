"""Dynamic sizes with their ranges and guards, and Python's numbers at run time."""

import math

import numpy as np
import pytest
import torch
from programs import AUTO, Compiled, assert_same, both_forms, export, ramp, refusal
from torch.export import Dim

from test.context import RunError


@both_forms
def test_a_dynamic_batch_may_be_one(tmp_path, decomposed):
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(6, 4), torch.nn.ReLU())
    compiled = Compiled(tmp_path, model, ramp(3, 2, 3), dynamic=({0: AUTO},), decomposed=decomposed)
    assert compiled.summary["inputs"][0]["shape"] == ["input_0", 2, 3]
    for batch in (1, 2, 5):
        compiled.check(ramp(batch, 2, 3))


def test_a_cache_may_start_empty(tmp_path):
    def model(x, past):
        present = torch.cat([past, x])
        return {"sum": present.sum(0), "present": present}

    how = {"dynamic": (None, {0: AUTO}), "options": ["--state", "present=past"]}
    compiled = Compiled(tmp_path, model, ramp(1, 2), ramp(3, 2), **how)
    assert [compiled.run(ramp(1, 2))[0].tolist() for _ in range(2)] == [[-3, -2], [-6, -4]]


def test_what_held_only_from_two_on_fails_at_one(tmp_path):
    compiled = Compiled(tmp_path, lambda x: x[:2] * 2, ramp(5), dynamic=({0: AUTO},))
    compiled.check(ramp(3))
    with pytest.raises(RunError, match="exported for"):
        compiled.run(ramp(1))


def test_ranges_and_derived_sizes(tmp_path):
    n = Dim("n", min=3, max=9)
    dynamic = {0: 2 * n + 1}, {0: Dim("m", max=4)}
    compiled = Compiled(
        tmp_path, lambda x, y: (x[1:].view(-1, 2), y + 1), ramp(9), ramp(3), dynamic=dynamic
    )
    compiled.check(ramp(7), ramp(1))
    compiled.check(ramp(19), ramp(4))
    for x, y, message in [
        (8, 2, "exported for"),
        (5, 2, "at least"),
        (21, 2, "at most"),
        (7, 5, "4"),
    ]:
        with pytest.raises(RunError, match=message):
            compiled.run(ramp(x), ramp(y))
    assert "the model's own range 0..4" in refusal(compiled.source, "--dim", "y_0=5")
    assert "exported for" in refusal(compiled.source, "--shape", "x=8")


def test_guards_hold_in_each_run(tmp_path):
    def model(batch, *rest):
        n, m = batch["ids"][0].shape[0], rest[0].shape[0]
        return rest[0] + (1 if n % 2 == 0 and max(n, 5) != m and int(n**0.5) == 2 else 2)

    def inputs(n, m):
        return {"ids": [ramp(n)]}, ramp(m)

    dynamic = {"ids": [{0: AUTO}]}, ({0: AUTO},)
    compiled = Compiled(tmp_path, model, *inputs(4, 3), dynamic=dynamic)
    compiled.check(*inputs(8, 5))
    for n, m, message in [(5, 3, "% 2"), (4, 5, "max"), (16, 3, "trunc")]:
        with pytest.raises(RunError, match=f"exported for inputs with .*{message}"):
            compiled.run(ramp(n), ramp(m))
    assert "% 2) == 0, which these cannot be" in refusal(
        compiled.source, "--dim", "batch.ids.0:0=5"
    )


@pytest.mark.parametrize("strict", [False, True])
def test_guards_find_keyword_arguments(tmp_path, strict):
    class Model(torch.nn.Module):
        def forward(self, x, *, bias):
            assert bias.shape[0] % 3 == 0
            return x.sum() + bias

    how = {
        "kwargs": {"bias": ramp(6)},
        "dynamic": {"x": {0: AUTO}, "bias": {0: AUTO}},
        "strict": strict,
    }
    compiled = Compiled(tmp_path, Model(), ramp(4), **how)
    assert compiled.run(ramp(2), ramp(3))[0].tolist() == [-8, -7, -6]
    with pytest.raises(RunError, match="% 3"):
        compiled.run(ramp(3), ramp(2))


def test_fixing_a_size_keeps_the_traced_rank(tmp_path):
    how = {"dynamic": ({0: AUTO},), "options": ["--dim", "x_0=1"]}
    compiled = Compiled(tmp_path, lambda x: x.squeeze().sum(1), ramp(3, 1, 4), **how)
    assert compiled.run(ramp(1, 1, 4))[0].tolist() == [-6]


def test_arithmetic_on_sizes(tmp_path):
    def model(x, k):
        n = x.shape[0]
        whole = n // 3, -n // 3, n % -4, n**2 - k, torch.sym_max(n, k), n << 2, n >> 1, k // n
        real = n / 4, n * 0.1, torch.sym_sqrt(n), torch.sym_int(n * 1.5), math.trunc(-n / 3)
        truth = [torch.sym_ite(holds, n, -k) for holds in (n > k, (n == 5) | (k > 3))]
        return whole, real, truth, x * n / k, x.new_ones(torch.sym_int(n * 0.7) + k)

    compiled = Compiled(tmp_path, model, ramp(7), 3, dynamic=({0: AUTO}, Dim.DYNAMIC))
    for n, k in [(7, 3), (5, 9), (10, 2)]:
        compiled.check(ramp(n), k)


@both_forms
def test_items_in_the_middle_of_a_model(tmp_path, decomposed):
    def model(x, count):
        n, mean, any_large = count.item(), x.mean().item(), (x > 4).any().item()
        kept = x[:n] * mean
        numbers = n // -2, n % 3, mean * 2 + n, math.trunc(mean)
        return (
            kept,
            kept.shape[0],
            (x.int() * n, x.long() * mean),
            torch.cond(any_large, torch.neg, torch.abs, (x,)),
            numbers,
        )

    compiled = Compiled(tmp_path, model, ramp(6), torch.tensor(2), decomposed=decomposed)
    for x, count in [(ramp(6), 2), (ramp(6) * 3, -2), (-ramp(6), 0), (ramp(6), 50)]:
        compiled.check(x, torch.tensor(count))


def test_assertions_and_sizes_from_data(tmp_path):
    def model(x, count):
        n = count.item()
        torch._check(n >= 0)
        torch._check(n <= 4)
        found = x[x > 0]
        return torch.ones(n, 2) * found.sum(), torch.cat([found, found]).view(2, -1) / n

    compiled = Compiled(tmp_path, model, ramp(6), torch.tensor(2))
    compiled.check(ramp(6), torch.tensor(4))
    compiled.check(ramp(6) - 9, torch.tensor(1))
    for count, message in [(5, "<= 4"), (-1, "size")]:
        with pytest.raises(RunError, match=message):
            compiled.run(ramp(6), torch.tensor(count))


def test_freezing_an_input_makes_a_size_static(tmp_path):
    np.save(tmp_path / "count.npy", np.int64(3))
    options = ["--freeze", f"count={tmp_path / 'count.npy'}"]
    compiled = Compiled(
        tmp_path, lambda x, count: x[: count.item()], ramp(6), torch.tensor(2), options=options
    )
    assert compiled.summary["outputs"][0]["shape"] == [3]
    assert compiled.summary["structure"]["args"] == [{"tensor": "x"}, {"value": None}]
    assert_same(compiled.run(ramp(6)), [ramp(3)], compiled.outputs)


def test_a_step_must_be_known(tmp_path):
    path = export(
        tmp_path, lambda x, y: x[:: y.shape[0]], ramp(9), ramp(3), dynamic=(None, {0: AUTO})
    )
    assert "'step' must be known at compile time, but is y_0; fix it with --dim" in refusal(path)
