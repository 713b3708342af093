"""Archives that are older, of another kind, damaged or hostile each get a message."""

import json
import random
import subprocess
import zipfile

import pytest
import torch
from programs import AUTO, export, ramp, refusal

from test.harness import BIN, call

PROGRAM = "models/model.json"
WEIGHTS = "data/weights/model_weights_config.json"


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(6, 4)

    def forward(self, x):
        y = self.linear(x).relu()
        y[:, 1::2] += x.sum().item()
        y = torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,))
        return {"y": y.view(-1, 2).split(1, 1), "n": x.shape[0] // 2}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return export(tmp_path_factory.mktemp("archive"), Model(), ramp(3, 6), dynamic=({0: AUTO},))


@pytest.fixture
def entries(original):
    with zipfile.ZipFile(original) as archive:
        return {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}


def pack(folder, entries, compression=zipfile.ZIP_STORED):
    path = folder / "packed.pt2"
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in entries.items():
            archive.writestr(f"top/{name}", data)
    return path


def edited(entries, name, path, value):
    document = parent = json.loads(entries[name])
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return entries | {name: json.dumps(document)}


def hashes(path):
    summary = json.loads(call("ingot", "inspect", path, "--json").stdout)
    return summary["graph_hash"], summary["weights_hash"]


def test_zip64_and_unaligned_weights(tmp_path, original, entries, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    path = pack(tmp_path, entries)
    assert b"PK\x06\x06" in path.read_bytes()
    assert hashes(path) == hashes(original)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["serialized_exported_program.json"], "saved by torch 2.7 or earlier"),
        (["archive_format", PROGRAM, "data/weights/model.pt"], "saved by torch 2.8"),
        (["archive_format", "data/aotinductor/model/a.so"], "compiled already, by AOTInductor"),
        (["archive_format", PROGRAM, "models/other.json"], "2 programs (model, other)"),
        (["data.pkl", "constants.pkl"], "a TorchScript module"),
        (["data.pkl"], "a checkpoint from torch.save"),
        (["x.npy"], "holds no exported PyTorch program"),
    ],
)
def test_other_kinds_of_archive(tmp_path, names, message):
    assert message in refusal(pack(tmp_path, dict.fromkeys(names, "")))


def test_a_model_on_the_meta_device(tmp_path):
    model, x = torch.nn.Linear(6, 4, device="meta"), torch.ones(6, device="meta")
    assert "'weight' has no values" in refusal(export(tmp_path, model, x))


def test_damaged_bytes(tmp_path, original, entries):
    data, path = original.read_bytes(), tmp_path / "damaged.pt2"
    for length in (4, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:length])
        assert "truncated or damaged" in refusal(path)
    weight = entries["data/weights/weight_0"]
    path.write_bytes(data.replace(weight, weight[::-1]))
    assert "does not match its checksum" in refusal(path)
    assert "is compressed" in refusal(pack(tmp_path, entries, zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("byteorder", "big", "big-endian"),
        (PROGRAM, "{", "not valid JSON"),
        (PROGRAM, "[" * 1_000_000, "nests too deeply"),
        ("data/weights/weight_0", "abcd", "needs 96 bytes of the entry"),
    ],
    ids=range(4),
)
def test_damaged_entries(tmp_path, entries, name, data, message):
    assert message in refusal(pack(tmp_path, entries | {name: data}))


WEIGHT = ("config", "linear.weight")
GRAPH = ("graph_module", "graph")
RELU = (*GRAPH, "tensor_values", "relu")
EDITS = [
    (WEIGHTS, (*WEIGHT, "use_pickle"), True, "'linear.weight' is pickled"),
    (WEIGHTS, (*WEIGHT, "path_name"), "../x", "has no entry 'data/weights/../x'"),
    (WEIGHTS, (*WEIGHT, "tensor_meta", "strides", 0), {"as_int": -6}, "no tensor can have"),
    (WEIGHTS, (*WEIGHT, "tensor_meta", "storage_offset"), {"as_int": 1}, "needs 100 bytes"),
    (PROGRAM, ("schema_version", "major"), 9, "schema version 9"),
    (PROGRAM, (*GRAPH, "nodes"), 3, "'nodes' is not a list"),
    (PROGRAM, (*RELU, "dtype"), 8, "relu: the result is f32[x_0, 4], but torch recorded float64"),
    (PROGRAM, (*RELU, "sizes", 1), {"as_int": 5}, "a size of 5 on axis 1"),
    (PROGRAM, ("guards_code",), ["L['x'].is_cuda"], "not understood: L['x'].is_cuda"),
    (PROGRAM, ("guards_code",), ["L['y'].size()[0] > 1"], "not understood"),
    (PROGRAM, ("guards_code",), ["1 < L['x'].size()[0] < 5"], "not understood"),
    (PROGRAM, ("guards_code",), ["(" * 100_000], "not understood"),
]


@pytest.mark.parametrize(("name", "path", "value", "message"), EDITS, ids=range(len(EDITS)))
def test_damaged_fields(tmp_path, entries, name, path, value, message):
    assert message in refusal(pack(tmp_path, edited(entries, name, path, value)))


def leaves_of(node, path=()):
    if not isinstance(node, dict | list):
        yield path, node
        return
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if key not in ("metadata", "device", "requires_grad", "kind"):
            yield from leaves_of(child, (*path, key))


def test_no_changed_field_ends_in_a_signal(tmp_path, entries):
    leaves = list(leaves_of(json.loads(entries[PROGRAM])))
    texts = [value for _, value in leaves if isinstance(value, str)]
    generator = random.Random(0)
    for path, old in generator.sample(leaves, 150):
        numbers = [0, 1, -1, 5, 12, 2**40, 2**63 - 1, -(2**63), None]
        value = generator.choice(texts if isinstance(old, str) else numbers)
        archive = pack(tmp_path, edited(entries, PROGRAM, path, value))
        command = [BIN / "ingot", "compile", archive, "--emit", "imported", "-o", tmp_path / "out"]
        done = subprocess.run(command, capture_output=True, check=False, timeout=60)
        assert done.returncode == 0 or (done.returncode == 1 and done.stderr), (path, value)
