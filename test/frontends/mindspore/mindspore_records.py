"""A record is a model as MindSpore exported it, with inputs and the results that MindSpore gave."""

import dataclasses
import json
from pathlib import Path

import numpy as np

from test.harness import Module

INPUTS = Path(__file__).parent / "Inputs"


@dataclasses.dataclass
class Record:
    model: bytes
    #: For each call, the inputs by name and the outputs in order.
    calls: list
    #: What each output is, for messages.
    labels: list

    def save(self, path):
        arrays = [np.frombuffer(self.model, np.uint8)]
        arrays += [a for feeds, results in self.calls for a in (*feeds.values(), *results)]
        index = {
            "inputs": list(self.calls[0][0]),
            "labels": self.labels,
            "arrays": [(a.dtype.name, a.shape) for a in arrays],
        }
        # One member compresses better than hundreds.
        packed = np.frombuffer(b"".join(a.tobytes() for a in arrays), np.uint8)
        np.savez_compressed(path, index=np.bytes_(json.dumps(index)), packed=packed)

    @classmethod
    def load(cls, name):
        with np.load(INPUTS / f"{name}.npz") as stored:
            index, rest, arrays = json.loads(stored["index"].item()), stored["packed"], []
        for dtype, shape in index["arrays"]:
            arrays.append(np.frombuffer(rest, dtype, int(np.prod(shape))).reshape(shape).copy())
            rest = rest[arrays[-1].nbytes :]
        names, calls = index["inputs"], []
        size = len(names) + len(index["labels"])
        for start in range(1, len(arrays), size or 1):
            feeds = {name: arrays[start + place] for place, name in enumerate(names)}
            calls.append((feeds, arrays[start + len(names) : start + size]))
        return cls(arrays[0].tobytes(), calls, index["labels"])

    def write(self, folder):
        path = folder / "model.mindir"
        path.write_bytes(self.model)
        return path

    def check(self, folder, *options, path=None):
        """Compiles the model, holds each call to MindSpore's results, and gives the worst error."""
        module = Module(path or self.write(folder), folder, *options)
        errors, faults = [], []
        for feeds, results in self.calls:
            outputs = module.run(feeds).values()
            for label, actual, expected in zip(self.labels, outputs, results, strict=True):
                errors.append(relative_error(actual, expected))
                if not errors[-1] <= (2e-3 if expected.dtype == np.float16 else 1e-4):
                    kinds = [f"{a.dtype}{list(a.shape)}" for a in (actual, expected)]
                    faults.append(f"{label}: error {errors[-1]:.2g}, {' against '.join(kinds)}")
        assert not faults, "\n".join(faults)
        return max(errors)


def relative_error(actual, expected):
    """In the L2 norm. Integers and values that are not finite must be equal."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return np.inf
    exact = ~np.isfinite(expected) | (expected.dtype.kind != "f")
    if not np.array_equal(actual[exact], expected[exact], equal_nan=True):
        return np.inf
    actual, expected = (a[~exact].astype(np.float64) for a in (actual, expected))
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30)
