"""What single instructions compute, both as LLVM picks them and in PTX's own corner cases."""

import subprocess

import ml_dtypes
import numpy as np
import pytest

from test.simulators.driver import TOOLKIT, CudaError, kernel, tool

TYPES = {
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "half": np.float16,
    "bfloat": ml_dtypes.bfloat16,
    "float": np.float32,
    "double": np.float64,
}
INTEGERS, FLOATS = list(TYPES)[:4], list(TYPES)[4:]


def unsigned(x):
    return x.view(f"u{x.itemsize}")


def exact(x):
    return x.astype(object)


def saturate(x, dtype):
    limits = np.iinfo(dtype)
    values = np.nan_to_num(x.astype(float)).tolist()
    return np.array([min(max(int(value), limits.min), limits.max) for value in values], dtype)


def truncated_quotient(a, b):
    return abs(exact(a)) // abs(exact(b)) * np.where((a < 0) == (b < 0), 1, -1)


def bit_count(count):
    return lambda a, b: np.array([count(f"{x:0{8 * a.itemsize}b}") for x in unsigned(a)])


def select(comparison):
    return f"%c = {comparison} $T %a, %b\n %r = select $C %c, $T %a, $T %b"


def amount(a, b):
    return exact(b) % (8 * a.itemsize)


def odd(b):
    return b & -4 | 1  # Neither 0 nor -1.


# LLVM IR that makes %r from %a and %b, of the vector type $T, and the same in NumPy.
SHIFT = "%n = and $T %b, splat ($E $LAST)\n"
DIVISOR = "%m = and $T %b, splat ($E -4)\n %n = or $T %m, splat ($E 1)\n"
INTEGER_CASES = {
    "%r = add $T %a, %b": np.add,
    "%r = sub $T %a, %b": np.subtract,
    "%m = mul $T %a, %b\n %r = add $T %m, %a": lambda a, b: a * b + a,
    "%m = xor $T %a, splat ($E -1)\n %r = or $T %m, %b": lambda a, b: ~a | b,
    "%r = sdiv $T %a, splat ($E 7)": lambda a, b: truncated_quotient(a, 0 * b + 7),
    "%r = urem $T %a, splat ($E 7)": lambda a, b: unsigned(a) % 7,
    DIVISOR + "%r = sdiv $T %a, %n": lambda a, b: truncated_quotient(a, odd(b)),
    DIVISOR + "%r = srem $T %a, %n": lambda a, b: np.fmod(a, odd(b)),
    DIVISOR + "%r = udiv $T %a, %n": lambda a, b: unsigned(a) // unsigned(odd(b)),
    SHIFT + "%r = shl $T %a, %n": lambda a, b: exact(a) << amount(a, b),
    SHIFT + "%r = ashr $T %a, %n": lambda a, b: exact(a) >> amount(a, b),
    SHIFT + "%r = lshr $T %a, %n": lambda a, b: exact(unsigned(a)) >> amount(a, b),
    "%m = lshr $T %a, splat ($E 2)\n %r = and $T %m, splat ($E 7)": lambda a, b: a >> 2 & 7,
    "%r = call $T @llvm.fshl($T %a, $T %a, $T %b)": lambda a, b: (
        exact(unsigned(a)) * (2 ** (8 * a.itemsize) + 1) << amount(a, b) >> 8 * a.itemsize
    ),
    "%r = call $T @llvm.smin($T %a, $T %b)": np.minimum,
    "%r = call $T @llvm.umax($T %a, $T %b)": lambda a, b: np.maximum(unsigned(a), unsigned(b)),
    "%r = call $T @llvm.abs($T %a, i1 false)": lambda a, b: abs(a),
    "%r = call $T @llvm.sadd.sat($T %a, $T %b)": lambda a, b: np.clip(
        exact(a) + exact(b), np.iinfo(a.dtype).min, np.iinfo(a.dtype).max
    ),
    "%r = call $T @llvm.ctpop($T %a)": bit_count(lambda bits: bits.count("1")),
    "%r = call $T @llvm.ctlz($T %a, i1 false)": bit_count(lambda bits: (bits + "1").index("1")),
    "%r = call $T @llvm.bitreverse($T %a)": lambda a, b: np.array(
        [int(f"{x:0{8 * a.itemsize}b}"[::-1], 2) for x in unsigned(a)], object
    ),
    select("icmp sle"): np.minimum,
    select("icmp ugt"): lambda a, b: np.maximum(unsigned(a), unsigned(b)),
}
FLOAT_CASES = {
    "%r = fadd $T %a, %b": np.add,
    "%r = fsub $T %a, %b": np.subtract,
    "%r = fmul $T %a, %b": np.multiply,
    "%r = fdiv $T %a, %b": np.divide,
    "%r = fneg $T %a": lambda a, b: -a,
    "%r = call $T @llvm.fabs($T %a)": lambda a, b: abs(a),
    "%r = call $T @llvm.sqrt($T %a)": lambda a, b: np.sqrt(a),
    "%r = call $T @llvm.floor($T %a)": lambda a, b: np.floor(a),
    "%r = call $T @llvm.ceil($T %a)": lambda a, b: np.ceil(a),
    "%r = call $T @llvm.trunc($T %a)": lambda a, b: np.trunc(a),
    "%r = call $T @llvm.roundeven($T %a)": lambda a, b: np.rint(a),
    "%r = call $T @llvm.copysign($T %a, $T %b)": np.copysign,
    "%r = call $T @llvm.minnum($T %a, $T %b)": np.fmin,
    "%r = call $T @llvm.maximum($T %a, $T %b)": np.maximum,
    "%m = call $T @llvm.maxnum($T %a, $T %b)\n"
    "%r = call $T @llvm.maxnum($T %m, $T splat ($E 1.0))": lambda a, b: np.fmax(np.fmax(a, b), 1),
    "%r = call $T @llvm.fma($T %a, $T splat ($E 1.0), $T %b)": np.add,
    select("fcmp olt"): lambda a, b: np.where(a < b, a, b),
    select("fcmp uge"): lambda a, b: np.where(a < b, b, a),
    select("fcmp one"): lambda a, b: np.where((a < b) | (a > b), a, b),
    select("fcmp uno"): lambda a, b: np.where(np.isnan(a) | np.isnan(b), a, b),
}


def conversions(source, result):
    """IR that converts %a to $R, and the same in NumPy."""
    dtype = TYPES[result]
    wider = np.dtype(dtype).itemsize - np.dtype(TYPES[source]).itemsize
    if source in FLOATS and result in INTEGERS:
        yield "call $R @llvm.fptosi.sat($T %a)", lambda a, b: saturate(a, dtype)
        yield "call $R @llvm.fptoui.sat($T %a)", lambda a, b: saturate(a, f"u{dtype(0).itemsize}")
    elif source in FLOATS and wider:
        yield f"{'fpext' if wider > 0 else 'fptrunc'} $T %a to $R", lambda a, b: a
    elif source in INTEGERS and result in FLOATS:
        yield "sitofp $T %a to $R", lambda a, b: a
        yield "uitofp $T %a to $R", lambda a, b: unsigned(a)
    elif wider:
        yield f"{'sext' if wider > 0 else 'trunc'} $T %a to $R", lambda a, b: a
        if wider > 0:
            yield "zext $T %a to $R", lambda a, b: unsigned(a)


def cases():
    for source in TYPES:
        for text, reference in (FLOAT_CASES if source in FLOATS else INTEGER_CASES).items():
            yield source, source, text, reference
        for result in TYPES:
            for text, reference in conversions(source, result):
                yield source, result, f"%r = {text}", reference
    for source in ["half", "bfloat"]:
        text = "%x = fpext $T %a to $R\n %y = fpext $T %b to $R\n %r = fsub $R %x, %y"
        yield source, "float", text, lambda a, b: np.float32(a) - np.float32(b)


def llvm_kernel(index, source, result, text, width):
    text = f"""
    define ptx_kernel void @k{index}(ptr %out, ptr %as, ptr %bs) {{
      %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %pa = getelementptr $T, ptr %as, i32 %i
      %pb = getelementptr $T, ptr %bs, i32 %i
      %pr = getelementptr $R, ptr %out, i32 %i
      %a = load $T, ptr %pa
      %b = load $T, ptr %pb
      {text}
      store $R %r, ptr %pr
      ret void
    }}"""
    for name, element in {"$T": source, "$R": result, "$C": "i1"}.items():
        text = text.replace(name, f"<{width} x {element}>")
    return text.replace("$E", source).replace("$LAST", str(8 * TYPES[source](0).itemsize - 1))


def samples(name, seed):
    random, dtype = np.random.default_rng(seed), np.dtype(TYPES[name])
    anything = np.frombuffer(random.bytes(512 * dtype.itemsize), dtype)
    if name in FLOATS:
        specials = np.array([0, -0.0, 0.5, 1.5, -2.5, 65520, 2**31, np.inf, -np.inf, np.nan] * 26)
        anything = np.where(np.isnan(anything), np.ones(1, dtype), anything)
    else:
        specials = np.array([0, 1, -1, np.iinfo(dtype).min, np.iinfo(dtype).max] * 52)
    parts = [anything, random.normal(0, 40, 252), random.permutation(specials)]
    return np.concatenate([part.astype(dtype) for part in parts])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("arch", "width"), [("sm_80", 1), ("sm_90", 4), ("sm_120", 8)])
def test_what_llvm_selects(idle, monkeypatch, arch, width):
    monkeypatch.setenv("INGOT_SIM_ARCH", arch)
    idle.use()
    listed = list(cases())
    module = "".join(llvm_kernel(i, *case[:3], width) for i, case in enumerate(listed))
    command = ["/usr/lib/llvm-22/bin/llc", "-march=nvptx64", f"-mcpu={arch}", "-mattr=+ptx88"]
    module = idle.load(tool(*command, text=module))
    wrong = []
    for i, (source, result, text, reference) in enumerate(listed):
        a, b = samples(source, 1), samples(source, 2)
        function = idle.function(module, f"k{i}")
        actual = idle.run(function, (a.shape, TYPES[result]), a, b, block=len(a) // width)
        expected = reference(a, b)
        if expected.dtype == object:
            expected = (expected % 2**64).astype(np.uint64)
        expected = expected.astype(actual.dtype)
        differs = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
        if differs.any():
            wrong.append((source, result, text, *(x[differs][0] for x in (a, b, actual, expected))))
    assert not wrong


# Each leaves its result in %r0, and has the value that the PTX manual prescribes.
HALF = "; cvt.u32.u16 %r0, %h0"
UPPER = "; mov.b64 {_, %r0}, %d0"
TRUTH = "; selp.b32 %r0, 1, 0, %p0"
CORNERS = [
    ("add.rz.f32 %r0, 0f3F800000, 0fB0000000", 0x3F7FFFFF),
    ("add.rp.f32 %r0, 0f3F800000, 0f30000000", 0x3F800001),
    ("fma.rm.f32 %r0, 0f3F800001, 0fBF800001, 0f00000000", 0xBF800003),
    ("div.rz.f32 %r0, 1.0, 3.0", 0x3EAAAAAA),
    ("add.f32 %r0, 0f7F800000, 0fFF800000", 0x7FFFFFFF),
    ("mul.f32 %r0, 0f80800000, 0.5", 0x80400000),
    ("mul.ftz.f32 %r0, 0f80800000, 0.5", 0x80000000),
    ("add.sat.f32 %r0, 0f7FC00000, 1.0", 0),
    ("min.f32 %r0, 0f00000000, 0f80000000", 0x80000000),
    ("max.f32 %r0, 0f00000000, 0f80000000", 0),
    ("max.NaN.f32 %r0, 1.0, 0fFFC00000", 0x7FFFFFFF),
    ("div.approx.f32 %r0, 0f7F000000, 0f7F000000", 0),
    ("div.full.f32 %r0, 0f7F000000, 0f7F000000", 0x3F800000),
    ("rcp.approx.ftz.f64 %d0, 3.0; cvt.u32.u64 %r0, %d0", 0),
    ("tanh.approx.f32 %r0, 0fFF800000", 0xBF800000),
    ("testp.normal.f32 %p0, 0.0" + TRUTH, 1),
    # 1.5 * 1.0078125 is a tie in bf16, which the tiny addend breaks.
    (
        "mov.b16 %h1, 0x3FC0; mov.b16 %h2, 0x3F81; mov.b16 %h3, 0x8080;"
        "fma.rn.bf16 %h0, %h1, %h2, %h3" + HALF,
        0x3FC1,
    ),
    ("mov.b32 %r1, 0xBC003C00; fma.rn.relu.f16x2 %r0, %r1, %r1, %r1", 0x4000),
    ("cvt.rzi.s32.f32 %r0, 0f7FC00000", 0),
    ("cvt.rzi.s32.f64 %r0, 0d7FF8000000000000", 0x80000000),
    ("cvt.rzi.u64.f32 %d0, 0f7FC00000" + UPPER, 0x80000000),
    ("cvt.rni.s8.f32 %r0, -300.0", 0xFFFFFF80),
    ("cvt.rni.s32.f32 %r0, 2.5", 2),
    ("cvt.rmi.s32.f32 %r0, -0.25", 0xFFFFFFFF),
    ("cvt.sat.u8.s32 %r0, -5", 0),
    ("cvt.rz.f32.u32 %r0, 0xFFFFFFFF", 0x4F7FFFFF),
    ("cvt.rz.f16.f32 %h0, 1e9" + HALF, 0x7BFF),
    ("cvt.rp.f16.f32 %h0, 1e-30" + HALF, 1),
    ("cvt.rn.satfinite.f16.f32 %h0, 0fFF800000" + HALF, 0xFBFF),
    ("cvt.rn.relu.f16x2.f32 %r0, 1.0, -1.0", 0x3C000000),
    ("cvt.rn.bf16x2.f32 %r0, 1.0, 2.0", 0x3F804000),
    ("cvt.rna.tf32.f32 %r0, 0f3F801000", 0x3F802000),
    ("shl.b32 %r0, 1, 32", 0),
    ("shr.s32 %r0, -8, 100", 0xFFFFFFFF),
    ("shf.r.clamp.b32 %r0, 1, 2, 40", 2),
    ("bfe.s32 %r0, 0x80000000, 28, 8", 0xFFFFFFF8),
    ("bfe.u32 %r0, -1, 40, 8", 0),
    ("bfi.b32 %r0, 0xFF, 0, 28, 8", 0xF0000000),
    ("bfind.s32 %r0, -5", 2),
    ("bfind.shiftamt.u32 %r0, 0", 0xFFFFFFFF),
    ("brev.b32 %r0, 0x80000006", 0x60000001),
    ("brev.b64 %d0, 3" + UPPER, 0xC0000000),
    ("bmsk.clamp.b32 %r0, 4, 40", 0xFFFFFFF0),
    ("szext.wrap.s32 %r0, 0x1F0, 8", 0xFFFFFFF0),
    ("prmt.b32 %r0, 0x00800201, 0x07060504, 0x7A01", 0x07FF0102),
    ("lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x96", 0x96),
    ("add.sat.s32 %r0, 0x7FFFFFFF, 1", 0x7FFFFFFF),
    ("mul24.hi.s32 %r0, 0xFFFFFF, 0x10000", 0xFFFFFFFF),
    ("sad.s32 %r0, -3, 4, 10", 17),
    ("dp4a.u32.s32 %r0, 0x01FF, 0x02FF, 1000", 747),
    ("add.cc.u32 %r1, -1, 1; addc.u32 %r0, 2, 3", 6),
    ("sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 3", 1),
    ("mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0", 0xFFFFFFFF),
    ("setp.lo.u32 %p1|%p0, -1, 1" + TRUTH, 1),
    ("mov.pred %p1, 1; setp.eq.xor.s32 %p0, 1, 1, !%p1" + TRUTH, 1),
    ("set.lt.f32.s32 %r0, -1, 1", 0x3F800000),
    ("st.global.u32 [%out], 7; atom.global.inc.u32 %r1, [%out], 7; ld.u32 %r0, [%out]", 0),
    ("st.global.u32 [%out], 0; atom.global.dec.u32 %r1, [%out], 7; ld.u32 %r0, [%out]", 7),
    ("st.global.u32 [%out], 0; red.global.min.s32 [%out], -1; ld.u32 %r0, [%out]", 0xFFFFFFFF),
    ("st.global.u32 [%out], 0; red.global.add.f32 [%out], 0f00000001; ld.u32 %r0, [%out]", 0),
    ("st.u32 [%out], 4; atom.cas.b32 %r1, [%out], 3, 9; atom.cas.b32 %r0, [%out], 4, 9", 4),
    ("st.global.u8 [%out], 0x80; ld.global.s8 %d0, [%out]" + UPPER, 0xFFFFFFFF),
    ("isspacep.global %p0, %out" + TRUTH, 1),
    (
        "T: .branchtargets A, B; mov.u32 %r1, 1; brx.idx %r1, T; A: trap; B: mov.u32 %r0, 5",
        5,
    ),
]


def assembles(ptx, arch):
    command = [TOOLKIT / "bin/ptxas", f"-arch={arch}", "-O0", "-o", "/dev/null", "-"]
    return subprocess.run(command, input=ptx.encode(), capture_output=True).returncode == 0


@pytest.mark.parametrize(("text", "expected"), CORNERS)
def test_corner(cuda, text, expected):
    ptx = kernel(f"{text}; st.global.u32 [%out], %r0;", version="8.1")
    assert assembles(ptx, "sm_80")
    assert hex(cuda.run(cuda.function(cuda.load(ptx)), (1, np.uint32), block=1)[0]) == hex(expected)


@pytest.mark.parametrize(
    ("operands", "expected"),
    [
        ("up.b32 %r0, %t, 3, 0x1800", lambda t: np.where(t % 8 < 3, t, t - 3)),
        ("down.b32 %r0, %t, 3, 0x181F", lambda t: np.where(t % 8 > 4, t, t + 3)),
        ("bfly.b32 %r0, %t, 9, 31", lambda t: t ^ 9),
        ("idx.b32 %r0, %t, 21, 0x101F", lambda t: t // 16 * 16 + 5),
    ],
)
def test_shuffle(cuda, operands, expected):
    ptx = kernel(f"shfl.sync.{operands}, -1; add.u64 %d0, %out, %t4; st.global.u32 [%d0], %r0;")
    lanes = cuda.run(cuda.function(cuda.load(ptx)), (32, np.uint32))
    np.testing.assert_array_equal(lanes, expected(np.arange(32)))


def test_lanes_meet_whatever_the_order_of_the_text(cuda):
    # The loop's exit comes first in the text. Lanes that ran ahead would store one at a time.
    ptx = kernel("""mov.u32 %r0, 0; bra LOOP;
        DONE: add.u64 %d0, %out, %t4; activemask.b32 %r1; st.global.u32 [%d0], %r1; ret;
        AGAIN: add.u32 %r0, %r0, 1;
        LOOP: setp.lt.u32 %p0, %r0, %t; @%p0 bra AGAIN; bra DONE;""")
    assert set(cuda.run(cuda.function(cuda.load(ptx)), (32, np.uint32))) == {0xFFFFFFFF}


@pytest.mark.parametrize(
    "text",
    [
        "cp.async.wait_all",
        "cp.async.cg.shared.global [%r0], [%out], 16, %p0",
        "cp.async.cg.shared.global [%r0], [%out], 8",
        "cp.async.cg.shared.global.L2::128B [%r0], [%out], 16",
        "ld.shared::cta.u32 %r0, [%r1]",
        "ld.global.v4.b64 {%d0, %d1, %d2, %d3}, [%out]",
        "add.bf16 %h0, %h1, %h2",
        "fma.rn.bf16 %h0, %h1, %h2, %h3",
        "setp.lt.bf16 %p0, %h1, %h2",
        "cvt.f32.bf16 %r0, %h0",
        "cvt.rn.bf16.s32 %h0, %r0",
        "cvt.rn.tf32.f32 %r0, %r1",
        "cvt.rn.satfinite.f16.f32 %h0, %r1",
        "cvt.f32.s32 %r0, %r1",
        "max.NaN.f32 %r0, %r1, %r2",
        "max.f32 %r0, %r1, %r2, %r3",
        "add.rn.f32x2 %d0, %d1, %d2",
        "add.rn.f32.f16 %r0, %h1, %r2",
        "min.s16x2 %r0, %r1, %r2",
        "bmsk.wrap.b32 %r0, %r1, %r2",
        "redux.sync.add.u32 %r0, %r1, -1",
        "add.u32 %r0, %r1, %d0",
    ],
)
def test_accepts_the_versions_and_targets_that_ptxas_does(idle, monkeypatch, text):
    monkeypatch.setenv("INGOT_SIM_ARCH", "sm_100")
    idle.use()
    headers = [("7.0", 75), ("7.0", 80), ("7.4", 80), ("7.0", 90), ("7.8", 90), ("8.8", 100)]
    for version, sm in headers:
        ptx = kernel(f"{text};", version=version, target=f"sm_{sm}")
        try:
            loads = bool(idle.load(ptx))
        except CudaError:
            loads = False
        assert loads == assembles(ptx, f"sm_{sm}"), (version, sm)
