"""The driver API must be as strict as its documentation, and agree with cuda.h."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from test.harness import ROOT
from test.simulators.driver import LIBRARY, TOOLKIT, CudaError, kernel, tool

NON_BLOCKING, MAX_DYNAMIC_SHARED = 1, 8
GLOBAL, THREAD_LOCAL, RELAXED = range(3)
# Appends a decimal digit to a number, so that the result shows the order of the launches.
APPEND = kernel(
    "ld.global.u64 %d0, [%out]; mad.lo.u64 %d0, %d0, 10, %digit; st.global.u64 [%out], %d0;",
    "out digit",
)


def fails(message):
    return pytest.raises(CudaError, match=message)


class Digits:
    def __init__(self, cuda):
        self.cuda = cuda
        self.module = cuda.load(APPEND)
        self.function = cuda.function(self.module)
        self.address = cuda.upload(np.zeros(1, np.uint64))

    def append(self, digit, stream):
        self.cuda.launch(self.function, self.address, digit, block=1, stream=stream)

    def read(self):
        """Waits only for the legacy stream, and so for blocking streams."""
        return self.cuda.download(self.address, 1, np.uint64)[0]


@pytest.fixture
def digits(cuda):
    return Digits(cuda)


@pytest.fixture
def stream(cuda):
    return cuda.get("cuStreamCreate", NON_BLOCKING)


def order(cuda, first, second):
    event = cuda.get("cuEventCreate", 0)
    cuda.cuEventRecord(event, first)
    cuda.cuStreamWaitEvent(second, event, 0)
    cuda.cuEventDestroy_v2(event)


def end_capture(cuda, stream):
    graph = ctypes.c_uint64()
    cuda.cuStreamEndCapture(stream, ctypes.byref(graph))
    executable = cuda.get("cuGraphInstantiateWithFlags", graph.value, 0)
    cuda.cuGraphDestroy(graph.value)
    return executable


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


# cuda.h


def test_declarations_agree_with_cuda_h():
    text = (ROOT / "tools/simulators/cuda/DriverApi.h").read_text()
    functions = re.findall(r"^CUresult (cu\w+)\(", text, re.MULTILINE)
    constants = re.findall(r"\b(CU_\w+) =", text) + re.findall(r"X\((CUDA_\w+),", text)
    exported = tool("/usr/lib/llvm-22/bin/llvm-nm", "-Dj", "--defined-only", LIBRARY).split()
    assert sorted(exported) == sorted([*functions, "ingotSimulatorReport"])
    assert len(functions) > 50 < len(constants)

    # The prototypes, compiled against NVIDIA's types, conflict with any that differ. With this
    # macro, cuda.h declares each version of a function under the name of its symbol.
    prototypes = "".join(re.findall(r"^CUresult cu[^;]*;", text, re.MULTILINE))
    header = tool("clang++-22", "-E", "-P", "-xc++", "-", text=text)
    enumerations = "".join(re.findall(r"enum \w+ : unsigned \{[^}]*\};", header))
    checks = "".join(f"using Of_{name} = decltype({name});" for name in functions)
    program = f"""#include <cstdint>
        namespace ours {{ {enumerations.replace("CU_", "OUR_CU_").replace("CUDA_", "OUR_CUDA_")} }}
        #define __CUDA_API_VERSION_INTERNAL
        #include <cuda.h>
        {checks} extern "C" {{ {prototypes} }}
    """
    for name in constants:
        theirs = f"(uintptr_t){name}"  # A stream's number folds only as an extension.
        program += f"static_assert(__builtin_constant_p({theirs}) ? {theirs} == ours::OUR_{name}"
        program += f' : false, "{name}");\n'
    tool("clang++-22", "-fsyntax-only", "-w", "-I", TOOLKIT / "include", "-xc++", "-", text=program)


# Devices and contexts


def test_settings(idle, monkeypatch):
    for name, value in {"DEVICES": "3", "ARCH": "sm_86", "DRIVER": "12040"}.items():
        monkeypatch.setenv(f"INGOT_SIM_{name}", value)
    idle.use(2)
    assert (idle.get("cuDeviceGetCount"), idle.get("cuDriverGetVersion")) == (3, 12040)
    assert [idle.get("cuDeviceGetAttribute", a, 0) for a in (75, 76, 97)] == [8, 6, 99 * 1024]
    with fails("INVALID_DEVICE"):
        idle.get("cuDeviceGet", 3)
    assert idle.finish()["calls"]["cuDeviceGetAttribute"] == 3


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("DEVICES", "0", "NO_DEVICE"),
        ("MEMORY", "8G", "INVALID_VALUE: INGOT_SIM_MEMORY is '8G'"),
        ("ARCH", "sm_95", "INVALID_VALUE: INGOT_SIM_ARCH"),
    ],
)
def test_bad_settings(idle, monkeypatch, name, value, error):
    monkeypatch.setenv(f"INGOT_SIM_{name}", value)
    with fails(error):
        idle.cuInit(0)
    with fails("NOT_INITIALIZED"):
        idle.get("cuDeviceGetCount")


def test_each_thread_needs_a_current_context(cuda):
    with fails("INVALID_CONTEXT"):
        in_another_thread(lambda: cuda.allocate(4))
    context = cuda.get("cuCtxPopCurrent_v2")
    with fails("INVALID_CONTEXT"):
        cuda.load(APPEND)
    cuda.cuCtxPushCurrent_v2(context)
    assert cuda.get("cuCtxGetCurrent") == context


def test_errors_stick_to_their_context_until_it_is_reset(cuda, digits):
    cuda.launch(digits.function, 0, 1)
    for call in (cuda.cuCtxSynchronize, lambda: cuda.allocate(4), digits.read):
        with fails(r"ILLEGAL_ADDRESS.*null pointer"):
            call()
    cuda.use(1)
    assert Digits(cuda).read() == 0
    cuda.close()
    cuda.use(0)
    assert Digits(cuda).read() == 0
    with fails("INVALID_HANDLE"):
        digits.append(1, None)


def test_threads_share_a_context(cuda):
    context = cuda.get("cuCtxGetCurrent")

    def work(digit):
        cuda.cuCtxSetCurrent(context)
        own, stream = Digits(cuda), cuda.get("cuStreamCreate", NON_BLOCKING)
        for _ in range(18):
            own.append(digit, stream)
        cuda.cuStreamSynchronize(stream)
        return str(own.read())

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1, 10))) == [str(d) * 18 for d in range(1, 10)]


# Memory


def test_out_of_memory(idle, monkeypatch):
    monkeypatch.setenv("INGOT_SIM_MEMORY", "1000")
    idle.use()
    address = idle.allocate(600)
    with fails("OUT_OF_MEMORY"):
        idle.allocate(600)
    idle.cuMemFree_v2(address)
    assert idle.allocate(600) != address


def test_bad_copies_and_frees(cuda):
    address, host = cuda.allocate(8), np.zeros(16, np.uint8)
    with fails(r"INVALID_VALUE.*out of bounds"):
        cuda.cuMemcpyHtoD_v2(address + 4, host, 8)
    with fails("is not a host pointer"):
        cuda.cuMemcpyDtoH_v2(address, address, 8)
    with fails("overlap"):
        cuda.cuMemcpyDtoDAsync_v2(address, address + 2, 4, None)
    with fails("not the start"):
        cuda.cuMemFree_v2(address + 4)
    cuda.cuMemFree_v2(address)
    with fails("INVALID_VALUE"):
        cuda.cuMemFree_v2(address)
    with fails("were freed"):
        cuda.cuMemcpyDtoH_v2(host, address, 8)


def test_devices_have_their_own_memory(cuda):
    first, source = cuda.get("cuCtxGetCurrent"), cuda.upload(np.uint32([7]))
    second, target = cuda.use(1), cuda.allocate(4)
    assert cuda.get("cuPointerGetAttribute", 9, target + 3) == 1
    assert cuda.get("cuPointerGetAttribute", 1, source) == first
    with fails("memory of device 0, not of device 1"):
        cuda.cuMemcpyDtoDAsync_v2(target, source, 4, None)
    cuda.cuMemcpyPeerAsync(target, second, source, first, 4, None)
    assert cuda.download(target, 1) == 7


def test_pageable_memory_is_staged_and_pinned_memory_is_not(cuda, stream):
    pinned = np.frombuffer(
        (ctypes.c_uint32 * 1).from_address(cuda.get("cuMemAllocHost_v2", 4)), "I"
    )
    pageable, result, address = np.uint32([0]), np.uint32([0, 0]), cuda.allocate(8)
    pageable[0] = pinned[0] = 1
    cuda.cuMemcpyHtoDAsync_v2(address, pageable, 4, stream)
    cuda.cuMemcpyHtoDAsync_v2(address + 4, pinned, 4, stream)
    cuda.cuMemcpyDtoHAsync_v2(result, address, 8, stream)
    pageable[0] = pinned[0] = 2
    assert result.tolist() == [0, 0]
    cuda.cuStreamSynchronize(stream)
    assert result.tolist() == [1, 2]


def test_synchronous_upload_may_be_unfinished_for_a_non_blocking_stream(cuda, digits, stream):
    digits.address = cuda.allocate(8)
    cuda.cuMemcpyHtoD_v2(digits.address, np.zeros(1, np.uint64), 8)
    digits.append(1, stream)
    with fails("uninitialised"):
        cuda.cuStreamSynchronize(stream)


# Streams


def test_work_runs_only_when_something_waits_for_it(cuda, digits, stream):
    digits.append(1, stream)
    digits.append(2, cuda.get("cuStreamCreate", 0))
    assert digits.read() == 2
    cuda.cuStreamDestroy_v2(stream)
    cuda.cuCtxSynchronize()
    assert digits.read() == 21


@pytest.mark.parametrize(("ordered", "expected"), [(True, 12), (False, 21)])
def test_only_events_order_streams(cuda, digits, stream, ordered, expected):
    other = cuda.get("cuStreamCreate", NON_BLOCKING)
    digits.append(1, stream)
    if ordered:
        order(cuda, stream, other)
    digits.append(2, other)
    cuda.cuCtxSynchronize()
    assert digits.read() == expected


def test_elapsed_time_needs_finished_events(cuda, stream):
    start, end = cuda.get("cuEventCreate", 0), cuda.get("cuEventCreate", 0)
    milliseconds = np.float32([-1])
    cuda.cuEventRecord(start, stream)
    with fails("NOT_READY"):
        cuda.cuEventElapsedTime(milliseconds, start, start)
    cuda.cuEventSynchronize(start)
    with fails("INVALID_HANDLE"):
        cuda.cuEventElapsedTime(milliseconds, start, end)
    cuda.cuEventRecord(end, stream)
    cuda.cuEventSynchronize(end)
    cuda.cuEventElapsedTime(milliseconds, start, end)
    assert milliseconds >= 0


# Graphs


def test_graph_replays_what_was_captured(cuda, digits, stream):
    fork = cuda.get("cuStreamCreate", NON_BLOCKING)
    cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    digits.append(1, stream)
    order(cuda, stream, fork)
    digits.append(2, fork)
    order(cuda, fork, stream)
    graph = end_capture(cuda, stream)
    cuda.cuCtxSynchronize()
    assert digits.read() == 0
    cuda.cuGraphLaunch(graph, None)
    cuda.cuGraphLaunch(graph, None)
    cuda.cuGraphExecDestroy(graph)
    assert digits.read() == 1212


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda cuda, stream: cuda.allocate(4), "UNSUPPORTED"),
        (lambda cuda, stream: cuda.cuStreamSynchronize(stream), "UNSUPPORTED"),
        (lambda cuda, stream: cuda.cuCtxSynchronize(), "UNSUPPORTED"),
        (lambda cuda, stream: cuda.cuStreamSynchronize(None), "IMPLICIT"),
        (lambda cuda, stream: order(cuda, cuda.get("cuStreamCreate", 1), stream), "ISOLATION"),
    ],
)
def test_calls_that_spoil_a_capture(cuda, call, error):
    stream = cuda.get("cuStreamCreate", 0)
    cuda.cuStreamBeginCapture_v2(stream, THREAD_LOCAL)
    with fails(f"STREAM_CAPTURE_{error}"):
        call(cuda, stream)
    with fails("STREAM_CAPTURE_INVALIDATED"):
        end_capture(cuda, stream)
    cuda.cuStreamSynchronize(stream)


def test_capture_modes(cuda, stream):
    context = cuda.get("cuCtxGetCurrent")

    def allocate():
        cuda.cuCtxSetCurrent(context)
        return cuda.allocate(4)

    with fails("STREAM_CAPTURE_UNSUPPORTED"):
        cuda.cuStreamBeginCapture_v2(None, GLOBAL)
    cuda.cuStreamBeginCapture_v2(stream, RELAXED)
    allocate()
    end_capture(cuda, stream)
    cuda.cuStreamBeginCapture_v2(stream, THREAD_LOCAL)
    in_another_thread(allocate)
    with fails("WRONG_THREAD"):
        in_another_thread(lambda: end_capture(cuda, stream))
    end_capture(cuda, stream)
    cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    with fails("STREAM_CAPTURE_UNSUPPORTED"):
        in_another_thread(allocate)


def test_unjoined_capture(cuda, digits, stream):
    fork = cuda.get("cuStreamCreate", NON_BLOCKING)
    cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    order(cuda, stream, fork)
    digits.append(1, fork)
    with fails("UNJOINED"):
        end_capture(cuda, stream)


@pytest.mark.parametrize("gone", ["were freed", "was unloaded"])
def test_graph_outlives_what_it_uses(cuda, digits, stream, gone):
    cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    digits.append(1, stream)
    graph = end_capture(cuda, stream)
    if gone == "were freed":
        cuda.cuMemFree_v2(digits.address)
    else:
        cuda.cuModuleUnload(digits.module)
    cuda.cuGraphLaunch(graph, stream)
    with fails(gone):
        cuda.cuStreamSynchronize(stream)


# Modules and launches


@pytest.mark.parametrize(
    ("directives", "good", "bad"),
    [
        ("", {"block": (32, 32)}, {"block": (32, 33)}),
        ("", {"block": (1, 1, 64)}, {"block": (1, 1, 65)}),
        ("", {"grid": 65536}, {"grid": (1, 65536)}),
        ("", {"grid": 1}, {"grid": 0}),
        ("", {"shared": 49152}, {"shared": 49153}),
        (".maxntid 64, 2", {"block": 128}, {"block": 129}),
        (".reqntid 64", {"block": 64}, {"block": (32, 2)}),
    ],
)
def test_launch_limits(cuda, directives, good, bad):
    function = cuda.function(cuda.load(kernel("", "", directives=directives)))
    with fails("INVALID_VALUE: kernel k"):
        cuda.launch(function, **bad)
    cuda.launch(function, **good)
    cuda.cuCtxSynchronize()


@pytest.mark.parametrize(("arch", "kib"), [("sm_80", 163), ("sm_89", 99), ("sm_90", 227)])
def test_large_shared_memory_is_opt_in(idle, monkeypatch, arch, kib):
    monkeypatch.setenv("INGOT_SIM_ARCH", arch)
    idle.use()
    dynamic = (kib - 1) * 1024
    header = ".shared .b8 s[1024]; .extern .shared .align 16 .b8 d[];"
    body = f"st.shared.u8 [s], 1; st.shared.u8 [d+{dynamic - 1}], 1;"
    function = idle.function(idle.load(kernel(body, "", header)))
    with fails("cuFuncSetAttribute can raise"):
        idle.launch(function, shared=dynamic)
    with fails(f"past the limit of {dynamic}"):
        idle.cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, dynamic + 1)
    idle.cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, dynamic)
    idle.launch(function, shared=dynamic)
    idle.cuCtxSynchronize()


def test_parameters_are_limited(cuda):
    cuda.load(kernel("", " ".join(f"a{i}_" for i in range(512))))
    with fails("take 4104 bytes, but the limit is 4096"):
        cuda.load(kernel("", " ".join(f"a{i}_" for i in range(513))))


def test_function_and_stream_must_belong_to_the_current_context(cuda, digits, stream):
    cuda.use(1)
    with fails("INVALID_HANDLE"):
        digits.append(1, None)
    with fails("INVALID_HANDLE"):
        Digits(cuda).append(1, stream)


@pytest.mark.parametrize(
    ("driver", "good", "bad"), [(11080, "7.8", "8.0"), (12060, "8.5", "8.6"), (13000, "9.0", "9.1")]
)
def test_ptx_newer_than_the_driver(idle, monkeypatch, driver, good, bad):
    monkeypatch.setenv("INGOT_SIM_DRIVER", str(driver))
    idle.use()
    idle.load(kernel("", version=good))
    with fails("UNSUPPORTED_PTX_VERSION"):
        idle.load(kernel("", version=bad))


def test_code_for_another_gpu(cuda, tmp_path):
    ptx = kernel("", version="8.7", target="sm_120").encode()
    log = np.zeros(200, np.uint8)
    values = np.uint64([log.ctypes.data, len(log)])
    with fails("INVALID_PTX"):
        cuda.get("cuModuleLoadDataEx", ptx, 2, np.uint32([5, 6]), values)
    assert log[: values[1]].tobytes() == b"PTX line 2: code for sm_120 cannot run on sm_90"

    tool(TOOLKIT / "bin/ptxas", "-arch=sm_90", "-o", tmp_path / "k.cubin", "-", text=APPEND)
    with fails("NO_BINARY_FOR_GPU"):
        cuda.get("cuModuleLoadData", (tmp_path / "k.cubin").read_bytes())
