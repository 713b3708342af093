"""The simulator stops on what is wrong or unknown, and keeps the rules of Linux's driver."""

import ctypes
import errno
import mmap
import os
import struct

import numpy as np
import pytest
from ethosu.vela.ethos_u55_regs.ethos_u55_regs import cmd0, cmd1

from test.simulators.npu.graphs import Graph
from test.simulators.npu.machine import LIBRARY, FindingError, compile_with_vela, execute

U65, ARCHITECTURE = 0x10003008, 0x10060000
HEADER_WORDS = 8


def encode(name, parameter=0, payload=None):
    """By Vela's own names and numbers."""
    if payload is None:
        return [cmd0[f"NPU_{name}"].value | (parameter & 0xFFFF) << 16]
    return [cmd1[f"NPU_{name}"].value | 0x4000 | parameter << 16, payload & 0xFFFFFFFF]


def with_header(words, config=U65):
    header = [0x31504F43, 0x00100001, config, ARCHITECTURE, 5, 5, 5, len(words) << 16 | 2]
    return np.array(header + words, np.uint32).tobytes()


STOP = encode("OP_STOP", 0xFFFF)
SIGNED_BYTES, GLOBAL_SCALE = 1, 0x100


def elementwise(mode, width=8, **changes):
    """On a row of int8 in region 1: the inputs lie at 0 and 64, and the output at 128."""
    short = {"OFM_WIDTH_M1": width - 1, "OFM_HEIGHT_M1": 0, "OFM_DEPTH_M1": 0, "IFM_UPSCALE": 0}
    short |= {"ACTIVATION": 0, "ACTIVATION_MIN": -128, "ACTIVATION_MAX": 127, "ACC_FORMAT": 0}
    short["IFM2_BROADCAST"] = 0
    wide = {"OFM_SCALE": (0, 1), "OPA_SCALE": (0, 1), "OPB_SCALE": (0, 1)}
    for index, name in enumerate(["IFM", "IFM2", "OFM"]):
        short |= {f"{name}_REGION": 1, f"{name}_PRECISION": SIGNED_BYTES, f"{name}_ZERO_POINT": 0}
        short |= {f"{name}_WIDTH0_M1": 0xFFF, f"{name}_HEIGHT0_M1": 0, f"{name}_HEIGHT1_M1": 0}
        wide |= {f"{name}_BASE0": (0, 64 * index), f"{name}_STRIDE_X": (0, 1)}
        wide |= {f"{name}_STRIDE_Y": (0, 16), f"{name}_STRIDE_C": (0, 1)}
    short["OFM_PRECISION"] |= GLOBAL_SCALE
    words = []
    for name, value in (short | wide | changes).items():
        if value is not None:
            words += encode(f"SET_{name}", *(value if isinstance(value, tuple) else [value]))
    return words + encode("OP_ELEMENTWISE", mode)


ADD, LEAKY_RELU, SHIFT_RIGHT = 1, 5, 8
ROW = [-100, -7, -6, -5, 0, 5, 6, 7]


def run(words, config=U65):
    scratch = np.zeros(192, np.int8)
    scratch[:8] = ROW
    execute(with_header(words, config), [np.zeros(0, np.uint8), scratch])
    return scratch[128:136].tolist()


@pytest.mark.parametrize(
    ("mode", "expected"), [(1, [-25, -1, -1, -1, 0, 1, 1, 1]), (2, [-25, -2, -1, -1, 0, 1, 2, 2])]
)
def test_rounding_modes(mode, expected):
    """TOSA has no way to ask for the first, which goes toward zero."""
    precision = SIGNED_BYTES | GLOBAL_SCALE | mode << 14
    assert run(elementwise(ADD, OFM_PRECISION=precision, OFM_SCALE=(2, 1)) + STOP) == expected


def test_leaky_relu():
    assert run(elementwise(LEAKY_RELU, OFM_SCALE=(2, 3)) + STOP) == [-75, -5, -4, -4, 0, 5, 6, 7]


def test_unsigned_elements():
    words = elementwise(ADD, IFM_PRECISION=0, IFM_ZERO_POINT=128)
    assert run(words + STOP) == [value % 256 - 128 for value in ROW]


def test_tiles_side_by_side():
    words = elementwise(ADD, IFM_WIDTH0_M1=2, IFM_BASE0=(0, 5), IFM_BASE1=(0, 0))
    assert run(words + STOP) == ROW[5:] + ROW[:5]


def copy(length, source, target, source_mode=1, target_mode=1):
    words = encode("SET_DMA0_SRC_REGION", source_mode) + encode("SET_DMA0_DST_REGION", target_mode)
    for name, value in {"SRC": source, "DST": target, "LEN": length}.items():
        words += encode(f"SET_DMA0_{name}", 0, value)
    return words + encode("OP_DMA_START")


def test_a_copy_with_two_axes():
    strides = encode("SET_DMA0_SIZE0", 3) + encode("SET_DMA0_SKIP0", 0, 1)
    words = strides + copy(2, 0, 128, target_mode=0x201)
    assert run(words + STOP) == [*ROW[:2], 0, *ROW[2:4], 0, *ROW[4:6]]


def test_a_table_of_words():
    table, scratch = np.arange(256, dtype=np.int32) * 100_003, np.zeros(192, np.int8)
    scratch[:8] = ROW
    second_half, int32, in_slot_4_by_int8 = 47 * 1024, 0x105, 0x3014
    words = copy(1024, 0, second_half, source_mode=0, target_mode=0x101)
    words += elementwise(
        ADD, OFM_PRECISION=int32, OFM_STRIDE_X=(0, 4), ACTIVATION=in_slot_4_by_int8
    )
    execute(with_header(words + STOP), [table, scratch])
    np.testing.assert_array_equal(scratch[128:160].view(np.int32), table[np.array(ROW) + 128])


@pytest.mark.parametrize(
    ("words", "finding"),
    [
        ([0x0007], "command 0x7 at byte 0x0: the command is unknown"),
        ([0x8000], "the command is unknown"),
        (encode("SET_IFM_REGION", 9), "reserved"),
        (elementwise(10), "elementwise mode 10 is unknown"),
        (elementwise(SHIFT_RIGHT), "of 8-bit elements is unknown"),
        (elementwise(ADD, ACTIVATION=3), "activation function 3 is not simulated"),
        (elementwise(ADD, ACTIVATION=16), "lookup table of 256 bytes at offset 0, which is not"),
        (elementwise(ADD, ACC_FORMAT=2), "accumulator format 2"),
        (elementwise(ADD, OFM_PRECISION=0xC101), "rounding mode 3"),
        (elementwise(ADD, OFM_PRECISION=0x107), "unknown type: int64"),
        (elementwise(ADD, IFM_PRECISION=0x81), "unknown layout 2"),
        (elementwise(ADD, IFM_PRECISION=0x41, IFM_BASE0=(0, 8)), "not a multiple of 16"),
        (elementwise(ADD, IFM2_BASE0=None), "register 0x4080, which nothing has set"),
        (elementwise(ADD, OFM_BASE0=(0, 185)), "OFM at offset 192 of region 1, which has 192"),
        (elementwise(ADD, IFM_STRIDE_X=(0xFF, -1)), "IFM at offset -1 of region 1"),
        (elementwise(ADD, IFM2_REGION=4), "of region 4, which has 0"),
        (elementwise(ADD, OFM_HEIGHT_M1=0xFFFF, OFM_DEPTH_M1=0xFFFF), "more than one operation"),
        (copy(16, 180, 0), "out of bounds: 16 bytes of the copy's source"),
        (copy(16, 0, 0, target_mode=0x101), "outside the lookup tables"),
        (copy(16, 0, 0, target_mode=0x401), "strides of the copy are of an unknown kind"),
    ],
)
def test_finding(words, finding):
    with pytest.raises(FindingError, match=finding):
        run(words + STOP)


def test_commands_must_stop():
    with pytest.raises(FindingError, match="end without a stop"):
        run(elementwise(ADD))


def test_the_u55_copies_whole_blocks():
    assert run(copy(16, 0, 128) + STOP, config=0x1807) == ROW
    with pytest.raises(FindingError, match="only multiples of 16"):
        run(copy(8, 0, 128) + STOP, config=0x1807)


def test_the_u85_is_not_simulated():
    with pytest.raises(FindingError, match="not those of ethos-u85-256"):
        run(STOP, config=0x20000018)


def test_damaged_programs_stay_inside_their_regions(tmp_path):
    graph = Graph(0)
    x = graph.conv(graph.input([1, 6, 6, 5]), 20, (3, 3), pad=(1, 1, 1, 1))
    x = graph.scaled_sum(graph.table(graph.depthwise(x, (1, 1))), x, 0.7)
    program = compile_with_vela(
        graph.finish([graph.max_pool(x, (2, 2))]), "ethos-u65-512", tmp_path
    )
    sizes = [
        len(program["weight_data"]),
        *(program[f"{key}_size"].item() for key in ("scratch", "scratch_fast")),
    ]
    commands, constants = program["cmd_data"], program["weight_data"]
    margin, findings = 4096, 0
    for trial in range(600):
        memories = [np.full(size + 2 * margin, 0x5A, np.uint8) for size in sizes]
        regions = [memory[margin:-margin] for memory in memories]
        regions[0][:], damaged = constants, commands.copy()
        victim = damaged[4 * HEADER_WORDS :] if trial % 3 else regions[0]
        victim[graph.random.integers(len(victim))] ^= np.uint8(1 << trial % 8)
        try:
            execute(damaged.tobytes(), regions)
        except FindingError:
            findings += 1
        for memory in memories:
            assert (memory[:margin] == 0x5A).all()
            assert (memory[-margin:] == 0x5A).all()
    assert 100 < findings < 600


class Device:
    """Makes the driver's requests, with the layouts of the kernel's drm/ethosu_accel.h."""

    def __init__(self):
        self.library = ctypes.CDLL(LIBRARY)
        self.library.ingotNpuOpen.restype = ctypes.c_void_p
        self.descriptor = ctypes.c_int()
        opened = self.library.ingotNpuOpen(U65, ARCHITECTURE, ctypes.byref(self.descriptor))
        self.file = ctypes.c_void_p(opened)

    def request(self, number, layout, *fields):
        argument = ctypes.create_string_buffer(
            struct.pack(layout, *fields), struct.calcsize(layout)
        )
        code = 3 << 30 | len(argument) << 16 | ord("d") << 8 | 0x40 + number
        if failure := self.library.ingotNpuIoctl(self.file, ctypes.c_ulong(code), argument):
            raise OSError(failure, errno.errorcode[failure])
        return struct.unpack(layout, argument)

    def buffer(self, size=4096):
        return self.request(1, "QII", size, 0, 0)[2]

    def map(self, handle):
        return mmap.mmap(
            self.descriptor.value, 4096, offset=self.request(3, "IIQ", handle, 0, 0)[2]
        )

    def commands(self, words):
        array = np.array(words + STOP, np.uint32)
        return self.request(4, "IIQII", array.nbytes, 0, array.ctypes.data, 0, 0)[3]

    def submit(self, commands, regions, sram=0):
        job = np.array([commands, sram, *(regions.get(n, 0) for n in range(8))], np.uint32)
        self.request(5, "QII", job.ctypes.data, 1, 0)

    def wait(self, handle):
        self.request(2, "IIq", handle, 0, 2**62)


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setenv("INGOT_SIM_NPU_SRAM", "1024")
    device = Device()
    yield device
    device.library.ingotNpuClose(device.file)
    os.close(device.descriptor.value)


def test_a_job_runs_when_its_output_is_waited_for(device):
    source, target = device.buffer(), device.buffer()
    device.map(source)[:4] = b"data"
    device.submit(device.commands(copy(4, 0, 8, source_mode=0)), {0: source, 1: target})
    device.wait(source)
    assert device.map(target)[8:12] == bytes(4)
    device.wait(target)
    assert device.map(target)[8:12] == b"data"


def test_rules_of_a_job(device):
    one, two = device.buffer(), device.buffer()
    plain, fast = device.commands(copy(16, 0, 4080)), device.commands(copy(16, 0, 1008, 1, 2))
    device.submit(plain, {1: one})
    device.submit(fast, {1: one}, sram=1024)
    device.submit(fast, {1: one, 2: two})
    for name, job in [
        ("EINVAL", (plain, {0: two, 1: one})),
        ("ENOENT", (plain, {})),
        ("ENOENT", (plain, {1: 99})),
        ("EINVAL", (plain, {1: fast})),
        ("EINVAL", (one, {1: two})),
        ("EOVERFLOW", (device.commands(copy(16, 0, 4081)), {1: one})),
        ("EINVAL", (fast, {1: one, 2: two}, 1024)),
        ("EINVAL", (fast, {1: one}, 1025)),
        ("EINVAL", (device.commands(copy(16, 0, 1009, 1, 2)), {1: one}, 1024)),
    ]:
        with pytest.raises(OSError, match=name):
            device.submit(*job)


def test_rules_of_commands(device):
    one = device.buffer()
    device.submit(device.commands(elementwise(ADD, OFM_BASE0=(0, 4088))), {1: one})
    for changes in [{"OFM_BASE0": (0, 4089)}, {"IFM2_STRIDE_X": (0xFF, -1)}]:
        with pytest.raises(OSError, match="EOVERFLOW"):
            device.submit(device.commands(elementwise(ADD, **changes)), {1: one})
    for words in [elementwise(ADD, OFM_BASE0=None), encode("OP_DMA_START"), [0x0007]]:
        with pytest.raises(OSError, match="EINVAL"):
            device.commands(words)
    with pytest.raises(OSError, match="EINVAL"):
        device.buffer(0)
    with pytest.raises(OSError, match="EINVAL"):
        device.map(device.commands([]))
