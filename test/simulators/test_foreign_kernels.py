"""Kernels that nvcc builds from NVIDIA's libraries must give the right answers, with no finding."""

import ml_dtypes
import numpy as np
import pytest
from scipy import special

from test.simulators.driver import CudaError, nvcc


@pytest.fixture
def random():
    return np.random.default_rng(0)


def find(cuda, source, name):
    return cuda.function(cuda.load(nvcc(source)), name)


# CUB


@pytest.mark.parametrize(
    ("name", "dtype", "threads"),
    [
        ("sum_f32", np.float32, 1024),
        ("sum_i32", np.int32, 100),
        ("sum_i64", np.int64, 256),
        ("sum_f64", np.float64, 128),
        ("warp_sum", np.int32, 7),
    ],
)
def test_reductions(cuda, random, name, dtype, threads):
    x = random.integers(-1000, 1000, (5, threads)).astype(dtype)
    sums = cuda.run(find(cuda, "cub.cu", name), (5, dtype), x, grid=5, block=threads)
    np.testing.assert_array_equal(sums, x.sum(1))


@pytest.mark.parametrize(
    ("name", "dtype", "threads", "length"),
    [
        ("scan_f32", np.float32, 256, 256),
        ("scan_i32", np.int32, 128, 128),
        ("scan_i64", np.int64, 256, 256),
        ("warp_scan", np.int32, 64, 8),
    ],
)
def test_scans(cuda, random, name, dtype, threads, length):
    x = random.integers(-1000, 1000, 3 * threads).astype(dtype).reshape(-1, length)
    sums = cuda.run(find(cuda, "cub.cu", name), (x.shape, dtype), x, grid=3, block=threads)
    np.testing.assert_array_equal(sums, x.cumsum(1))


def test_radix_sort(cuda, random):
    x = random.integers(-(2**31), 2**31, (2, 512), np.int32)
    keys = cuda.run(find(cuda, "cub.cu", "sort"), (x.shape, np.int32), x, grid=2, block=128)
    np.testing.assert_array_equal(keys, np.sort(x))


def test_histogram(cuda, random):
    x = random.integers(0, 128, 128, np.uint8)
    counts = cuda.run(find(cuda, "cub.cu", "histogram"), (128, np.uint32), x, block=128)
    np.testing.assert_array_equal(counts, np.bincount(x, minlength=128))


def test_last_block_sees_all_parts(cuda, random):
    blocks = 3000  # Enough for several of the host's threads.
    x = random.integers(-1000, 1000, blocks * 128, np.int32)
    parts, counter = cuda.allocate(4 * blocks), cuda.upload(np.zeros(1, np.uint32))
    function = find(cuda, "cub.cu", "sum_by_last_block")
    for _ in range(2):
        total = cuda.run(function, (1, np.int32), x, parts, counter, grid=blocks, block=128)
        assert total == x.sum()


def test_lanes_meet_after_a_divergent_loop(cuda):
    def collatz(n):
        return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    x = np.arange(1, 97, dtype=np.uint32)
    rows = cuda.run(find(cuda, "cub.cu", "diverge"), ((3, 32, 6), np.uint32), x, block=96)
    steps = np.array([collatz(int(n)) for n in x]).reshape(3, 32)
    lanes = np.arange(32)
    expected = [
        steps[:, lanes ^ 5],
        (steps % 2 << lanes).sum(1, keepdims=True),
        steps.max(1, keepdims=True),
        (steps > 50).sum(),
        (steps > 5).all(1, keepdims=True) + 2 * (steps > 150).any(1, keepdims=True),
        ((steps[:, :, None] % 3 == steps[:, None] % 3) << lanes).sum(2),
    ]
    np.testing.assert_array_equal(rows, np.stack(np.broadcast_arrays(*expected), -1))


# libdevice. Each function has its reference, and the error in last places that CUDA's programming
# guide allows it in f32.

FUNCTIONS = {
    **{name: (getattr(np, name), 0) for name in ["ceil", "floor", "rint", "sqrt", "trunc"]},
    **{name: (getattr(np, name), 0) for name in ["copysign", "fmax", "fmin", "fmod", "nextafter"]},
    **{name: (getattr(np, name), 1) for name in ["cbrt", "expm1", "log", "log1p", "log2"]},
    **{name: (getattr(np, name), 2) for name in ["acos", "asin", "atan", "cos", "cosh", "exp"]},
    **{name: (getattr(np, name), 2) for name in ["exp2", "log10", "sin", "tanh"]},
    **{name: (getattr(np, name), 3) for name in ["asinh", "atan2", "atanh", "hypot", "sinh"]},
    **{name: (getattr(np, name), 4) for name in ["acosh", "pow", "tan"]},
    "erf": (special.erf, 2),
    "erfinv": (special.erfinv, 3),
    "round": (lambda x: np.trunc(x + np.copysign(abs(x - np.trunc(x)) >= 0.5, x)), 0),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
}


def sweep(random, dtype):
    """Every exponent, so huge angles and subnormal numbers too; ordinary sizes; special values."""
    size = np.dtype(dtype).itemsize
    anything = np.frombuffer(random.bytes(1024 * size), dtype)
    specials = [0, -0.0, 1, -1, 0.5, -2.5, np.inf, -np.inf, np.nan, np.finfo(dtype).max] * 8
    ordinary = [random.uniform(-1, 1, 432), random.normal(0, 20, 512)]
    parts = [np.where(np.isnan(anything), 2, anything), *ordinary, random.permutation(specials)]
    return np.concatenate(parts).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_libdevice(cuda, random, name, dtype):
    reference, places = FUNCTIONS[name]
    x, y = sweep(random, dtype), sweep(random, dtype)
    function = find(cuda, "libdevice.cu", f"{name}_{8 * x.itemsize}")
    actual = cuda.run(function, (x.shape, dtype), x, y, grid=len(x) // 128, block=128)

    operands = [x, y][: getattr(reference, "nin", 1)]
    with np.errstate(all="ignore"):
        wide = np.float64 if places else dtype
        expected = reference(*(operand.astype(wide) for operand in operands)).astype(dtype)
        # In f64, the reference has an error of its own.
        places += 2 * (places > 0 and dtype == np.float64)
        close = abs(actual - expected) <= places * np.spacing(abs(expected))
    wrong = ~(close | (actual == expected) | (np.isnan(actual) & np.isnan(expected)))
    assert not wrong.any(), np.stack([x, y, actual, expected], 1)[wrong]


# Tensor cores

M, N, K = 128, 192, 384
ELEMENTS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "s8": np.int8,
    "u8": np.uint8,
}


def cute_gemm(cuda, random, name, ptx=None):
    def operand(rows, dtype):
        if np.issubdtype(dtype, np.integer):
            return random.integers(0, 256, (rows, K)).astype(dtype)
        return random.normal(size=(rows, K)).astype(dtype)

    types = [ELEMENTS[part] for part in name.split("_") if part in ELEMENTS]
    a, b = operand(M, types[0]), operand(N, types[-1])
    stored = [x.T if "transposed" in name else x for x in (a, b)]
    function = cuda.function(cuda.load(ptx or nvcc("cute_gemm.cu")), name)
    result = ((M, N), np.int32 if a.itemsize == 1 else np.float32)
    options = {"grid": (M // 64, N // 64), "block": 128, "shared": 32768}
    return a, b, cuda.run(function, result, *stored, *np.int32([M, N, K]), **options)


@pytest.mark.parametrize(
    "name",
    [
        *["f16", "f16_naive", "f16_transposed", "f16_k8_transposed", "bf16", "tf32", "tf32_k4"],
        *["s8_s8", "s8_u8", "u8_s8", "u8_u8", "s8_s8_k16"],
    ],
)
def test_cute_gemm(cuda, random, name):
    a, b, c = cute_gemm(cuda, random, name)
    if name.startswith("tf32"):
        a, b = ((x.view(np.uint32) >> 13 << 13).view(np.float32) for x in (a, b))
    np.testing.assert_allclose(c, a.astype(float) @ b.astype(float).T, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("name", "ways"), [("f16", 1), ("f16_transposed", 1), ("f16_naive", 8)])
def test_counters_of_a_gemm(cuda, random, name, ways):
    cute_gemm(cuda, random, name)
    counted = cuda.finish()["kernels"][name]
    loops, copies = counted["main_loops"], counted["cp_async"]
    mmas = M * N * K // (16 * 8 * 16)
    assert loops["mma"] == counted["total"]["mma"] == mmas

    # Without a swizzle, the 8 rows of a matrix are 128 bytes apart, and so in the same banks.
    matrices = 2 * mmas + 4 * mmas // 8
    fetched = (M // 64) * (N // 64) * 2 * 64 * K * 2
    assert loops["bank_conflicts"] == matrices * (ways - 1)
    assert counted["total"]["shared_wavefronts"] == matrices * ways + fetched // 128
    assert copies["bytes_loaded"] == 32 * copies["sectors_loaded"] == fetched
    assert (counted["total"]["bytes_stored"], loops["bytes_stored"]) == (4 * M * N, 0)


@pytest.mark.parametrize(
    ("text", "occurrence", "replacement", "finding"),
    [
        ("cp.async.wait_group 1;", 0, "cp.async.wait_group 2;", "has waited for its cp.async"),
        ("bar.sync \t0;", 0, "", "has waited for its cp.async|race: read"),
        ("bar.sync \t0;", 1, "", "has waited for its cp.async|race: cp.async"),
    ],
)
def test_faults_planted_in_a_gemm(cuda, random, text, occurrence, replacement, finding):
    head, entry, body = nvcc("cute_gemm.cu").partition(".entry f16(")
    parts = body.split(text)
    body = text.join(parts[: occurrence + 1]) + replacement + text.join(parts[occurrence + 1 :])
    with pytest.raises(CudaError, match=finding):
        cute_gemm(cuda, random, "f16", head + entry + body)


# The f32 kernel has no zero fill, and at a ragged edge it does read uninitialised memory.
@pytest.mark.parametrize(
    ("name", "dtype", "m", "n"), [("f16", np.float16, 150, 88), ("f32", np.float32, 256, 128)]
)
def test_cutlass_gemm(cuda, random, name, dtype, m, n):
    k = 328
    a, b = random.normal(size=(m, k)).astype(dtype), random.normal(size=(k, n)).astype(dtype)
    function = find(cuda, "cutlass_gemm.cu", name)
    cuda.cuFuncSetAttribute(function, 8, 80 * 1024)
    options = {"grid": (2, 2), "block": 128, "shared": 80 * 1024}
    c = cuda.run(function, ((m, n), np.float32), a, b, *np.int32([m, n, k]), **options)
    np.testing.assert_allclose(c, a.astype(float) @ b.astype(float), rtol=0, atol=1e-4)
    # CUTLASS is designed to have none, except where the f32 kernel transposes as it copies.
    counted = cuda.finish()["kernels"][name]
    conflicts = counted["cp_async"]["bank_conflicts"]
    assert counted["total"]["bank_conflicts"] == conflicts
    assert (conflicts > 0) == (name == "f32")
