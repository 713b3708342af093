"""Each format, layout and element type of a checkpoint gives the weights that were saved."""

import argparse
import json
import os
import pickle
import random
import subprocess

import numpy as np
import pytest
import torch
from checkpoints import (
    Net,
    Subject,
    arrays,
    mindspore_file,
    paddle_record,
    paddle_slices,
    prefixed,
)
from programs import export, refusal
from safetensors.torch import save_file

from test.harness import BIN, ROOT, call

LEGACY = {"_use_new_zipfile_serialization": False}
both_containers = pytest.mark.parametrize("how", [{}, LEGACY], ids=["zip", "legacy"])


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return Subject(tmp_path_factory.mktemp("net"), Net())


def written(folder, data):
    (folder / "written").write_bytes(data)
    return folder / "written"


@both_containers
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_torch(net, how, protocol):
    net.check(net.save(net.state, pickle_protocol=protocol, **how))


@both_containers
def test_a_whole_module_is_read_as_data(net, how):
    net.check(net.save({"model": torch.nn.DataParallel(net.trained)}, **how))


@both_containers
def test_parameters_with_attributes_from_a_gpu(net, how, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:7")
    state = net.state
    state["gain"] = torch.nn.Parameter(state["gain"])
    state["head.weight"] = torch.nn.Parameter(state["head.weight"])
    state["gain"].note = state["head.bias"].note = "kept"
    path = net.save(state, **how)
    assert b"cuda:7" in path.read_bytes()
    net.check(path)


@both_containers
def test_strides_offsets_and_shared_storage(net, how):
    state, memory = net.state, torch.rand(100)
    state["body.0.weight"] = memory[3:51].view(6, 8).t()
    state["head.weight"] = memory[10:34].view(3, 8)
    state["body.0.bias"] = memory[1:25:3]
    state["head.bias"] = memory[99].expand(3)
    net.check(net.save(state, **how), state=state)


@pytest.mark.parametrize(
    "dtype", [torch.half, torch.bfloat16, torch.double, torch.float8_e4m3fn, torch.float8_e5m2]
)
def test_other_floats(net, dtype, tmp_path):
    state = {k: v.to(dtype) if v.is_floating_point() else v for k, v in net.state.items()}
    save_file(state, tmp_path / "safe")
    for path in tmp_path / "safe", net.save(state):
        net.check(path, state=state)


class Table(torch.nn.Module):
    def __init__(self, values):
        super().__init__()
        self.register_buffer("values", values)
        self.gain = torch.nn.Parameter(torch.ones(()))

    def forward(self, x):
        return x * self.gain, self.values.flip(0)


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_narrowing_rounds_as_torch_does_and_reports_overflow(tmp_path, dtype):
    # Every finite value of the type, each tie between two, and the floats next to those.
    exact = torch.arange(1 << 15, dtype=torch.int16).view(dtype).double()
    exact = exact[exact.isfinite()]
    ties = ((exact[1:] + exact[:-1]) / 2).float()
    near = [ties.nextafter(torch.tensor(end)) for end in (0.0, torch.inf)]
    values = torch.cat([exact.float(), ties, -ties, *near, torch.tensor([-torch.inf])])
    table = Subject(tmp_path, Table(values.to(dtype)))
    state = table.state | {"values": values}
    table.check(table.save(state), state=state)
    values[5] = exact[-1] + (exact[-1] - exact[-2]) / 2
    assert "overflows the model's" in table.refusal(table.save(state))


def test_doubles_overflow_too(net):
    state = net.state | {"gain": torch.tensor(1e39, dtype=torch.double)}
    message = net.refusal(net.save(state), "--partial-weights")
    assert "'gain' holds 1.000e+39, which overflows the model's f32" in message


def test_integers_convert_if_they_fit(tmp_path):
    table = Subject(tmp_path, Table(torch.zeros(2, dtype=torch.int8)))
    state = table.state | {"values": torch.tensor([-128, 127])}
    table.check(table.save(state), state=state)
    for wrong in -129, 128:
        message = table.refusal(table.save(state | {"values": torch.tensor([0, wrong])}))
        assert f"holds {wrong}, which does not fit the model's si8" in message
    message = table.refusal(table.save(state | {"values": torch.ones(2)}))
    assert "is f32, but the model has si8" in message


def test_tensors_that_cannot_be_read_are_all_named(net):
    state = net.state
    state["head.weight"] = state["head.weight"].to_sparse()
    state["head.bias"] = state["head.bias"].to("meta")
    state["gain"] = state["gain"].to(torch.complex64)
    state["body.0.bias"] = torch._neg_view(state["body.0.bias"])
    message = net.refusal(net.save(state))
    for reason in "4 unusable", "is sparse", "meta device", "ComplexFloatStorage", "negated view":
        assert reason in message


def shard(state, folder, save=save_file, name="model.safetensors"):
    places = {key: f"part-{index % 2}-{name}" for index, key in enumerate(state)}
    for place in set(places.values()):
        save({key: state[key] for key in state if places[key] == place}, folder / place)
    (index := folder / f"{name}.index.json").write_text(json.dumps({"weight_map": places}))
    return index


@pytest.mark.parametrize(("save", "name"), [(save_file, "m.safetensors"), (torch.save, "m.bin")])
def test_shards(net, tmp_path, save, name):
    net.check(shard(net.state, tmp_path, save, name))
    net.check(tmp_path)
    for part in tmp_path.glob("part-*"):
        part.unlink()
    assert net.refusal(tmp_path).count("No such file") == 2


def test_a_cache_of_links(net, tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshot").mkdir()
    shard(net.state, blobs)
    for number, file in enumerate(sorted(blobs.iterdir())):
        (snapshot / file.name).symlink_to(f"../blobs/{number}")
        file.rename(blobs / str(number))
    net.check(snapshot)


def test_an_index_is_held_to_its_folder_and_its_word(net, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    save_file(net.state, tmp_path / "outside")
    index = shard(net.state, folder)
    places = json.loads(index.read_text())["weight_map"]
    for change, message in [
        ({"gain": "../outside"}, "must lie in the model's folder"),
        ({"gain": str(tmp_path / "outside")}, "must lie in the model's folder"),
        ({"gain": index.name}, "no checkpoint"),
        ({"other": places["gain"]}, "which lacks it"),
    ]:
        index.write_text(json.dumps({"weight_map": places | change}))
        assert message in net.refusal(index)


def test_a_trainers_folder(net, tmp_path):
    assert "holds no file that is named as a checkpoint" in net.refusal(tmp_path)
    save_file(net.state, tmp_path / "model.safetensors")
    for name in "pytorch_model.bin", "optimizer.pt", "training_args.bin", "rng_state_0.pth":
        torch.save(net.own.state_dict(), tmp_path / name)
    net.check(tmp_path)
    torch.save(net.own.state_dict(), tmp_path / "ema.pt")
    assert "2 checkpoints (ema.pt, model.safetensors)" in net.refusal(tmp_path)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_paddle(net, tmp_path, protocol):
    state = arrays(net.state)
    state["head.weight"] = np.asfortranarray(state["head.weight"])
    state["gain"] = state["gain"].reshape(1)
    net.check(written(tmp_path, pickle.dumps(paddle_slices(state, "body.0.weight", 3), protocol)))


def test_paddles_bf16_and_structured_names(net, tmp_path):
    state = {name: value.bfloat16() for name, value in net.state.items()}
    names = {f"layer{index}.w": name for index, name in enumerate(state)}
    saved = {key: state[name].view(torch.uint16).numpy() for key, name in names.items()}
    path = written(tmp_path, pickle.dumps(saved | {"StructuredToParameterName@@": names}))
    net.check(path, state=state)


def test_paddles_folder(net, tmp_path):
    state = arrays(net.state)
    training = {"gain_moment1_0": state["gain"], "learning_rate_0": state["gain"]}
    for name, array in (state | training).items():
        (tmp_path / name).write_bytes(paddle_record(array))
    (tmp_path / "__model__").write_bytes(b"\n\x02\x08\x00")
    net.check(tmp_path)
    record = paddle_record(state["gain"])
    for data, message in (record[:-1], "'gain' is truncated"), (record * 2, "more than one tensor"):
        (tmp_path / "gain").write_bytes(data)
        assert message in net.refusal(tmp_path)


@pytest.mark.parametrize("how", [{}, {"piece": 20}, {"crc": True}], ids=str)
def test_mindspore(net, tmp_path, how):
    moments = prefixed("moment1.", arrays(net.own.state_dict()))
    state = arrays(net.state) | moments | {"global_step": np.int32([7])}
    net.check(written(tmp_path, mindspore_file(state, **how)))


def test_mindspores_lengths_can_look_like_json(net, tmp_path):
    data = mindspore_file({"n" * 34: np.ones(18, np.float32)})
    assert data.startswith(b'\n{\n"')
    assert "1 unexpected" in net.refusal(written(tmp_path, data))


def test_checksums(net, tmp_path):
    weight = net.state["head.weight"].numpy().tobytes()
    for data in mindspore_file(arrays(net.state), crc=True), net.save(net.state).read_bytes():
        path = written(tmp_path, data.replace(weight, weight[::-1]))
        assert "does not match its checksum" in net.refusal(path)


class Command:
    def __init__(self, function, text):
        self.call = function, (text,)

    def __reduce__(self):
        return self.call


def test_nothing_in_a_pickle_runs(net, tmp_path):
    trace = tmp_path / "trace"
    commands = [
        Command(os.system, f"touch {trace}"),
        Command(eval, f"open('{trace}', 'w').close()"),
    ]
    for how in {}, LEGACY:
        net.check(net.save({"model": net.state, "hooks": commands}, **how))
    bare = pickle.dumps(arrays(net.state) | {"hooks": commands})
    net.check(written(tmp_path, bare))
    assert not trace.exists()
    pickle.loads(bare)
    assert trace.exists()


def test_a_lightning_checkpoint_with_objects_beside_the_weights(net):
    model = Net()
    optimizer = torch.optim.AdamW(model.parameters())
    model(net.x).sum().backward()
    optimizer.step()
    saved = {
        "state_dict": prefixed("net.", net.state),
        "optimizer_states": [optimizer.state_dict()],
        "objects": {optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1), frozenset([1j])},
        "hyper_parameters": argparse.Namespace(rate=np.float64(0.1), seed=2**80, root=ROOT),
        "callbacks": {Net: {"best_model_score": torch.tensor(0.5)}},
        "random": [torch.get_rng_state(), np.random.get_state(), np.array([None])],
    }
    saved["itself"] = saved
    net.check(net.save(saved))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b'{"architectures": []}', "has no 'weight_map'"),
        (b'{"weight_map": ' + b"[" * 100_000, "nests too deeply"),
        (bytes(100), "without their names"),
        (b"<html>", "a web page"),
        (b"weights", "no checkpoint that Ingot reads"),
        (b"\x80\x02N" + b"\x85" * 1_000_000 + b".", "holds no tensor"),
        (b"\x80\x02N" + b"2\x86" * 200 + b".", "holds no tensor"),
        (b"\x80\x02" + b"]" * 5_000_000, "millions of objects"),
        (b"\x80\x04\x8e" + b"\xff" * 8, "ends too early"),
        (b"\x80\x02j\xff\xff\xff\xff.", "has not stored"),
    ],
    ids=range(12),
)
def test_files_that_are_no_checkpoint(net, tmp_path, data, message):
    assert message in net.refusal(written(tmp_path, data))


def test_no_damage_ends_in_a_signal(net, tmp_path):
    state, generator = net.state, random.Random(0)
    save_file(state, tmp_path / "safe")
    files = [(tmp_path / "safe").read_bytes(), net.save(state, **LEGACY).read_bytes()]
    files += [net.save(state).read_bytes(), mindspore_file(arrays(state), piece=64)]
    files += [pickle.dumps(paddle_slices(arrays(state), "head.weight", 2), p) for p in (2, 4)]
    for data in files:
        for length in generator.sample(range(len(data) // 2), 4):
            assert "error" in net.refusal(written(tmp_path, data[:length]))
        for _ in range(20):
            damaged = bytearray(data)
            damaged[generator.randrange(len(data))] ^= 1 << generator.randrange(8)
            command = [BIN / "ingot", "compile", net.path, "--emit", "imported", "-o", "-"]
            command += ["--weights", written(tmp_path, damaged)]
            done = subprocess.run(command, capture_output=True, check=False, timeout=60)
            assert done.returncode == 0 or (done.returncode == 1 and b"error" in done.stderr)


def test_a_model_and_a_checkpoint_are_not_mistaken_for_each_other(net, tmp_path):
    assert "an exported program, not a checkpoint" in net.refusal(export(tmp_path, net.own, net.x))
    for how in {}, LEGACY:
        assert "--weights" in refusal(net.save(net.state, **how))
    path = net.save(net.state)
    done = call("ingot", "compile", net.path, "--weights", path, "-o", path, status=1)
    assert "would replace the checkpoint" in done.stderr
    net.check(path)
