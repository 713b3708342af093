"""Each planted fault must be caught and located, while its correct twin runs without a finding."""

import numpy as np
import pytest

from test.simulators.driver import CudaError, kernel, line_of

# %out has 256 written bytes, and %fresh 256 that are not. The kernel runs as two warps. %r1 points
# to the thread's word of 256 shared bytes, %r2 to its neighbour's, %r3 to one of the other warp.
PROLOGUE = """.local .align 4 .b8 l[8];
    add.u64 %d0, %out, %t4; mov.u32 %r0, s; mad.lo.u32 %r1, %t, 4, %r0;
    xor.b32 %r2, %r1, 4; xor.b32 %r3, %r1, 128; setp.lt.u32 %p0, %t, 16; setp.lt.u32 %p1, %t, 32;
"""
STORE = "st.shared.u32 [%r1], %t;"
COPY = "cp.async.ca.shared.global [%r1], [%d0], 4;"
COMMIT, WAIT = "cp.async.commit_group;", "cp.async.wait_group 0;"
BARRIER, WARP = "bar.sync 0;", "bar.warp.sync -1;"
MATRIX = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r4},"

# The text before the faulty line and that line, with <correct|faulty>; the finding; its thread.
FAULTS = {
    "past the end": (
        "",
        "ld.global.u32 %r4, [%d0+<0|4>];",
        "ILLEGAL_ADDRESS.*read of 4 bytes at 0x.* out of bounds, at offset 256 of the 256 bytes",
        63,
    ),
    "before the start": ("", "st.u32 [%d0+<0|-4>], 1;", "ILLEGAL_ADDRESS.*write.*offset -4 ", 0),
    "null": ("mov.u64 %d1, <%out|0>;", "ld.global.u8 %r4, [%d1];", "null pointer", 0),
    "past shared": ("", "st.shared.u32 [%r1+<0|4>], 1;", "ILLEGAL_ADDRESS.*shared offset 256", 63),
    "past local": ("", "st.local.u32 [l+<4|8>], 1;", "ILLEGAL_ADDRESS.*8 bytes of local", 0),
    "shared as global": (
        "cvt.u64.u32 %d1, %r1; cvta.shared.u64 %d1, %d1;",
        "st<|.global>.u32 [%d1], 1;",
        "ILLEGAL_ADDRESS",
        0,
    ),
    "misaligned vector": (
        "",
        "ld.global.v4.u32 {%r4, %r5, %r6, %r7}, [%out+<16|8>];",
        "MISALIGNED_ADDRESS.*read of 16 bytes at 0x[0-9a-f]+8",
        0,
    ),
    "misaligned shared": ("", "st.shared.u16 [%r1+<2|1>], 1;", "MISALIGNED.*shared offset 1", 0),
    "misaligned matrix": (STORE + BARRIER, MATRIX + "[s+<16|8>];", "MISALIGNED", 0),
    "misaligned copy": ("", "cp.async.ca.shared.global [%r1], [%out+<4|2>], 4;", "MISALIGNED", 0),
    "wild copy": (
        "mov.u64 %d1, 12345678;",
        "cp.async.ca.shared.global [%r1], [%d1+2], 4, <0|4>;",
        "ILLEGAL_ADDRESS",
        0,
    ),
    "oversized copy": ("", "cp.async.ca.shared.global [%r1], [%d0], 4, <4|8>;", "size of 8", 0),
    "uninitialised global": (
        "st.global.u<32|16> [%fresh], 1;",
        "ld.global.u32 %r4, [%fresh];",
        "LAUNCH_FAILED.*uninitialised read of 4 bytes at 0x",
        0,
    ),
    "uninitialised counter": (
        "",
        "atom.global.inc.u32 %r4, [%<out|fresh>], 9;",
        "uninitialised atomic",
        0,
    ),
    "uninitialised copy": (
        "",
        "cp.async.ca.shared.global [%r1], [%<out|fresh>], 4;",
        "uninitialised read",
        0,
    ),
    "uninitialised shared": (
        "st.shared.u<32|8> [%r1], 1;",
        "ld.shared.u32 %r4, [%r1];",
        "uninitialised read of 4 bytes at shared offset 0",
        0,
    ),
    "non-coherent load": (
        "st.global.u32 [%d0], 1;",
        "ld.global<|.nc>.u32 %r4, [%d0];",
        "non-coherent read",
        0,
    ),
    "read after another warp's write": (
        f"{STORE} <{BARRIER}|{WARP}>",
        "@!%p1 ld.shared.u32 %r4, [%r3];",
        "race: read .* offset 0 and the write of thread 0 at line .* have no barrier",
        32,
    ),
    "write after another warp's read": (
        f"{STORE} {BARRIER} @%p1 ld.shared.u32 %r4, [%r3]; <{BARRIER}|>",
        "@!%p1 st.shared.u32 [%r1], 7;",
        "race: write .* the read of thread 0",
        32,
    ),
    "write after reads by both warps": (
        f"{STORE} {BARRIER} ld.shared.u32 %r4, [s]; <{BARRIER}|{WARP}>",
        "@!%p1 st.shared.u32 [s], 7;",
        "race: write .* the read of thread 0",
        32,
    ),
    "write after write": ("", "st.shared.u32 [s], <7|%t>;", "race: write.*write of thread 0", 1),
    "halves of a word": (
        "mad.lo.u32 %r4, %t, <2|0>, %r0;",
        "st.shared.u16 [%r4], %t;",
        "race: write of 2 bytes",
        1,
    ),
    "read after another lane's write": (
        f"{STORE} <{WARP}|shfl.sync.idx.b32 %r4, %t, 0, 31, -1;>",
        "ld.shared.u32 %r4, [%r2];",
        "race: read .* write of thread 1 .* no bar.warp.sync",
        0,
    ),
    "write after another lane's read": (
        f"{STORE} {WARP} ld.shared.u32 %r4, [%r2]; <{WARP}|>",
        STORE,
        "race: write .* read of thread 1",
        0,
    ),
    "the wrong lanes synchronise": (
        f"{STORE} @%p0 bar.warp.sync 0xFFFF; xor.b32 %r4, %r1, <32|64>;",
        "@%p0 ld.shared.u32 %r4, [%r4];",
        "race: read .* write of thread 16",
        0,
    ),
    "matrix before its lanes' writes": (
        f"{STORE} <{WARP}|>",
        f"@%p1 {MATRIX} [s];",
        "race: read of 16 bytes",
        0,
    ),
    "read among atomics": (
        f"{STORE} {BARRIER} red.shared.add.u32 [s], 1; <{BARRIER}|{WARP}>",
        "@!%p1 ld.shared.u32 %r4, [s];",
        "race: read .* atomic update",
        32,
    ),
    "copy not waited for": (
        f"{COPY} {COMMIT} <{WAIT}|> {BARRIER}",
        "ld.shared.u32 %r4, [%r1];",
        "before thread 0 has waited for its cp.async",
        0,
    ),
    "copy not committed": (f"{COPY} <{COMMIT}|> {WAIT}", "ld.shared.u32 %r4, [%r1];", "waited", 0),
    "copy in the latest group": (
        f"{COPY} {COMMIT} <{COMMIT}|> cp.async.wait_group 1;",
        "ld.shared.u32 %r4, [%r1];",
        "waited",
        0,
    ),
    "barrier before the wait": (
        f"{COPY} {COMMIT} <{WAIT} {BARRIER}|{BARRIER} {WAIT}>",
        "@!%p1 ld.shared.u32 %r4, [%r3];",
        "race: read .* the cp.async of thread 0",
        32,
    ),
    "two copies in flight": (f"{COPY} <cp.async.wait_all;|>", COPY, "waited", 0),
    "stage overwritten too early": (
        f"{STORE} {BARRIER} @%p1 {MATRIX} [s+128]; <{BARRIER}|>",
        COPY,
        "race: cp.async .* offset 128 and the read of thread 0",
        32,
    ),
    "two barriers": (
        "@%p1 barrier.sync<|.aligned> 0;",
        "@!%p1 barrier.sync<|.aligned> 0;",
        "barrier divergence.* thread 0 at the one of line",
        32,
    ),
    "barrier in a branch": (
        "@!%p0 bra <END|SKIP>;",
        "bar.sync 0; SKIP: st.global.u32 [%d0], 1; END:",
        "barrier divergence: it went round this barrier",
        16,
    ),
    "shuffle in a branch": (
        "@%p0 bra SHUFFLE; bra JOIN; SHUFFLE:",
        "shfl.sync.bfly.b32 %r4, %t, 1, 31, <0xFFFF|-1>; JOIN: bar.sync 0;",
        "deadlock: lanes 0xffff wait here .* lanes 0xffff0000 wait at line",
        0,
    ),
    "warp barriers in two branches": (
        "@!%p0 <bar.warp.sync -1|barrier.sync 0>;",
        "@%p0 bar.warp.sync -1;",
        "deadlock",
        0,
    ),
    "lane outside its mask": ("", "vote.sync.any.pred %p2, %p0, <-1|0xFFFF>;", "own member", 16),
    "matrix without all lanes": (
        f"{STORE} {BARRIER} @%p<1|0> ret;",
        MATRIX + "[s];",
        "needs all 32 lanes",
        16,
    ),
    "trap": ("setp.eq.u32 %p2, %t, <64|40>;", "@%p2 trap;", "trap", 40),
}


def variant(text, which):
    head, *rest = text.split("<")
    return head + "".join(
        choices.split("|")[which] + tail for choices, tail in (part.split(">") for part in rest)
    )


@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault(cuda, name):
    before, line, finding, thread = FAULTS[name]

    def run(which):
        body = PROLOGUE + variant(f"{before}\n{line} // here", which)
        ptx = kernel(body, "out fresh", header=".shared .align 256 .b8 s[256];")
        arguments = cuda.upload(np.zeros(64, np.uint32)), cuda.allocate(256)
        cuda.launch(cuda.function(cuda.load(ptx)), *arguments, block=64)
        return line_of(ptx, "// here")

    run(0)
    cuda.cuCtxSynchronize()
    number = run(1)
    with pytest.raises(CudaError, match=finding) as error:
        cuda.cuCtxSynchronize()
    where = f"kernel k, PTX line {number}, block (0, 0, 0), thread ({thread}, 0, 0): "
    assert where in str(error.value)


WRITE = kernel("st.global.u32 [%out], 1;")


def test_pointer_of_another_device(cuda):
    foreign = cuda.allocate(4)
    cuda.use(1)
    cuda.launch(cuda.function(cuda.load(WRITE)), foreign)
    with pytest.raises(CudaError, match=f"{foreign:#x}: it is memory of device 0, not of device 1"):
        cuda.cuCtxSynchronize()


def test_host_pointer_must_be_pinned(cuda):
    function = cuda.function(cuda.load(WRITE))
    pinned, pageable = cuda.get("cuMemAllocHost_v2", 4), np.zeros(1, np.uint32)
    cuda.launch(function, pinned)
    assert cuda.download(pinned, 1) == 1
    cuda.launch(function, pageable.ctypes.data)
    with pytest.raises(CudaError, match=r"ILLEGAL_ADDRESS.*host pointer"):
        cuda.cuCtxSynchronize()


def test_each_block_starts_afresh_and_the_lowest_is_reported(cuda):
    body = """mov.u32 %r0, %ctaid.y; setp.lt.u32 %p0, %r0, 700;
        @%p0 st.shared.u32 [s], 1; bar.sync 0; ld.shared.u32 %r1, [s];"""
    function = cuda.function(cuda.load(kernel(body, "", ".extern .shared .align 4 .b8 s[];")))
    cuda.launch(function, grid=(2, 9000), block=256, shared=4)
    with pytest.raises(CudaError, match=r"block \(0, 700, 0\).*uninitialised"):
        cuda.cuCtxSynchronize()


def test_a_copy_keeps_bytes_uninitialised(cuda):
    source, target = cuda.allocate(8), cuda.upload(np.zeros(3, np.uint32))
    cuda.cuMemsetD8Async(source + 4, 1, 4, None)
    cuda.cuMemcpyDtoDAsync_v2(target, source, 8, None)
    assert cuda.download(target, 3).tolist() == [0xFFFFFFFF, 0x01010101, 0]
    function = cuda.function(cuda.load(kernel("ld.global.u32 %r0, [%out];")))
    cuda.launch(function, target + 4)
    cuda.launch(function, target + 8)
    cuda.cuCtxSynchronize()
    cuda.launch(function, target)
    with pytest.raises(CudaError, match="uninitialised"):
        cuda.cuCtxSynchronize()


def test_non_coherent_loads_may_read_what_any_earlier_launch_wrote(cuda):
    address = cuda.allocate(4)
    cuda.launch(cuda.function(cuda.load(WRITE)), address)
    reader = cuda.function(cuda.load(kernel("ld.global.nc.u32 %r0, [%out];")))
    for _ in range(600):  # More than there are marks for launches.
        cuda.launch(reader, address)
    assert cuda.download(address, 1) == 1


def test_endless_loop(idle, monkeypatch):
    monkeypatch.setenv("INGOT_SIM_WATCHDOG", "1000")
    idle.use()
    idle.launch(idle.function(idle.load(kernel("AGAIN: bra AGAIN;", ""))))
    with pytest.raises(CudaError, match=r"LAUNCH_TIMEOUT.*after 1000 branches"):
        idle.cuCtxSynchronize()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wgmma.fence.sync.aligned;", "is not an instruction that the simulator knows"),
        ("add.sideways.u32 %r0, %r1, %r2;", "has the modifier .sideways"),
        ("add.u32 %r0, %r1;", "has too few operands"),
        ("add.u32 %r0, %r1, %r2, %r3;", "has more operands"),
        ("add.u32 %r0, %r1, %r99;", "'%r99' is neither declared nor known"),
        ("mov.u32 %r0, %clock;", "'%clock' is neither declared nor known"),
        ("mov.u32 5, %r0;", "cannot write to its operand 1"),
        ("ld.global.v2.u32 {%r0, %r1, %r2}, [%out];", "needs 2 elements"),
        ("bar.sync 1, 64;", "only barriers of the whole block"),
        ("bra NOWHERE;", "the label 'NOWHERE' is not defined"),
        ("call vprintf;", "the function 'vprintf' is not defined"),
        (".local .b8 l[600000];", "the limit is 524288"),
    ],
)
def test_what_is_unknown_is_refused_with_its_line(cuda, text, message):
    ptx = kernel(text)
    with pytest.raises(CudaError, match=f"INVALID_PTX: PTX line {line_of(ptx, text)}: .*{message}"):
        cuda.load(ptx)


def test_recursion_is_refused(cuda):
    with pytest.raises(CudaError, match="'f' is recursive"):
        cuda.load(kernel("call f;", header=".func f() { call f; ret; }"))


def test_truncated_text_is_refused(cuda):
    ptx = kernel(PROLOGUE + COPY, header=".shared .b8 s[256]; .global .b32 g[2] = {1, 2};")
    for length in range(ptx.index(".entry") + 1, len(ptx)):
        with pytest.raises(CudaError, match="INVALID_PTX: PTX line"):
            cuda.load(ptx[:length])
