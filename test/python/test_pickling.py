"""A model goes to other processes as a pickle, and can be copied."""

import copy
import gc
import pickle

import numpy as np
import pytest
import torch

import ingot
from test.python import samples


class Nested(torch.nn.Module):
    def forward(self, x, *, scale):
        return {"y": x * scale, "rest": (None, 3, x.sum())}


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_works_in_a_process_without_the_file_or_torch(tmp_path, protocol):
    path, shapes = tmp_path / "m.ingot", {"x": {0: torch.export.Dim("batch")}, "scale": None}
    ingot.compile(Nested(), {"x": torch.ones(2), "scale": torch.ones(())}, shapes).save(path)
    model = ingot.load(path, devices=("cpu", "cpu"), threads=2)
    path.unlink()
    (tmp_path / "m.pickle").write_bytes(pickle.dumps(model, protocol))
    script = """
        import pathlib, pickle, sys, numpy
        model = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
        result = model(numpy.float32([1, 2, 3]), scale=2)
        print(model.replicas, result["y"].tolist(), *result["rest"], "torch" in sys.modules)
    """
    assert samples.run(script, tmp_path / "m.pickle") == "2 [2.0, 4.0, 6.0] None 3 6.0 False"


def out_of_band(model):
    buffers = []
    stream = pickle.dumps(model, 5, buffer_callback=buffers.append)
    assert len(stream) < 1000
    return pickle.loads(stream, buffers=buffers)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, out_of_band])
def test_a_duplicate_outlives_the_original(onnx_file, tmp_path, duplicate):
    model = ingot.compile(onnx_file(samples.LOOKUP))
    model.report = "kept"
    other = duplicate(duplicate(model))
    del model
    gc.collect()
    assert other.report == "kept"
    other.save(tmp_path / "m.ingot")
    for each in (other, ingot.load(tmp_path / "m.ingot")):
        np.testing.assert_array_equal(each(samples.IDS, samples.BIAS)["sum"], samples.SUM)


def test_a_model_for_another_machine_fails_only_when_used(onnx_file):
    options = {"target": "cuda", "cuda_toolkit": "none", "simulate": True, "devices": "cuda:7"}
    model = ingot.compile(onnx_file("g (float[n] x) => (float[n] y) { y = Neg (x) }"), **options)
    other = pickle.loads(pickle.dumps(model))
    with pytest.raises(ingot.UnsupportedError, match="no cuda:7"):
        other(samples.BIAS)
