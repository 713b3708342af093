"""What is wrong with a .mindir file, or cannot be done for it, is a clear error."""

import random
import subprocess

import pytest

from test.frontends.mindspore.mindspore_records import Record
from test.harness import BIN, call


def refusal(model, folder, *options):
    path = folder / "model.mindir"
    path.write_bytes(model)
    message = call("ingot", "compile", path, "-o", folder / "out", *options, status=1).stderr
    assert not (folder / "out").exists()
    return message


def edited(name, old, new):
    """Replacements of one length leave the encoding intact."""
    model = Record.load(name).model
    assert old in model
    assert len(old) == len(new)
    return model.replace(old, new)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("encrypted", "the model is encrypted; export it again without 'enc_key'"),
        ("training", "the model is a training program, with BiasAddGrad, ApplyMomentum"),
        ("training_mode", "BatchNorm: the model was exported in training mode"),
        ("recursion", "calls itself and then goes on, which is not supported"),
        ("written_view", "read after an in-place write to another that may share its memory"),
    ],
)
def test_refused_models(name, message, tmp_path):
    assert message in refusal(Record.load(name).model, tmp_path)


def test_unsupported_operators_are_listed_at_once(tmp_path):
    message = refusal(Record.load("unsupported").model, tmp_path)
    assert message.count("error") == 1
    for part in (
        "3 operators are not",
        "Lgamma (2 nodes, first 'Default/Lg",
        "Digamma (",
        "Erfinv (",
    ):
        assert part in message


#: A tensor's extents and its data type, each a key and a value.
POOLED = b"\x08\x02\x08\x02\x08\x0e\x08\x0e\x10\x01"
BIAS = b"\x08\x0a\x10\x01:"

EDITS = {
    "missing attribute": (
        ("classic_lenet", b"transpose_", b"transform_"),
        "MatMul: 'transpose_a' is neither an input nor an attribute",
    ),
    "unknown attribute": (
        ("lenet", b"input_names", b"input_scale"),
        "Conv2D: the attribute 'input_scale' is not supported",
    ),
    "unknown value": (("lenet", b"VALID", b"ROUND"), "MaxPool: pad_mode 'ROUND' is not supported"),
    "recorded type": (
        ("lenet", POOLED, POOLED.replace(b"\x0e", b"\x0f")),
        "MaxPool: the result is f32[2, 2, 14, 14], but the file records f32[2, 2, 15, 15]",
    ),
    "parameter size": (
        ("lenet", BIAS, b"\x08\x0b" + BIAS[2:]),
        "tensor 'fc3.bias' has 40 bytes of data, but f32[11] needs 44",
    ),
    "data type": (
        ("lenet", BIAS, BIAS.replace(b"\x01", b"\x12")),
        "tensor 'fc3.bias' has the element type qint4x2, which is not supported",
    ),
    "old release": (("classic_lenet", b"2.0.0", b"1.5.0"), "the file is from MindSpore 1.5.0"),
}


@pytest.mark.parametrize("case", EDITS)
def test_edited_models(case, tmp_path):
    edit, message = EDITS[case]
    assert message in refusal(edited(*edit), tmp_path)


def test_an_error_names_the_cell_and_the_scope(tmp_path):
    message = refusal(edited("resnet", b"input_names", b"input_scale"), tmp_path)
    assert "module stem.0, node Default/stem-SequentialCell/0-Conv2d/Conv2D-op0" in message


def test_truncated_models(tmp_path):
    model = Record.load("lenet").model
    for size in (3, 5, 16, 24, 1000, len(model) - 200, len(model) - 2, len(model) - 1):
        assert "truncated" in refusal(model[:size], tmp_path), size


@pytest.fixture
def split(tmp_path):
    """A record whose weights lie in a data file, and that file."""
    record, data = Record.load("external"), tmp_path / "model_variables/data_0"
    data.parent.mkdir()
    data.write_bytes(record.calls[0][0].pop("file").tobytes())
    return record, data


def test_external_weights_are_read_whatever_the_model_is_called(split, tmp_path):
    record, _ = split
    record.check(tmp_path, path=record.write(tmp_path).rename(tmp_path / "model.onnx"))


def test_faults_of_a_data_file(split, tmp_path):
    record, data = split
    whole = data.read_bytes()
    data.write_bytes(whole[:500])
    assert "is truncated, or belongs to another model" in refusal(record.model, tmp_path)
    data.write_bytes(whole[64:] + whole[:64])
    assert "does not start as MindSpore's do" in refusal(record.model, tmp_path)
    data.unlink()
    assert "must be kept beside it" in refusal(record.model, tmp_path)


def test_data_files_are_confined_to_the_folder(split, tmp_path):
    record, data = split
    inner = tmp_path / "inner"
    (inner / "model_variables").mkdir(parents=True)
    (inner / "model_variables/data_0").symlink_to(data)
    assert "outside the model's folder" in refusal(record.model, inner)
    escaping = record.model.replace(b"model_variables/", b"../el_variables/")
    assert "must lie in the model's folder" in refusal(escaping, inner)


def mutate(model, generator):
    """Changes a few small numbers or digits, which as a rule leaves a file that can be decoded."""
    model = bytearray(model)
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(model))
        places = (i for i in range(max(start, 1), len(model)) if model[i - 1] in b"\x08\x10\x18P:")
        place = next(places, start)
        is_digit = model[place] in b"0123456789"
        model[place] = generator.choice(b"0123456789" if is_digit else (0, 1, 2, 3, 7, 9, 127))
    return model


@pytest.mark.parametrize("name", ["windows", "shapes", "indexing", "layers", "jumps", "bert"])
def test_mutated_models_never_crash(name, tmp_path):
    model, generator, path = Record.load(name).model, random.Random(name), tmp_path / "m.mindir"
    for _ in range(12):
        path.write_bytes(mutate(model, generator))
        command = [BIN / "ingot", "compile", path, "--emit", "imported", "-o", tmp_path / "out"]
        done = subprocess.run(command, capture_output=True, timeout=60, check=False)
        assert done.returncode == 0 or (done.returncode == 1 and b"error" in done.stderr)
