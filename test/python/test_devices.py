"""Models for a GPU, and arrays in its memory, in the simulator."""

import ctypes

import numpy as np
import pytest

import ingot
from test.harness import TOOLKIT
from test.python import samples
from test.simulators.driver import Driver

TWICE = "g (float[n] x) => (float[m] y) { both = Concat <axis = 0> (x, x)  y = Neg (both) }"
X, Y = np.float32([1, 2, 3]), [-1, -2, -3] * 2
CUDA, ROCM = 2, 10


class DeviceArray:
    """A DLPack array in a GPU's memory: NumPy's own capsule, with another address and device."""

    class Head(ctypes.Structure):
        _fields_ = (("data", ctypes.c_void_p), ("kind", ctypes.c_int), ("ordinal", ctypes.c_int))

    def __init__(self, driver, array, ordinal=0, kind=CUDA):
        self.driver, self.like, self.device = driver, array, (kind, ordinal)
        self.address = driver.upload(array) if array.size else 0

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, **_):
        capsule = self.like.__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        head = self.Head.from_address(pointer)
        head.data, (head.kind, head.ordinal) = self.address, self.device
        return capsule

    def tolist(self):
        return self.driver.download(self.address, self.like.shape, self.like.dtype).tolist()


@pytest.fixture
def driver():
    driver = Driver(statistics=None)
    yield driver
    driver.close()


@pytest.fixture(scope="module")
def module(onnx_file, tmp_path_factory):
    """Compiling and saving need neither a GPU nor the simulator."""
    path = tmp_path_factory.mktemp("cuda") / "m.ingot"
    ingot.compile(onnx_file(TWICE), target="cuda", strict=True, cuda_toolkit=TOOLKIT).save(path)
    return path


@pytest.mark.parametrize(("devices", "ordinal"), [(None, 0), ("cuda:1", 1), (["cuda:1"], 1)])
def test_takes_host_and_device_arrays(module, driver, devices, ordinal):
    model = ingot.load(module, simulate=True, devices=devices)
    assert model.devices[1] == ingot.Device(f"cuda:{ordinal}", simulated=True)
    driver.use(ordinal)
    # Enough calls for a CUDA graph to be recorded, and replayed into new outputs.
    outputs = [model(X + step) for step in range(6)]
    outputs += [model(DeviceArray(driver, X + step, ordinal)) for step in range(6, 12)]
    assert [(y + step).tolist() for step, y in enumerate(outputs)] == [Y] * 12


def test_outputs_stay_on_the_gpu_for_a_framework_that_allocates_there(module, driver):
    """PyTorch cannot use the simulator, so this stands in for its allocator and its stream."""
    context = ingot.load(module, simulate=True).context()._native
    driver.use()
    stream, made = driver.get("cuStreamCreate", 0), []

    def allocate(dtype, shape):
        made.append(DeviceArray(driver, np.zeros(shape, dtype)))
        return made[-1]

    outputs = [context.run([DeviceArray(driver, X * n)], allocate, stream)[0] for n in range(6)]
    assert outputs == made
    assert [y.tolist() for y in outputs] == [[y * n for y in Y] for n in range(6)]
    assert context.run([X[:0]], allocate, stream)[0].like.shape == (0,)
    with pytest.raises(ZeroDivisionError):
        context.run([X], lambda *_: 1 / 0, stream)
    driver.cuStreamDestroy_v2(stream)
    assert context.run([X], None, 0)[0].tolist() == Y


def test_refuses_memory_that_the_model_cannot_reach(module, driver, lookup):
    model = ingot.load(module, simulate=True, graphs=False)
    driver.use(1)
    with pytest.raises(ingot.InvalidArgumentError, match=r"input 'x'.* cuda:1"):
        model(DeviceArray(driver, X, 1))
    with pytest.raises(ingot.InvalidArgumentError, match="device of DLPack's type 10"):
        model(DeviceArray(driver, X, kind=ROCM))
    with pytest.raises(ingot.InvalidArgumentError, match="on a GPU, but the model runs on the CPU"):
        lookup(samples.IDS, DeviceArray(driver, X, 1))


def test_never_runs_elsewhere_instead(module, tmp_path):
    with pytest.raises(ingot.UnsupportedError, match="simulate=True"):
        ingot.load(module, cuda_library=tmp_path / "libcuda.so.1")
    with pytest.raises(ingot.UnsupportedError, match="cuda:7"):
        ingot.load(module, simulate=True, devices="cuda:7")


def test_warns_of_what_stays_on_the_cpu(onnx_file):
    path = onnx_file("g (double[n] x) => (double[n] y) { y = Sin (x) }")
    with pytest.warns(ingot.CompileWarning, match="CPU") as caught:
        model = ingot.compile(path, target="cuda", cuda_toolkit="none", simulate=True)
    assert caught[0].filename == __file__
    assert model(np.zeros(2)).tolist() == [0, 0]
