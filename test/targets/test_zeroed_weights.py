"""Attention with `zero_nans`, where scores and values are not finite."""

import numpy as np
import pytest

from test.harness import CUDA, compile_and_run

MODEL = """
func.func @main(%q: !graph.tensor<f32[queries, 16]>, %k: !graph.tensor<f32[300, 16]>,
                %v: !graph.tensor<f32[300, 16]>, %m: !graph.tensor<f32[queries, 300]>)
    -> !graph.tensor<f32[queries, 16]> {
  %0 = graph.attention %q, %k, %v, %m {scale = 1.0, zero_nans}
      : (f32[queries, 16], f32[300, 16], f32[300, 16], f32[queries, 300]) -> f32[queries, 16]
  return %0 : !graph.tensor<f32[queries, 16]>
}
"""


@pytest.mark.parametrize("options", [[], ["-O0"], CUDA], ids=["tuned", "O0", "cuda"])
def test_a_query_without_weights_shows_only_values_that_are_not_finite(options, tmp_path):
    """The first 32 queries share a tile, and the last goes alone."""
    values, mask = np.ones((300, 16), np.float32), np.zeros((33, 300), np.float32)
    values[5, 1], values[299, 2] = np.nan, np.inf
    mask[1], mask[2, 7], mask[3, 0], mask[32, 200] = -np.inf, np.nan, np.inf, np.nan
    zeros = [np.zeros((count, 16), np.float32) for count in (33, 300)]
    feeds = {f"input{i}": x for i, x in enumerate([*zeros, values, mask])}
    (actual,) = compile_and_run(MODEL, feeds, tmp_path, *options).values()

    expected = np.tile([1, np.nan, np.inf, *[1] * 13], (33, 1))
    expected[[1, 2, 3, 32]] = [0, np.nan, np.nan, *[0] * 13]
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
