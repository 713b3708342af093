"""Exports cells with the installed MindSpore, runs them there, and gives records of that."""

import importlib.util
import inspect
import os
import re
import sys
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np

from test.frontends.mindspore.mindspore_records import Record

ms.set_context(mode=ms.GRAPH_MODE)
#: Before 2.3, primitives keep their arguments in attributes, and there is no mint.
IS_CLASSIC = not hasattr(ms, "mint")


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(low, high, *shape):
    return np.random.default_rng([high, *shape]).integers(low, high, shape).astype(np.int32)


OPERANDS = {
    "x": floats(2, 3, 4),
    "y": floats(2, 3, 4, seed=1),
    "p": np.abs(floats(2, 3, 4, seed=2)) % 2.5 + np.float32(0.1),
    "i": integers(-7, 8, 2, 3, 4),
    "j": np.int32([-3, -2, 2, 3])[integers(0, 4, 2, 3, 4)],
    "m": floats(2, 3, 4, seed=3) > 0,
    "img": floats(2, 4, 7, 6),
    "w": floats(2, 4, 3, 2),
    "a": floats(3, 4),
    "c3": floats(3),
    "c4": floats(4),
    "k": np.int32([1, 0, 1]),
    "n": np.int32([[0, 3, -1], [4, 1, 2]]),
}
BATCHED = dict.fromkeys(("x", "y", "p", "i", "j", "m", "img"), (0,))


def leaves(result):
    if isinstance(result, (tuple, list)):
        return [leaf for member in result for leaf in leaves(member)]
    if isinstance(result, ms.Tensor):
        return [result.asnumpy().copy()]
    return (
        [] if result is None else [np.array(result, np.float32 if type(result) is float else None)]
    )


def export(cell, *arguments, **options):
    with tempfile.TemporaryDirectory() as folder:
        ms.export(cell, *arguments, file_name=f"{folder}/model", file_format="MINDIR", **options)
        return Path(folder, "model.mindir").read_bytes()


def run(cell, feeds):
    return cell(*(ms.Tensor(array.copy()) for array in feeds.values()))


def declare(feeds, dynamic):
    """Arguments for the export. `dynamic` gives the dynamic axes of inputs by name."""
    tensors = {name: ms.Tensor(array) for name, array in feeds.items()}
    for name in tensors.keys() & dynamic.keys():
        shape = [None if axis in dynamic[name] else n for axis, n in enumerate(feeds[name].shape)]
        tensors[name] = ms.Tensor(shape=shape, dtype=tensors[name].dtype)
    return tensors.values()


def record(make_cell, calls, dynamic=None):
    """`calls` holds the arrays of each call. Each goes to a new cell, which has no state yet."""
    cell = make_cell()
    names = list(inspect.signature(cell.construct).parameters)
    calls = [{name: np.asarray(call[i]) for i, name in enumerate(names)} for call in calls]
    model = export(cell, *declare(calls[0], dynamic or {}))
    calls = [(feeds, leaves(run(make_cell(), feeds))) for feeds in calls]
    return Record(model, calls, [f"output {index}" for index in range(len(calls[0][1]))])


def read_expressions():
    groups = {}
    for line in Path(__file__).with_name("expressions.txt").read_text().splitlines():
        if line.startswith("["):
            group = groups.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            group.append(line)
    return groups


def operands_of(expressions):
    words = set(re.findall(r'(?<![\w."])(\w+)\b(?![=(])', " ".join(expressions)))
    return {name: array for name, array in OPERANDS.items() if name in words or name == "x"}


def as_cell(expressions, names):
    """MindSpore reads the source of a cell, which must therefore be in a file."""
    source = "import mindspore as ms\nfrom mindspore import nn, ops\n"
    source += "" if IS_CLASSIC else "from mindspore import mint\nF = mint.nn.functional\n"
    source += f"class Case(nn.Cell):\n  def construct(self, {', '.join(names)}):\n"
    source += f"    return ({''.join(f'({expression}), ' for expression in expressions)})\n"
    name = f"case{len(sys.modules)}"
    path = Path(SOURCES.name, f"{name}.py")
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name].Case()


def record_expressions(lines, dynamic=False):
    lines = [line for line in lines if not (dynamic and line.endswith("(static)"))]
    sides = [line.removesuffix("(static)").strip().split(" ==> ") for line in lines]
    exported, equal = [side[0] for side in sides], [side[-1] for side in sides]
    feeds = operands_of(exported)
    model = export(as_cell(exported, feeds), *declare(feeds, BATCHED if dynamic else {}))
    results = run(as_cell(equal, feeds), feeds)
    labels = [text for i, text in enumerate(exported) for _ in leaves(results[i])]
    return Record(model, [(feeds, leaves(results))], labels)


def assignment_inputs(images=2, truths=3, predictions=24, classes=4):
    """True boxes that overlap, so that they compete for predictions, and one that is padding."""
    random = np.random.default_rng(predictions)

    def boxes(count):
        centres, sizes = (random.uniform(*span, (images, count, 2)) for span in ((8, 12), (6, 9)))
        return np.concatenate([centres, sizes], 2).astype(np.float32)

    labels = integers(0, classes, images, truths)
    labels[-1, -1] = -1
    return boxes(predictions), floats(images, predictions, classes), boxes(truths), labels


def bert_inputs(batch, length, words):
    mask = np.ones((batch, length), np.int32)
    mask[0, length // 2 :] = 0
    return integers(0, words, batch, length), integers(0, 2, batch, length), mask


EXPRESSIONS = read_expressions()
SOURCES = tempfile.TemporaryDirectory()
# Where MindSpore leaves its notes on a graph that it cannot compile.
os.environ["MS_OM_PATH"] = SOURCES.name
