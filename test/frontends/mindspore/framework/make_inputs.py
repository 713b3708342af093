"""Writes the records in Inputs/, or those that are named as arguments.

    .venv-mindspore/bin/python -m test.frontends.mindspore.framework.make_inputs

With requirements/mindspore-classic.txt on Python 3.9, it writes the records named classic_*.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import mindspore as ms
import numpy as np
from mindspore import nn
from mindspore.train import serialization

from benchmarks.export_mindspore import ResNet, seeded
from test.frontends.mindspore.mindspore_records import INPUTS, Record

from . import cases, networks, programs
from .cases import floats, record, record_expressions

X = floats(2, 3)
COUNTS = [
    (X * scale, np.int32(count)) for scale, count in ((1, 3), (-4, 9), (5, 0), (3, 1), (2, 8))
]


def network(kind, *options):
    return lambda: seeded(kind(*options))


def lenet():
    return seeded(networks.LeNet((2, 2, 6, 5)))


def works(line):
    """Whether an old release has all that an expression needs. Its pools give wrong places, and
    its cubic resizing is not that of later releases."""
    if any(word in line for word in ("mint.", "F.", "return_indices", '"bicubic")')):
        return False
    try:
        record_expressions([line])
    except (AttributeError, NameError, RuntimeError, TypeError, ValueError):
        return False
    return True


def expressions(lines):
    if cases.IS_CLASSIC:
        lines = list(filter(works, lines))
    return record_expressions(lines)


def without_results(cell, *arguments, **options):
    return Record(cases.export(cell, *map(ms.Tensor, arguments), **options), [({}, [])], [])


def training():
    layer = nn.Dense(3, 3)
    optimizer = nn.Momentum(layer.trainable_params(), 0.1, 0.9)
    return without_results(
        nn.TrainOneStepCell(nn.WithLossCell(layer, nn.MSELoss()), optimizer), X, X
    )


def nested():
    pair = ms.mutable((ms.Tensor(X), ms.Tensor(X)))
    (x,) = cases.declare({"x": X}, {"x": (0,)})
    return Record(cases.export(programs.Nested(), x, pair), [({}, [])], [])


def accumulator():
    """Successive calls of one cell."""
    whole, cell = record(programs.Accumulator, COUNTS), programs.Accumulator()
    whole.calls = [(feeds, cases.leaves(cases.run(cell, feeds))) for feeds, _ in whole.calls]
    return whole


def calls():
    """MindSpore exports cells that are not inlined, but cannot run them on a CPU."""
    whole = record(partial(programs.Calls, programs.Scaled), COUNTS)
    whole.model = without_results(programs.Calls(programs.Shared), *COUNTS[0]).model
    return whole


def with_file(whole, path):
    """The bytes of another file go with a record as its first input."""
    feeds, results = whole.calls[0]
    whole.calls = [({"file": np.frombuffer(path.read_bytes(), np.uint8), **feeds}, results)]
    return whole


def external():
    """MindSpore splits a model only above 1 GiB, so that limit is lowered."""
    whole = record(lenet, [[floats(1, 1, 32, 32)]])
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(serialization, "TOTAL_SAVE", 0):
        image = ms.Tensor(floats(1, 1, 32, 32))
        ms.export(lenet(), image, file_name=f"{folder}/model", file_format="MINDIR")
        whole.model = Path(folder, "model_graph.mindir").read_bytes()
        return with_file(whole, Path(folder, "model_variables/data_0"))


def checkpoint():
    """A model, a checkpoint of other weights, and the result with those."""
    calls, make = [[floats(1, 3, 16, 16)]], partial(ResNet, (4, 6), 3)
    whole = record(lambda: seeded(make(), seed=1), calls)
    whole.model = record(network(make), calls).model
    with tempfile.TemporaryDirectory() as folder:
        ms.save_checkpoint(seeded(make(), seed=1), f"{folder}/other.ckpt")
        return with_file(whole, Path(folder, "other.ckpt"))


RECORDS = {
    **{
        name: partial(expressions, lines)
        for name, lines in cases.EXPRESSIONS.items()
        if name != "variants" or not cases.IS_CLASSIC
    },
    "branches": partial(record, programs.Branches, COUNTS, {"x": (0,)}),
    "loop": partial(record, programs.Loop, COUNTS),
    "lenet": partial(record, lenet, [[floats(2, 1, 32, 32)]]),
    "resnet": partial(record, network(ResNet, (4, 4, 8), 5), [[floats(2, 3, 16, 16)]]),
}
CURRENT = {
    **{
        f"dynamic_{name}": partial(record_expressions, cases.EXPRESSIONS[name], dynamic=True)
        for name in ("sources", "indexing")
    },
    "jumps": partial(record, programs.Jumps, COUNTS),
    "nested_loops": partial(record, programs.NestedLoops, COUNTS),
    "calls": calls,
    "in_place": partial(record, programs.InPlace, COUNTS),
    "in_place_in_loop": partial(record, programs.InPlaceInLoop, COUNTS),
    "growth": partial(record, programs.Growth, [(X, 2.0), (floats(3, 3), -1.0)], {"x": (0,)}),
    "modules": partial(record, network(programs.Layers), [[floats(2, 2, 4, 4)]]),
    "recurrent": partial(record, network(programs.Recurrent), COUNTS[:1]),
    "dynamic_resnet": partial(
        record,
        network(ResNet, (4, 6), 3),
        [[floats(2, 3, 9, 12)], [floats(1, 3, 14, 7)]],
        {"image": (0, 2, 3)},
    ),
    "mobilenet": partial(
        record,
        network(networks.MobileNetV2, ((1, 4, 1, 1), (2, 6, 2, 2)), 4, 8, 3),
        [[floats(1, 3, 12, 12)]],
    ),
    "bert": partial(
        record,
        network(networks.Bert, 20, 8, 2, 1, 8),
        [cases.bert_inputs(2, 5, 20), cases.bert_inputs(1, 8, 20)],
        dict.fromkeys(("ids", "kinds", "mask"), (0, 1)),
    ),
    "yolox_head": partial(record, network(networks.Head, 2, 2, 2, 8), [[floats(1, 2, 3, 4)]]),
    "assignment": partial(record, networks.LabelAssignment, [cases.assignment_inputs()]),
    "nested": nested,
    "accumulator": accumulator,
    "external": external,
    "checkpoint": checkpoint,
    "checked": partial(record, programs.Checked, [[X]], {"x": (0,)}),
    "written_input": partial(record, programs.WrittenInput, [[X]]),
    "written_view": lambda: without_results(programs.WrittenView(), X),
    "recursion": lambda: without_results(programs.Recursion(), np.int32([2])),
    "unsupported": lambda: without_results(programs.Unsupported(), X),
    "training": training,
    "training_mode": lambda: without_results(nn.BatchNorm1d(3).set_train(), X),
    "encrypted": lambda: without_results(nn.ReLU(), X, enc_key=bytes(16), enc_mode="AES-GCM"),
}

if __name__ == "__main__":
    INPUTS.mkdir(exist_ok=True)
    makers = RECORDS if cases.IS_CLASSIC else RECORDS | CURRENT
    for name in sys.argv[1:] or makers:
        makers[name]().save(INPUTS / f"{'classic_' * cases.IS_CLASSIC}{name}.npz")
