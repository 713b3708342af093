"""Makes each fuzzer's first inputs from the project's test inputs and generators.

A test model has hundreds of results, and importing them all for each mutation would be slow. So
each result also becomes a model of its own, with only the nodes that it needs.
"""

import io
import json
import os
import re
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx

from test.frontends import small_models
from test.frontends.Inputs.import_each import serialize
from test.frontends.mindspore.mindspore_records import INPUTS, Record
from test.frontends.paddle.paddle_inputs import unpack_paddle_models
from test.fuzz.formats import compact, field, fields, pt2, unzipped, values, without
from test.harness import BIN, CUDA, ROOT, call, write_model

FRONTENDS = ROOT / "test/frontends"
TORCH_PYTHON = ROOT / ".venv-torch/bin/python"


def needed(nodes, wanted):
    """The nodes that the names in `wanted` come from, and all names that those use.

    A node is itself, what it reads and what it writes.
    """
    kept, names = [], set(wanted)
    for node, reads, writes in reversed(nodes):
        if names.intersection(writes):
            kept.insert(0, node)
            names.update(reads, writes)
    return kept, names


def models_of_tests(python, tests, suffix, scratch):
    """Tests write a model before they compile it, so with no compiler they stop just in time."""
    (scratch / "lib").symlink_to(BIN.parent / "lib")
    command = [python, "-m", "pytest", "-qq", "--tb=no", f"--basetemp={scratch}/tests", *tests]
    environment = os.environ | {"INGOT_BUILD": str(scratch)}
    subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, check=False)
    models = sorted((scratch / "tests").glob(f"*[0-9]/*{suffix}"))
    assert models, f"no test wrote a model: {command}"
    return models


def paddle_files(scratch):
    for name in "pir", "legacy":
        unpack_paddle_models(name, scratch / name)
    return scratch


def onnx_slices(model):
    graph = model.graph
    if len(graph.output) < 4 or any(a.HasField("g") for n in graph.node for a in n.attribute):
        return
    nodes = [(node, node.input, node.output) for node in graph.node]
    for output in graph.output:
        kept, names = needed(nodes, [output.name])
        inputs, weights = (
            [x for x in xs if x.name in names] for xs in (graph.input, graph.initializer)
        )
        part = onnx.helper.make_graph(kept, "", inputs, [output], weights)
        yield onnx.helper.make_model(part, opset_imports=model.opset_import)


def onnx_seeds(scratch):
    models = []
    for path in sorted(
        (Path(onnx.__file__).parent / "backend/test/data/node").glob("*/model.onnx")
    ):
        # Sizes, axes and scales reach an importer's arithmetic only as constants.
        models.append(model := onnx.load(path))
        for index, port in list(enumerate(model.graph.input))[1:]:
            data = (path.parent / f"test_data_set_0/input_{index}.pb").read_bytes()
            if port.type.HasField("tensor_type") and len(data) < 128:
                model.graph.initializer.append(onnx.load_tensor_from_string(data))
    for path in sorted(FRONTENDS.glob("*.onnxtxt")):
        for text in re.split(r"(?m)^#--- .*\n", path.read_text())[1:]:
            models.append(onnx.load_from_string(serialize(text)))
    tests = sorted(set(FRONTENDS.glob("test_*.py")) - {FRONTENDS / "test_files.py"})
    for path in models_of_tests(ROOT / ".venv/bin/python", tests, ".onnx", scratch):
        models.append(model := onnx.load(path))
        models += onnx_slices(model)
    yield from ({"model.onnx": model.SerializeToString()} for model in models)

    model = small_models.cnn()[0]
    onnx.save(model, scratch / "model.onnx", save_as_external_data=True, location="data")
    yield {name: (scratch / name).read_bytes() for name in ("model.onnx", "data")}


def pt2_slices(program):
    def names_in(part):
        return re.findall(r'"(?:name|as_name)": "(\w+)"', json.dumps(part))

    graph = program["graph_module"]["graph"]
    nodes = [
        (
            node | {"metadata": {}},
            names_in([x["arg"] for x in node["inputs"]]),
            names_in(node["outputs"]),
        )
        for node in graph["nodes"]
    ]
    for output in graph["outputs"]:
        kept, names = needed(nodes, names_in(output))
        inputs = [each for each in graph["inputs"] if names.intersection(names_in(each))]
        tables = {
            key: {name: value for name, value in table.items() if name in names}
            for key, table in graph.items()
            if key.endswith("_values")
        }
        part = {"inputs": inputs, "outputs": [output], "nodes": kept} | tables
        yield pt2(part, program["range_constraints"] if "expr_str" in str(tables) else None)


def pt2_seeds(scratch):
    tests = [FRONTENDS / "torch", "-k", "not checkpoint and not core_aten"]
    for path in models_of_tests(TORCH_PYTHON, tests, "model.pt2", scratch):
        parts = unzipped(path, "models/model.json")
        yield (parts := {name: data for name, data in parts.items() if "sample_inputs" not in name})
        yield from pt2_slices(json.loads(next(iter(parts.values()))))
        yield {"model.pt2": path.read_bytes()}


def pir_slices(text):
    program = json.loads(text)
    block = program["program"]["regions"][0]["blocks"][0]
    ops = block["ops"]

    def ids(part):
        return re.findall(r'"%": (-?\d+)', json.dumps(part))

    nodes = [(op | {"OA": []}, ids(op), ids(op["O"])) for op in ops if op["#"] != "p"]
    for fetch in (op for op in ops if op["#"] == "1.fetch"):
        block["ops"] = [op for op in ops if op["#"] == "p"] + needed(nodes, ids(fetch["O"]))[0]
        yield compact(program)


def legacy_slices(program):
    block, *others = values(program, 1)
    # Mutations of the notes that every operator has would find nothing.
    ops = [
        b"".join(whole for n, value, whole in fields(op) if n != 4 or value[2:5] != b"op_")
        for op in values(block, 4)
    ]
    nodes = [(op, values(op, 1, 2), values(op, 2, 2)) for op in ops]
    for fetch in (op for op in ops if values(op, 3) == [b"fetch"] and not others):
        kept, names = needed(nodes, values(fetch, 1, 2))
        variables = [v for v in values(block, 3) if values(v, 1)[0] in names or any(values(v, 3))]
        part = without(block, 3, 4) + b"".join(field(3, variable) for variable in variables)
        yield field(1, part + b"".join(field(4, op) for op in [*kept, fetch]))


def paddle_seeds(scratch):
    for path in sorted(paddle_files(scratch).glob("*/*/model.*")):
        if slices := {".json": pir_slices, ".pdmodel": legacy_slices}.get(path.suffix):
            weights = {each.name: each.read_bytes() for each in path.parent.glob("*.pdiparams")}
            for program in path.read_bytes(), *slices(path.read_bytes()):
                yield {path.name: program} | weights


def mindir_slices(model):
    (graph,) = values(model, 7)
    nodes = [(node, values(node, 1), values(node, 2)) for node in values(graph, 1)]
    for result in [] if values(model, 8) else nodes[-1][1]:
        kept, names = needed(nodes, [result])
        names.update(kind.removeprefix(b"REF::") for node in kept for kind in values(node, 4))
        part = b"".join(field(1, without(node, 3, 7, 8)) for node in kept)
        part += b"".join(field(5, each) for each in values(graph, 5) if values(each, 1)[0] in names)
        part += b"".join(field(3, each) for each in values(graph, 3) if values(each, 7)[0] in names)
        # Only the primitives that are used stay.
        yield b"".join(
            field(7, part + field(6, field(1, result))) if number == 7 else whole
            for number, value, whole in fields(model)
            if number != 12 or values(value, 1)[0] in names
        )


def mindir_seeds(scratch):
    for path in sorted(INPUTS.glob("*.npz")):
        record = Record.load(path.stem)
        if path.stem == "external":
            yield {
                "model.mindir": record.model,
                "model_variables/data_0": record.calls[0][0]["file"],
            }
        elif path.stem != "encrypted":
            yield from (
                {"model.mindir": each} for each in (record.model, *mindir_slices(record.model))
            )


def checkpoint_seeds(scratch):
    folders = [ROOT, ROOT / "build/python", FRONTENDS / "torch"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    script = Path(__file__).with_name("save_checkpoints.py")
    subprocess.run([TORCH_PYTHON, script, scratch], env=environment, check=True)
    for path in sorted(scratch.iterdir()):
        if path.is_dir():
            yield {each.name: each.read_bytes() for each in sorted(path.iterdir(), reverse=True)}
            continue
        yield {path.name: (data := path.read_bytes())}
        if zipfile.is_zipfile(path):
            yield unzipped(path, "data.pkl")
        elif path.suffix == ".safetensors":
            end = 8 + struct.unpack_from("<Q", data)[0]
            yield {"header": data[8:end], path.name: data[end:]}
    for path in sorted(paddle_files(scratch).glob("*/checkpoints/*.pdparams")):
        yield {path.name: path.read_bytes()}
    yield {path.name: path.read_bytes() for path in sorted(scratch.glob("legacy/separate/batch*"))}


def numpy_seeds(scratch):
    def saved(save, *arguments, **named):
        save(file := io.BytesIO(), *arguments, **named)
        return file.getvalue()

    for dtype in "?", "i1", ">i2", "u4", "i8", "f2", ">f4", "f8", "V2", "c8", "f4,i2":
        for shape in (), (0, 2), (2, 3, 2):
            array = np.zeros(shape, dtype, order="F" if ">" in dtype else "C")
            yield {"x.npy": (data := saved(np.save, array))}
            yield {"x.npy": saved(np.lib.format.write_array, array, version=(3, 0))}
            yield {"x.npz:a.npy": data, "x.npz:b.npy": data}
            for save in np.savez, np.savez_compressed:
                yield {"x.npz": saved(save, a=array, b=array)}
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 1
    zip64 = saved(np.savez, a=np.arange(3))
    zipfile.ZIP64_LIMIT = limit
    yield {"x.npz": zip64}


def calibrated(network, scratch):
    model, sample = network()
    np.savez(scratch / "sample.npz", **sample(0))
    return [
        write_model(model, scratch),
        "--quantize",
        "int8",
        "--calibrate",
        scratch / "sample.npz",
    ]


def ranges_seeds(scratch):
    for network in small_models.cnn, small_models.transformer:
        options = ["--emit", "graph", "-o", scratch / "out", "--save-ranges", scratch / "ranges"]
        call("ingot", "compile", *calibrated(network, scratch), *options)
        yield {"ranges": (text := (scratch / "ranges").read_bytes())}
        yield {"ranges": re.sub(rb"(\[[^],]*,[^],]*),[^]]*", rb"\1", text)}


def artifact_seeds(scratch):
    model, *quantized = calibrated(small_models.cnn, scratch)
    fleet = ["--cpu", "x86-64,x86-64-v3"]
    for options in [], fleet, CUDA, ["--target", "npu", "--dim", "batch=2", *quantized]:
        call("ingot", "compile", model, "-o", scratch / "out", *options)
        module = (scratch / "out").read_bytes()
        yield {"header": module[: 32 + struct.unpack_from("<I", module, 12)[0]], "module": module}
    yield {"executable": bytes(64) + module + struct.pack("<QQ8s", 64, len(module), b"INGOTEXE")}
