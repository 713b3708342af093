"""Branches, loops, data-dependent sizes and state, from graph text to results."""

import re

import numpy as np
import pytest

from test.context import Context, RunError
from test.harness import CUDA, Module


@pytest.fixture(params=[[], ["-O0"], CUDA], ids=["tuned", "reference", "cuda"])
def load(request, tmp_path):
    def compile_text(text, *options):
        text = re.sub(r"(?<!\w)<(\w+\[[^\]]*\])>", r"!graph.tensor<\1>", text)
        module = Module(text, tmp_path, *options, *request.param)
        return Context(module.path, module.simulated)

    return compile_text


def test_branches_may_differ_in_size_and_only_one_runs(load):
    with load("""
    func.func @main(%c: <i1[]>, %x: <si64[n]>) -> <si64[m]> {
      %y = graph.if %c binds [m] : i1[] -> (si64[m]) {
        %0 = graph.concat %x, %x {axis = 0} : (si64[n], si64[n]) -> si64[2*n]
        graph.yield %0 : si64[2*n]
      } else {
        %zero = graph.constant {value = dense<0> : tensor<3xsi64>} : si64[3]
        %0 = graph.div %zero, %zero : si64[3]
        graph.yield %0 : si64[3]
      }
      %z = graph.neg %y : si64[m]
      return %z : <si64[m]>
    }""") as model:
        assert model.run(input0=True, input1=[1, 2])[0].tolist() == [-1, -2, -1, -2]
        with pytest.raises(RunError, match="division by 0"):
            model.run(input0=False, input1=[1, 2])


def test_carried_values_swap_and_grow(load):
    with load("""
    func.func @main(%count: <si64[1]>) -> (<si64[1]>, <si64[t]>) {
      %zero = graph.constant {value = dense<0> : tensor<1xsi64>} : si64[1]
      %one = graph.constant {value = dense<1> : tensor<1xsi64>} : si64[1]
      %none = graph.constant {value = dense<> : tensor<0xsi64>} : si64[0]
      %go = graph.lt %zero, %count : (si64[1], si64[1]) -> i1[1]
      %r:4 = graph.while %go(%zero, %one, %zero, %none) binds [t]
          : i1[1], (si64[1], si64[1], si64[1], si64[0]) -> (si64[1], si64[1], si64[1], si64[t]) {
      ^round(%i: <si64[1]>, %b: <si64[1]>, %a: <si64[1]>, %all: <si64[t]>):
        %next = graph.add %i, %one : si64[1]
        %sum = graph.add %a, %b : si64[1]
        %more = graph.concat %all, %a {axis = 0} : (si64[t], si64[1]) -> si64[t + 1]
        %again = graph.lt %next, %count : (si64[1], si64[1]) -> i1[1]
        graph.yield %again, %next, %sum, %b, %more : i1[1], si64[1], si64[1], si64[1], si64[t + 1]
      }
      return %r#2, %r#3 : <si64[1]>, <si64[t]>
    }""") as model:
        fibonacci = [0, 1]
        while len(fibonacci) <= 90:
            fibonacci.append(sum(fibonacci[-2:]))
        for count in [5, 0, 90, 1]:
            last, earlier = model.run(input0=[count])
            assert earlier.tolist() + last.tolist() == fibonacci[: count + 1]


def test_a_value_from_outside_outlives_every_round(load):
    with load("""
    func.func @main(%x: <f32[n]>, %go: <i1[]>) -> <f32[n]> {
      %step = graph.abs %x : f32[n]
      %limit = graph.constant {value = dense<100.0> : tensor<f32>} : f32[]
      %r = graph.while %go(%x) binds [] : i1[], (f32[n]) -> (f32[n]) {
      ^round(%y: <f32[n]>):
        %next = graph.add %y, %step : f32[n]
        %top = graph.reduce_max %next {axes = [0]} : (f32[n]) -> f32[1]
        %again = graph.lt %top, %limit : (f32[1], f32[]) -> i1[1]
        graph.yield %again, %next : i1[1], f32[n]
      }
      return %r : <f32[n]>
    }""") as model:
        assert model.run(input0=np.float32([-1, 30]), input1=True)[0].tolist() == [2, 120]


def test_sizes_from_data_are_checked(load):
    with load("""
    func.func @main(%shape: <si64[2]>, %x: <f32[n]>) -> <f32[a, 1]> {
      graph.bind %shape to [a, b], "the shape" : si64[2]
      %0 = graph.reshape %x : (f32[n]) -> f32[a, b]
      %1 = graph.reduce_sum %0 {axes = [1]} : (f32[a, b]) -> f32[a, 1]
      return %1 : <f32[a, 1]>
    }""") as model:
        x = np.arange(6, dtype=np.float32)
        assert model.run(input0=[2, 3], input1=x)[0].tolist() == [[3], [12]]
        for shape, cause in [
            ([4, 2], "element counts"),
            ([-2, -3], "the shape cannot be negative, but is -2"),
            ([6, 2**63 - 1], "too large"),
            ([2, 2**63 - 2**62 + 3], "too large"),
        ]:
            with pytest.raises(RunError, match=cause):
                model.run(input0=shape, input1=x)


def test_a_count_from_data_is_named_in_words(load):
    with load("""
    func.func @main(%count: <si64[]>) -> <si64[]> {
      graph.bind %count to [n], "the number of gaps" : si64[]
      graph.check n <= 0, "there can be no gap"
      return %count : <si64[]>
    }""") as model:
        assert model.run(input0=0) == [0]
        with pytest.raises(RunError, match=r"there can be no gap, but the number of gaps is 2$"):
            model.run(input0=2)


DECODER = """
func.func @main(%ids: <si64[batch, seq]> {graph.name = "ids"},
                %past: <f32[batch, past, 4]> {graph.name = "past.key"},
                %total: <f32[batch, 1, 4]> {graph.name = "past.total"})
    -> (<f32[batch, seq, 4]>, <f32[batch, past + seq, 4]> {graph.name = "present.key"},
        <f32[batch, 1, 4]> {graph.name = "present.total"})
    attributes {graph.bounds = {past = array<i64: 0, 3000>}} {
  %table = graph.constant {value = dense<[[1., 0., 0., 2.], [0., 1., 3., 0.]]> : tensor<2x4xf32>}
      : f32[2, 4]
  %x = graph.gather %table, %ids {axis = 0} : (f32[2, 4], si64[batch, seq]) -> f32[batch, seq, 4]
  %k = graph.concat %past, %x {axis = 1}
      : (f32[batch, past, 4], f32[batch, seq, 4]) -> f32[batch, past + seq, 4]
  %0 = graph.attention %x, %k, %k {scale = 0.25}
      : (f32[batch, seq, 4], f32[batch, past + seq, 4], f32[batch, past + seq, 4])
      -> f32[batch, seq, 4]
  %y = graph.add %0, %total : (f32[batch, seq, 4], f32[batch, 1, 4]) -> f32[batch, seq, 4]
  %sum = graph.reduce_sum %x {axes = [1]} : (f32[batch, seq, 4]) -> f32[batch, 1, 4]
  %next = graph.add %total, %sum : f32[batch, 1, 4]
  return %y, %k, %next : <f32[batch, seq, 4]>, <f32[batch, past + seq, 4]>, <f32[batch, 1, 4]>
}"""


def decode(history, ids):
    table = np.float64([[1, 0, 0, 2], [0, 1, 3, 0]])
    keys = table[np.hstack([history, ids])]
    weights = np.exp(table[ids] @ keys.transpose(0, 2, 1) / 4)
    return weights @ keys / weights.sum(2, keepdims=True) + table[history].sum(1, keepdims=True)


def test_state_lasts_from_call_to_call(load):
    random = np.random.default_rng(0)
    with load(DECODER, "--state", "present.*=past.*") as model:
        for batch in [2, 3]:
            history = np.zeros((batch, 0), np.int64)
            for length in [5, 1, 1, 700, 1, 0, 2]:
                ids = random.integers(0, 2, (batch, length))
                (y,) = model.run(ids=ids)
                np.testing.assert_allclose(y, decode(history, ids), rtol=1e-4)
                history = np.hstack([history, ids])
                # Neither failure may leave a trace.
                with pytest.raises(RunError, match="index 7"):
                    model.run(ids=np.full((batch, 9), 7))
                with pytest.raises(RunError, match=f"size of {batch} .* batch = 1; reset"):
                    model.run(ids=[[0]])
            model.reset()


def test_state_keeps_its_bounds(load):
    with load(DECODER, "--state", "present.*=past.*") as model:
        model.run(ids=np.zeros((1, 3001), np.int64))
        with pytest.raises(RunError, match="past = 3001 exceeds 3000"):
            model.run(ids=[[0]])
