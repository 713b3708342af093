"""Compiles TOSA with Vela, and runs command streams in the simulator, with no driver between."""

import ctypes

import numpy as np
from ethosu.vela import vela

from test.harness import BIN

LIBRARY = BIN.parent / "lib/libingot-npu-simulator.so"


class FindingError(Exception):
    pass


def execute(payload, regions):
    """`regions` are arrays of bytes, which the commands change in place."""
    library = ctypes.CDLL(LIBRARY)
    library.ingotSimulatorReport.restype = ctypes.c_char_p
    words = ctypes.c_uint64 * len(regions)
    bases = words(*(region.ctypes.data for region in regions))
    sizes = words(*(region.nbytes for region in regions))
    size, count = ctypes.c_size_t(len(payload)), ctypes.c_size_t(len(regions))
    if library.ingotNpuExecute(payload, size, bases, sizes, count) != 0:
        raise FindingError(library.ingotSimulatorReport().decode())


def compile_with_vela(serialized, npu, folder, *options):
    source = folder / "graph.tosa"
    source.write_bytes(serialized)
    system, memory = "Ethos_U55_High_End_Embedded", "Shared_Sram"
    if "u65" in npu:
        system, memory = "Ethos_U65_High_End", "Dedicated_Sram_384KB"
    arguments = [
        str(source),
        "--output-format=raw",
        f"--output-dir={folder}",
        "--config=Arm/vela.ini",
    ]
    arguments += [
        f"--accelerator-config={npu}",
        f"--system-config={system}",
        f"--memory-mode={memory}",
    ]
    assert not vela.main([*arguments, *options])
    with np.load(folder / "graph_vela.npz") as archive:
        program = {key: archive[key] for key in archive if not key.endswith("quantization")}
    for key in ("cmd_data", "weight_data"):
        program[key] = np.frombuffer(program[key].tobytes(), np.uint8)
    return program


def simulate(program, feeds, outputs):
    """Memory starts out as noise, so that a result cannot come from bytes that nothing wrote."""
    noise = np.random.default_rng(0)
    scratch, fast = (
        noise.integers(0, 256, int(program[key].item()), np.uint8)
        for key in ("scratch_size", "scratch_fast_size")
    )
    for feed, offset in zip(feeds, program["input_offset"], strict=True):
        scratch[offset : offset + feed.nbytes] = feed.reshape(-1).view(np.uint8)
    execute(program["cmd_data"].tobytes(), [program["weight_data"], scratch, fast])
    return [
        np.frombuffer(scratch, out.dtype, np.prod(out.shape), offset).reshape(out.shape)
        for out, offset in zip(outputs, program["output_offset"], strict=True)
    ]
