"""Sorts, running sums and scatters, at lengths that are no power of two."""

import numpy as np
import pytest

from test.context import Context, RunError
from test.harness import CUDA, Module

MODEL = """
!x = !graph.tensor<f32[rows, n]>
!i = !graph.tensor<si64[rows, n]>
func.func @main(%x: !x, %u: !graph.tensor<f32[m, n]>, %at: !graph.tensor<si32[m]>)
    -> (!i, !i, !x, !x, !x) {
  %up = graph.argsort %x {axis = 1} : (f32[rows, n]) -> si64[rows, n]
  %down = graph.argsort %x {axis = 1, descending} : (f32[rows, n]) -> si64[rows, n]
  %sums = graph.cumulate %x {axis = 0} : f32[rows, n]
  %set = graph.scatter %x, %u, %at {combine = "replace"}
      : (f32[rows, n], f32[m, n], si32[m]) -> f32[rows, n]
  %added = graph.scatter %x, %u, %at {combine = "add"}
      : (f32[rows, n], f32[m, n], si32[m]) -> f32[rows, n]
  %negated = graph.neg %added : f32[rows, n]
  return %up, %down, %sums, %set, %negated : !i, !i, !x, !x, !x
}"""


@pytest.mark.parametrize("options", [[], ["-O0"], CUDA], ids=["tuned", "reference", "cuda"])
def test_sequential_kernels(options, tmp_path):
    random, at = np.random.default_rng(0), np.int32([2, 0, -1])
    module = Module(MODEL, tmp_path, *options)
    with Context(module.path, module.simulated) as model:
        for n in [0, 1, 2, 3, 8, 45, 1000]:
            x, u = random.integers(-5, 5, (2, 3, n)).astype(np.float32)
            x[x == 4] = np.nan
            up, down, sums, replaced, negated = model.run(input0=x, input1=u, input2=at)
            keys = np.nan_to_num(x, nan=9)
            np.testing.assert_array_equal(up, np.argsort(keys, kind="stable"))
            np.testing.assert_array_equal(down, np.argsort(-keys, kind="stable"))
            np.testing.assert_array_equal(sums, np.cumsum(x, axis=0))
            np.testing.assert_array_equal(replaced, [u[1], x[1], u[2]])
            np.testing.assert_array_equal(-negated, [x[0] + u[1], x[1], x[2] + u[0] + u[2]])
        with pytest.raises(RunError, match="scatter: index 3 is out of range"):
            model.run(input0=x, input1=u, input2=at + 1)
