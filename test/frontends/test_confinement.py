"""A model cannot make the compiler read outside its own folder, and a Hugging Face cache works."""

import json
import os
import shutil
from pathlib import Path

import onnx
import pytest
from onnx import helper
from onnx.external_data_helper import set_external_data

from test import saved_files
from test.harness import call
from test.saved_files import BIAS, INDEX, TEXT, WEIGHT

WEIGHTS = "legacy --partial-weights --weights"
#: By the folder of each format: a file that is read from it, and what compiles it from folder {}.
FORMATS = {
    "onnx": ("w.bin", "{}/m.onnx"),
    "mindir": ("model_variables/data_0", "{}/model.mindir"),
    "pir": ("model.pdiparams", "{}"),
    "separate": (BIAS, "{}"),
    "shards": ("part.safetensors", WEIGHTS + " {}/model.safetensors.index.json"),
    "variables": (BIAS, WEIGHTS + " {}"),
}
LEADS_OUT, MUST_LIE = "outside the model's folder", "must lie in the model's folder"
each_format = pytest.mark.parametrize("kind", FORMATS)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return saved_files.write_all(tmp_path_factory.mktemp("originals"))


@pytest.fixture(autouse=True)
def copies(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "copy"))


def compiling(kind, folder=None, status=0):
    """What it imports, or why it does not."""
    words = FORMATS[kind][1].format(folder or kind).split()
    done = call("ingot", "compile", *words, "--emit", "imported", "-o", "-", status=status)
    return done.stderr if status else done.stdout


def move_and_link(file, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    file.rename(target)
    file.symlink_to(os.path.relpath(target, file.parent))


def data_file(kind):
    return Path(kind, FORMATS[kind][0])


# Links


@each_format
def test_link_may_stay_inside_but_not_lead_out(kind):
    expected, inside = compiling(kind), Path(kind, "below/data")
    move_and_link(data_file(kind), inside)
    assert compiling(kind) == expected
    # This folder's name starts with that of the model's.
    move_and_link(inside, Path(f"{kind}2/data"))
    assert LEADS_OUT in compiling(kind, status=1)


@each_format
def test_the_folder_itself_may_be_a_link(kind):
    Path("link").symlink_to(kind)
    assert compiling(kind, "link") == compiling(kind)


def test_a_linked_model_may_read_beside_its_target():
    Path("links").mkdir()
    for name in "m.onnx", "w.bin":
        Path("links", name).symlink_to(f"../onnx/{name}")
    assert compiling("onnx", "links") == compiling("onnx")


def test_linked_folder_that_leads_out():
    move_and_link(Path("mindir/model_variables"), Path("elsewhere"))
    assert LEADS_OUT in compiling("mindir", status=1)


def test_chain_of_links_that_is_too_long_to_resolve():
    Path("onnx/w.bin").rename("secret")
    step, depth, way = "d" * 250, 17, Path("onnx")
    for _ in range(depth):
        (way / step).mkdir()
        (way / "a").symlink_to(step)
        way /= "a"
    (way / "out").symlink_to("../" * (depth + 1) + "secret")
    Path("onnx/w.bin").symlink_to(way.relative_to("onnx") / "out")
    assert Path("onnx/w.bin").read_bytes() == WEIGHT.tobytes()
    assert "File name too long" in compiling("onnx", status=1)


@each_format
def test_pipe_is_refused_without_waiting_for_a_writer(kind):
    data_file(kind).unlink()
    os.mkfifo(data_file(kind))
    assert "it is not a regular file" in compiling(kind, status=1)


def as_snapshot(kind, below=""):
    """Moves a format's folder into a cache, and gives its new place."""
    folder = Path("hub/models--a--b/snapshots/0123", below)
    shutil.copytree(kind, folder)
    for number, file in enumerate([path for path in folder.rglob("*") if path.is_file()]):
        move_and_link(file, Path(f"hub/models--a--b/blobs/{number:040}"))
    return folder


@each_format
@pytest.mark.parametrize("below", ["", "sub"])
def test_hugging_face_cache(kind, below):
    expected, folder = compiling(kind), as_snapshot(kind, below)
    assert compiling(kind, folder) == expected
    # Newer caches keep large files once for all repositories, in a store that they mark.
    blob = (folder / FORMATS[kind][0]).resolve()
    move_and_link(blob, shared := Path("hub/blobs/5e/5e01").absolute())
    assert LEADS_OUT in compiling(kind, folder, status=1)
    Path("hub/blobs/.huggingface-shared-blobs").write_text("1\n")
    assert compiling(kind, folder) == expected
    move_and_link(shared, Path("hub/token").absolute())
    assert LEADS_OUT in compiling(kind, folder, status=1)


def test_a_model_cannot_pose_as_a_cache():
    folder = shutil.copytree("onnx", Path("download/snapshots/0"))
    Path("download/blobs").symlink_to("../onnx")
    (folder / "w.bin").unlink()
    (folder / "w.bin").symlink_to("../../blobs/w.bin")
    assert LEADS_OUT in compiling("onnx", folder, status=1)


# Names


def rename_in_onnx(name):
    model = onnx.load("onnx/m.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = name
    Path("onnx/m.onnx").write_bytes(model.SerializeToString())


def rename_in_index(name):
    Path(INDEX).write_text(json.dumps({"weight_map": {BIAS: name}}))


@pytest.mark.parametrize(
    ("kind", "rename"), [("onnx", rename_in_onnx), ("shards", rename_in_index)]
)
def test_names_that_lead_out(kind, rename):
    expected, own = compiling(kind), FORMATS[kind][0]
    shutil.copy(data_file(kind), "secret")
    rename(f"./sub/../{own}")
    assert compiling(kind) == expected
    for name, cause in [
        ("../secret", MUST_LIE),
        ("sub/../../secret", MUST_LIE),
        ("../absent", MUST_LIE),
        (str(Path("secret").absolute()), MUST_LIE),
        (f"{own}\0.txt", "holds a zero byte"),
    ]:
        rename(name)
        assert cause in compiling(kind, status=1), name


@pytest.mark.parametrize(
    ("kind", "model"), [("mindir", "mindir/model.mindir"), ("separate", "separate/__model__")]
)
def test_names_of_the_same_length_that_lead_out(kind, model):
    own, whole = FORMATS[kind][0], Path(model).read_bytes()
    outside = "../" + "s" * (len(own) - 3)
    shutil.copy(data_file(kind), outside[3:])
    for name, cause in (outside, MUST_LIE), (own[:-1] + "\0", "holds a zero byte"):
        Path(model).write_bytes(whole.replace(own.encode(), name.encode()))
        assert cause in compiling(kind, status=1), name


@pytest.mark.parametrize("place", ["attribute", "subgraph", "function", "sparse"])
def test_every_tensor_of_onnx_is_confined(place):
    Path("secret").write_bytes(WEIGHT.tobytes())
    tensor = onnx.numpy_helper.from_array(WEIGHT, "w")
    set_external_data(tensor, "../secret")
    tensor.ClearField("raw_data")
    node = helper.make_node("Constant", [], ["y"], value=tensor)
    opsets, functions = [helper.make_opsetid("", 18), helper.make_opsetid("own", 1)], []
    if place == "subgraph":
        branch = helper.make_graph([], "b", [], [onnx.ValueInfoProto(name="w")], [tensor])
        node = helper.make_node("If", ["c"], ["y"], then_branch=branch, else_branch=branch)
    elif place == "function":
        functions = [helper.make_function("own", "F", [], ["y"], [node], opsets)]
        node = helper.make_node("F", [], ["y"], domain="own")
    elif place == "sparse":
        sparse = helper.make_sparse_tensor(tensor, tensor, [6])
        node = helper.make_node("Constant", [], ["y"], sparse_value=sparse)
    condition = helper.make_tensor_value_info("c", onnx.TensorProto.BOOL, [])
    graph = helper.make_graph([node], "g", [condition], [onnx.ValueInfoProto(name="y")])
    model = helper.make_model(graph, opset_imports=opsets, functions=functions)
    Path("onnx/m.onnx").write_bytes(model.SerializeToString())
    assert ("sparse" if place == "sparse" else MUST_LIE) in compiling("onnx", status=1)


def test_a_location_is_named_but_never_opened():
    Path("secret").write_text("the password\n")
    os.mkfifo("pipe")
    for name in "secret", "pipe":
        Path("m.mlir").write_text(
            TEXT.replace("neg %x : f32[n]", f'not %x : f32[n] loc("{name}":1:1)')
        )
        message = call("ingot", "inspect", "m.mlir", status=1).stderr
        assert message.startswith(f"{name}:1:1: error:") and "password" not in message
