"""Sectors, wavefronts and main loops, on accesses whose cost NVIDIA's guides state."""

import numpy as np
import pytest

from test.simulators.driver import kernel

VALUES = {
    1: "u8 %r4",
    4: "u32 %r4",
    8: "v2.u32 {%r4, %r5}",
    16: "v4.u32 {%r4, %r5, %r6, %r7}",
}


def count(cuda, body, launches=1):
    function = cuda.function(cuda.load(kernel(body, header=".shared .align 128 .b8 s[8192];")))
    memory = cuda.upload(np.zeros(8192, np.uint8))
    for _ in range(launches):
        cuda.launch(function, memory)
    return cuda.finish()["kernels"]["k"]


@pytest.mark.parametrize(
    ("size", "stride", "offset", "sectors", "used"),
    [
        (4, 4, 0, 4, 128),
        (4, 4, 4, 5, 128),
        (4, 0, 0, 1, 4),
        (4, -8, 248, 8, 128),
        (1, 128, 0, 32, 32),
        (16, 16, 0, 16, 512),
    ],
)
def test_sectors(cuda, size, stride, offset, sectors, used):
    body = f"mad.wide.s32 %d0, %t, {stride}, %out; ld.global.{VALUES[size]}, [%d0+{offset}];"
    total = count(cuda, body)["total"]
    assert (total["sectors_loaded"], total["bytes_loaded"]) == (sectors, used)


@pytest.mark.parametrize(
    ("size", "stride", "wavefronts", "conflicts"),
    [
        (4, 4, 1, 0),
        (4, 0, 1, 0),  # A broadcast.
        (1, 1, 1, 0),  # Bytes of one word.
        (4, 8, 2, 1),
        (4, 128, 32, 31),
        (4, 132, 1, 0),  # The classic padding.
        (8, 8, 2, 0),
        (8, 16, 4, 2),
        (16, 16, 4, 0),
        (16, 64, 16, 12),
        (16, 80, 4, 0),
    ],
)
def test_bank_conflicts(cuda, size, stride, wavefronts, conflicts):
    kind, value = VALUES[size].split(" ", 1)
    body = f"mov.u32 %r0, s; mad.lo.u32 %r0, %t, {stride}, %r0; st.shared.{kind} [%r0], {value};"
    total = count(cuda, body)["total"]
    assert (total["shared_wavefronts"], total["bank_conflicts"]) == (wavefronts, conflicts)


COPY = "cp.async.ca.shared.global [%r1], [%d0], 4; cp.async.wait_all;"
FMA = "fma.rn.f32 %r2, %r2, %r2, %r2;"


@pytest.mark.parametrize(("loop", "main"), [(COPY + FMA, True), (COPY, False), (FMA, False)])
def test_main_loops(cuda, loop, main):
    body = f"""mov.u32 %r1, s; mad.lo.u32 %r1, %t, 4, %r1; add.u64 %d0, %out, %t4;
        {COPY} {FMA} mov.u32 %r0, 0;
        LOOP: {loop} add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 5; @%p0 bra LOOP;"""
    counted = count(cuda, body, launches=3)
    assert counted["launches"] == 3
    assert counted["main_loops"]["instructions"] == main * 3 * 5 * 6
    assert counted["main_loops"]["sectors_loaded"] == main * 3 * 5 * 4
    assert counted["cp_async"]["sectors_loaded"] == 3 * (1 + 5 * (COPY in loop)) * 4
