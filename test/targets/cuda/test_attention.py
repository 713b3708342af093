"""Flash attention against its definition, at sizes that fit no tile."""

import numpy as np
import pytest

from test.targets.cuda.programs import Program, rounded

#: A little more than the rounding of the weights and of the result.
TOLERANCE = {"f32": 2e-6, "f16": 2e-3, "bf16": 2e-2}
LOWEST = {"f32": np.finfo(np.float32).min, "f16": -65504, "bf16": -(2.0**127)}


def define(query, key, value, mask):
    scores = 0.2 * query @ key.swapaxes(-1, -2)
    # A sum in f32 is what lets the lowest mask absorb a score.
    scores = scores if mask is None else np.float64(np.float32(scores) + np.float32(mask))
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ value


def causal(queries, keys, hidden):
    return np.where(np.tri(queries, keys, keys - queries, dtype=bool), 0, hidden)


def cases(element):
    """The batch axes of queries and of keys; queries, keys, depth and width; and the mask."""
    padded = np.zeros((2, 1, 1, 150))
    padded[0, ..., :140] = padded[1, ..., 20:] = LOWEST[element]
    yield (2, 3), (2, 3), 70, 130, 64, 64, None
    yield (2, 2), (2, 2), 1, 150, 32, 32, padded
    yield (1,), (1,), 200, 200, 16, 16, causal(200, 200, -np.inf)
    yield (1,), (1,), 133, 171, 80, 40, causal(133, 171, LOWEST[element])
    # Blocks split these keys, and whole parts are masked.
    yield (2,), (2,), 1, 1100, 16, 16, np.where(np.arange(1100) < 600, -np.inf, 0)
    yield (1,), (1,), 70, 600, 16, 16, causal(70, 600, LOWEST[element])
    yield (2, 3), (2, 1), 17, 9, 128, 128, None  # Grouped heads.
    yield (1,), (1,), 5, 67, 7, 3, np.linspace(-3, 3, 67)
    yield (1,), (1,), 3, 40, 8, 8, np.full((3, 1), -1e30 if element != "f16" else -100)
    if element != "f32":
        yield (1,), (1,), 20, 40, 256, 256, None


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("element", TOLERANCE)
def test_attention(element, dynamic, tmp_path):
    random, program, expected = np.random.default_rng(0), Program(), []
    for batch, key_batch, queries, keys, depth, width, mask in cases(element):
        names = {n: f"n{n}" for n in (queries, keys) if dynamic and n > 1}

        def declared(shape, axes, names=names):
            return [names.get(n, n) if i - len(shape) in axes else n for i, n in enumerate(shape)]

        shapes = [(*batch, queries, depth), (*key_batch, keys, depth), (*key_batch, keys, width)]
        arrays = [rounded(random.standard_normal(shape), element) for shape in shapes]
        operands = [program.input(x, element, declared(x.shape, [-2])) for x in arrays]
        if mask is not None:
            mask = rounded(mask, element)
            operands.append(program.input(mask, element, declared(mask.shape, [-2, -1])))
        expected.append(define(*arrays, mask))
        shape = declared(expected[-1].shape, [-2])
        program.output("attention {scale = 0.2}", operands, element, shape)
    for actual, y in zip(program.run(tmp_path), expected, strict=True):
        assert np.linalg.norm(actual - y) < TOLERANCE[element] * np.linalg.norm(y), y.shape
    assert len(program.schedules("attention")) == len(expected)


def test_heads_too_wide_for_a_tile_are_expanded(tmp_path):
    x, program = np.float32(np.random.default_rng(0).standard_normal((2, 9, 130))), Program()
    program.output("attention {scale = 0.2}", [program.input(x, "f32")] * 3, "f32", x.shape)
    np.testing.assert_allclose(program.run(tmp_path)[0], define(x, x, x, None), atol=1e-5)
    assert len(program.schedules("gemm")) == 2
