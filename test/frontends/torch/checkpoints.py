"""A model to load checkpoints into, and writers of the formats whose frameworks are absent."""

import copy
import re
import struct
import zlib

import numpy as np
import torch
from programs import export, ramp, refusal

from test.harness import call


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(6, 8), torch.nn.BatchNorm1d(8))
        self.head = torch.nn.Linear(8, 3)
        self.gain = torch.nn.Parameter(torch.tensor(1.0))

    def forward(self, x):
        return self.head(self.body(x).relu()) * self.gain


def seeded(model, seed):
    """A copy in which every saved float is new, and positive, as a variance must be."""
    model, generator = copy.deepcopy(model).eval(), torch.Generator().manual_seed(seed)
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.copy_(torch.rand(tensor.shape, generator=generator) + 0.1)
    return model


def imported(path, *options):
    """The hashes of the graph and of the weights, and the warnings."""
    done = call("ingot", "compile", path, "--emit", "imported", "-o", "-", *options)
    hashes = re.findall(r'graph\.(?:graph|weights)_hash = "(\w+)"', done.stdout)
    assert len(hashes) == 2
    return hashes, done.stderr


class Subject:
    """An exported model, and a trained one whose weights it is to get."""

    def __init__(self, folder, model, x=None):
        self.folder, self.x = folder, ramp(2, 6) if x is None else x
        self.own, self.trained = seeded(model, 0), seeded(model, 1)
        self.path = export(folder, self.own, self.x).rename(folder / "own.pt2")
        self.hashes = self.hashes_of(self.trained)
        assert self.hashes != imported(self.path)[0]

    @property
    def state(self):
        return copy.deepcopy(self.trained.state_dict())

    def hashes_of(self, model):
        return imported(export(self.folder, model, self.x))[0]

    def save(self, saved, **how):
        """The file has no suffix that could tell its format."""
        torch.save(saved, path := self.folder / "saved", **how)
        return path

    def check(self, checkpoint, *options, state=None, warns=False):
        """The result must be what an export after PyTorch's own loading of `state` gives."""
        wanted = self.hashes
        if state is not None:
            model = copy.deepcopy(self.own)
            model.load_state_dict(state, strict=False)
            wanted = self.hashes_of(model)
        hashes, warnings = imported(self.path, "--weights", checkpoint, *options)
        assert hashes == wanted
        assert bool(warnings) == warns, warnings
        return warnings

    def refusal(self, checkpoint, *options):
        return refusal(self.path, "--weights", checkpoint, *options)


def prefixed(prefix, state):
    return {prefix + name: value for name, value in state.items()}


def arrays(state):
    return {name: value.numpy() for name, value in state.items()}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def paddle_record(array):
    dtype = {"int64": 3, "float32": 5}[array.dtype.name]
    description = field(1, dtype) + b"".join(field(2, size) for size in array.shape)
    return struct.pack("<IQIi", 0, 0, 0, len(description)) + description + array.tobytes()


def mindspore_file(state, piece=1 << 29, crc=False):
    data = b""
    for name, array in state.items():
        dims = b"".join(field(1, size) for size in array.shape or [0])
        head, content = dims + field(2, array.dtype.name.title().encode()), array.tobytes()
        for start in range(0, len(content), piece):
            tensor = head + field(3, content[start : start + piece])
            data += field(1, field(1, name.encode()) + field(2, tensor))
    return data + (b"crc_num" + zlib.crc32(data).to_bytes(10, "big")) * crc


def paddle_slices(state, name, count):
    """Cuts an array as Paddle does one of over a gigabyte."""
    parts = np.array_split(state[name].flatten(), count)
    slices = {f"{name}@@.{index}": part for index, part in enumerate(parts)}
    info = {name: {"OriginShape": state[name].shape, "slices": list(slices)}}
    rest = {key: value for key, value in state.items() if key != name}
    return rest | slices | {"UnpackBigParamInfor@@": info}
