"""Calls the simulator as a program calls NVIDIA's driver, and runs the CUDA toolkit."""

import ctypes
import functools
import json
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np

from test.harness import BIN, ROOT

LIBRARY = BIN.parent / "lib/libingot-cuda-simulator.so"
TOOLKIT = Path(sysconfig.get_path("purelib")) / "nvidia/cu13"
CUTLASS = ROOT / ".venv/cutlass/cutlass_library/source/include"
INPUTS = Path(__file__).parent / "Inputs"


class CudaError(Exception):
    """Its text is the result's name without CUDA_ERROR_, a colon, and the simulator's report."""


def to_c(argument):
    if isinstance(argument, np.ndarray):
        return ctypes.c_void_p(argument.ctypes.data)
    # Both calling conventions pass a narrower integer in the low bits of a 64-bit place.
    return ctypes.c_uint64(argument) if isinstance(argument, int) else argument


class Driver:
    """`driver.cuInit(0)` calls that function, and raises CudaError if it fails."""

    def __init__(self, statistics):
        self.library = ctypes.CDLL(str(LIBRARY))
        self.library.ingotSimulatorReport.restype = ctypes.c_char_p
        self.statistics = statistics
        self.retained = []

    def __getattr__(self, name):
        def call(*arguments):
            if result := getattr(self.library, name)(*map(to_c, arguments)):
                text = ctypes.c_char_p()
                assert self.library.cuGetErrorName(result, ctypes.byref(text)) == 0
                report = self.library.ingotSimulatorReport().decode()
                raise CudaError(f"{text.value.decode().removeprefix('CUDA_ERROR_')}: {report}")

        return call

    def get(self, name, *arguments):
        """Calls a function whose first parameter receives its result."""
        result = ctypes.c_uint64()
        getattr(self, name)(ctypes.byref(result), *arguments)
        return result.value

    def use(self, device=0):
        """Retains a device's context, and makes it current."""
        self.cuInit(0)
        context = self.get("cuDevicePrimaryCtxRetain", device)
        self.retained.append(device)
        self.cuCtxSetCurrent(context)
        return context

    def close(self):
        if self.retained:
            self.cuCtxSetCurrent(None)
        while self.retained:
            self.cuDevicePrimaryCtxRelease_v2(self.retained.pop())

    def finish(self):
        """Releases the contexts, which writes the statistics, and returns those."""
        self.close()
        return json.loads(self.statistics.read_text())

    def allocate(self, size):
        return self.get("cuMemAlloc_v2", size)

    def upload(self, array):
        address = self.allocate(array.nbytes)
        self.cuMemcpyHtoD_v2(address, np.ascontiguousarray(array), array.nbytes)
        self.cuStreamSynchronize(None)
        return address

    def download(self, address, shape, dtype=np.uint32):
        array = np.empty(shape, dtype)
        self.cuMemcpyDtoH_v2(array, address, array.nbytes)
        return array

    def load(self, ptx):
        return self.get("cuModuleLoadData", ptx.encode())

    def function(self, module, name="k"):
        return self.get("cuModuleGetFunction", module, name.encode())

    def launch(self, function, *arguments, grid=1, block=32, shared=0, stream=None):
        """An argument is a NumPy scalar, or an int for 64 bits."""
        values = [np.array(np.uint64(a) if isinstance(a, int) else a) for a in arguments]
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        grid, block = ([*np.atleast_1d(extents).tolist(), 1, 1][:3] for extents in (grid, block))
        self.cuLaunchKernel(function, *grid, *block, shared, stream, pointers, None)

    def run(self, function, result, *arguments, **options):
        """Runs a kernel whose first parameter points to a result of this (shape, dtype)."""
        address = self.allocate(np.empty(*result).nbytes)
        arguments = [self.upload(a) if isinstance(a, np.ndarray) else a for a in arguments]
        self.launch(function, address, *arguments, **options)
        return self.download(address, *result)


@functools.cache
def nvcc(source):
    """Compiles a file of Inputs/ to PTX."""
    command = [TOOLKIT / "bin/nvcc", "-ptx", "-arch=sm_80", "-std=c++17", "-DNDEBUG", "-w"]
    # The host's compiler only preprocesses, so its version does not matter.
    command += ["-ccbin=clang++-22", "-allow-unsupported-compiler", "--expt-relaxed-constexpr"]
    return tool(*command, "-I", CUTLASS, INPUTS / source, "-o", "-")


def tool(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def kernel(body, parameters="out", header="", version="7.8", target="sm_80", directives=""):
    """The PTX of a kernel `k` with 64-bit parameters, each already in the register of its name.

    %t is the thread's index, %t4 is four times that in 64 bits, and %p, %h, %r and %d are ranges of
    registers of 1, 16, 32 and 64 bits.
    """
    names = parameters.split()
    return "\n".join(
        [
            f".version {version}\n.target {target}\n.address_size 64\n{header}",
            f".entry k({', '.join(f'.param .u64 {name}' for name in names)}) {directives} {{",
            ".reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<16>, %t; .reg .b64 %d<8>, %t4;",
            *(f".reg .b64 %{name}; ld.param.u64 %{name}, [{name}];" for name in names),
            "mov.u32 %t, %tid.x; mul.wide.u32 %t4, %t, 4;",
            body,
            "ret; }",
        ]
    )


def line_of(ptx, mark):
    """The number of the only line that holds `mark`."""
    (found,) = re.finditer(re.escape(mark), ptx)
    return ptx.count("\n", 0, found.start()) + 1
