"""A Paddle model is found under each of its paths, and a bad one is refused with the reason."""

import json
import random
import shutil
import subprocess

import pytest

from test.harness import BIN, call


def program_in(folder):
    return next(path for path in folder.iterdir() if path.suffix in (".json", ".pdmodel"))


def refusal(path):
    return call("ingot", "inspect", path, status=1).stderr


def hashes(path):
    described = json.loads(call("ingot", "inspect", path, "--json").stdout)
    return described["graph_hash"], described["weights_hash"]


def noise(count):
    return random.Random(0).randbytes(count)


def edit(saved, name, tmp_path, change):
    """The refusal of a PIR program whose list of operators has been changed."""
    document = json.loads((saved / "pir" / name / "model.json").read_text())
    change(document["program"]["regions"][0]["blocks"][0]["ops"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    if (parameters := saved / "pir" / name / "model.pdiparams").exists():
        (tmp_path / "model.pdiparams").write_bytes(parameters.read_bytes())
    return refusal(tmp_path / "model.json")


def first(ops, kind):
    return next(op for op in ops if op["#"] == f"1.{kind}")


def set_attribute(op, name, kind, value):
    op["A"] = [a for a in op["A"] if a["N"] != name] + [{"N": name, "AT": {"#": kind, "D": value}}]


def test_folder_file_and_prefix_are_one_model(classifier):
    expected = hashes(classifier)
    assert hashes(program_in(classifier)) == hashes(classifier / "model") == expected
    program_in(classifier).rename(classifier / "__model__")
    (classifier / "model.pdiparams").rename(classifier / "__params__")
    assert hashes(classifier) == expected


def test_a_file_for_each_parameter(saved, tmp_path):
    folder = shutil.copytree(saved / "legacy/separate", tmp_path / "model")
    shutil.copy(saved / "legacy/classifier/model.pdmodel", folder / "__model__")
    assert hashes(folder) == hashes(saved / "legacy/classifier")


def test_folder_must_hold_one_program(classifier):
    program = program_in(classifier)
    program.with_stem("other").write_bytes(program.read_bytes())
    assert f"name one of model{program.suffix}, other{program.suffix}" in refusal(classifier)
    assert "holds no Paddle program" in refusal(classifier.parent)
    assert "holds only parameters" in refusal(classifier / "model.pdiparams")


def test_encrypted_files(classifier):
    (classifier / "model.pdiparams").write_bytes(noise(4096))
    assert "if the file is encrypted, decrypt it first" in refusal(classifier)
    program_in(classifier).write_bytes(noise(4096))
    assert "it is encrypted or damaged" in refusal(program_in(classifier))
    assert "it is encrypted or damaged" in refusal(classifier)


@pytest.mark.parametrize("find", [program_in, lambda folder: folder / "model.pdiparams"])
def test_truncated_files(classifier, find):
    content = find(classifier).read_bytes()
    find(classifier).write_bytes(content[: len(content) // 2])
    assert "truncated" in refusal(classifier)


def test_mismatched_parameters(models, classifier):
    path = classifier / "model.pdiparams"
    path.write_bytes(path.read_bytes() * 2)
    assert "bytes follow the records of all 28 parameters" in refusal(classifier)
    path.write_bytes((models / "ernie/model.pdiparams").read_bytes())
    assert "'batch_norm2d_0.b_0' is f32[4], but its record is f32[20, 8]" in refusal(classifier)
    path.unlink()
    assert "parameters are missing" in refusal(classifier)


def test_training_program(models):
    assert "this is a training program" in refusal(models / "training")


def test_unsupported_operators_are_listed_at_once(models):
    message = refusal(models / "unsupported")
    assert "2 operators are not supported: lgamma (2 nodes, first 'lgamma_0" in message
    assert "digamma (1 node, 'digamma_0" in message


def test_window_without_cells(models):
    assert "must start within the input, but starts at 7 of 7" in refusal(models / "empty_window")


@pytest.mark.parametrize(
    ("kind", "attribute", "message"),
    [
        ("conv2d", ("padding_algorithm", "0.a_str", "FULL"), "'FULL' is not supported"),
        ("conv2d", ("twist", "0.a_bool", False), "the attribute 'twist' is not supported"),
        ("conv2d", ("fuse_relu", "0.a_bool", True), "the attribute 'fuse_relu' is not supported"),
        ("conv2d", ("strides", "1.a_intarray", [1, 1]), "but the file records f32[-1, 4, 8, 8]"),
        ("batch_norm_", ("use_global_stats", "0.a_str", "yes"), "must hold real numbers"),
    ],
)
def test_errors_name_the_layer(saved, tmp_path, kind, attribute, message):
    text = edit(
        saved, "classifier", tmp_path, lambda ops: set_attribute(first(ops, kind), *attribute)
    )
    assert message in text
    assert text.count("error:") == 1
    assert "in module Sequential." in text


def test_layers_in_training_mode(saved, tmp_path):
    def train(ops):
        set_attribute(first(ops, "dropout"), "is_test", "0.a_bool", False)

    assert "saved in training mode; call eval()" in edit(saved, "ernie", tmp_path, train)


def test_a_parameter_cannot_be_state(saved, tmp_path):
    def accumulate(ops):
        add = [op for op in ops if op["#"] == "1.add"][-1]
        add["#"], add["I"] = "1.add_", add["I"][::-1]

    assert "changes its parameter 'linear_0.b_0'" in edit(saved, "classifier", tmp_path, accumulate)


def test_newer_version(saved, tmp_path):
    text = (saved / "pir/loops/model.json").read_text()
    (tmp_path / "model.json").write_text(text.replace('"version":4', '"version":5'))
    assert "PIR version 5" in refusal(tmp_path)


def mutate(path, content, generator):
    """Small numbers in the place of others get past the readers more often than noise does."""
    if path.suffix == ".json":
        pieces = (
            content.replace(b",", b",\0").replace(b":", b":\0").replace(b"[", b"[\0").split(b"\0")
        )
        numbers = [i for i, piece in enumerate(pieces) if piece[:1].isdigit()]
        for place in generator.sample(numbers, 6):
            number = generator.choice([-1, -2, 0, 1, 2, 3, 7, 2**31, 2**62, -(2**63)])
            pieces[place] = b"%d" % number + pieces[place].lstrip(b"0123456789.e+-")
        return b"".join(pieces)
    changed = bytearray(content)
    for _ in range(2):
        changed[generator.randrange(len(changed))] = generator.choice([0, 1, 2, 3, 48, 49, 127])
    return bytes(changed)


def test_mutated_programs_never_crash(models, tmp_path):
    generator = random.Random(0)
    for folder in sorted(models.glob("*/runs.npz")):
        if folder.parent.name == "checkpoints":
            continue
        source = program_in(folder.parent)
        path = tmp_path / folder.parent.name / source.name
        path.parent.mkdir()
        if (parameters := source.with_suffix(".pdiparams")).exists():
            shutil.copy(parameters, path.parent)
        for _ in range(4):
            path.write_bytes(mutate(path, source.read_bytes(), generator))
            done = subprocess.run([BIN / "ingot", "inspect", path], capture_output=True, timeout=60)
            assert done.returncode == 0 or (done.returncode == 1 and b"error:" in done.stderr), path
