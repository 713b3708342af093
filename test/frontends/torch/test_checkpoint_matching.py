"""A checkpoint's names meet the model's as people really save them, or one error says why not."""

import copy
import zipfile

import pytest
import torch
from checkpoints import Net, Subject, imported, prefixed, seeded
from programs import Compiled, export, ramp, refusal
from safetensors.torch import save_file, save_model
from torch.nn import DataParallel, Linear

from test.harness import call


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return Subject(tmp_path_factory.mktemp("net"), Net())


def without(state, *names):
    return {name: value for name, value in state.items() if name not in names}


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: "module." + name,
        lambda name: "_orig_mod.module." + name,
        lambda name: "module._orig_mod." + name,
        lambda name: name.replace("body.", "body.module._orig_mod."),
        lambda name: "module.net." + name.replace("0.", "0._orig_mod."),
    ],
)
@pytest.mark.parametrize("nest", [None, "state_dict", "module"])
def test_wrappers_in_the_checkpoint(net, rename, nest):
    state = {rename(name): value for name, value in net.state.items()}
    net.check(net.save({nest: state, "epoch": 3, "loss": torch.ones(())} if nest else state))


def test_wrappers_in_the_model(tmp_path):
    model = Net()
    model.head = DataParallel(model.head)
    wrapped = Subject(tmp_path, torch.nn.Sequential(DataParallel(model)))
    plain = {name[2:].replace("module.", ""): value for name, value in wrapped.state.items()}
    for state in plain, prefixed("_orig_mod.", plain), {"model": prefixed("0.", plain)}:
        wrapped.check(wrapped.save(state))


class Parent(torch.nn.Module):
    """Has `fc` and `module.fc`, which only the whole tree of names tells apart."""

    def __init__(self):
        super().__init__()
        self.fc, self.module = Linear(6, 6), torch.nn.ModuleDict({"fc": Linear(6, 6)})

    def forward(self, x):
        return self.module.fc(self.fc(x))


@pytest.mark.parametrize("wrap", [False, True])
def test_a_child_that_is_named_module(tmp_path, wrap):
    parent = Subject(tmp_path, DataParallel(Parent()) if wrap else Parent())
    state = (parent.trained.module if wrap else parent.trained).state_dict()
    for prefix in "", "module.", "module._orig_mod.module.":
        parent.check(parent.save({"model": prefixed(prefix, state)}))
    assert "2 missing" in parent.refusal(parent.save(without(state, "fc.weight", "fc.bias")))


def test_an_average_is_never_chosen_or_passed_over_in_silence(net):
    own, state = net.own.state_dict(), net.state
    flat = prefixed("model.", own) | prefixed("ema.module.", state)
    for saved, key in [
        ({"model": own, "ema": state}, "ema"),
        ({"model": state, "ema": own}, "model"),
        ({"module": state, "ema": own}, "module"),
        ({"state_dict": flat | {"ema.n_averaged": torch.tensor(3)}}, "state_dict.ema"),
        (state | {"ema": own}, "."),
        (state | prefixed("ema.", own), "."),
        ({"model": state, "ema": {"head.bias": own["head.bias"]}}, "model"),
        ([own, state], "1"),
    ]:
        message = net.refusal(path := net.save(saved), "--partial-weights")
        assert "2 sets of weights that fit" in message
        assert f"'{key}'" in message
        net.check(path, "--weights-key", key)

    net.check(net.save({"model": state, "best": net.state}))
    path = net.save({"model": list(own.values()), "ema": state})
    assert "under 'ema' were loaded; 'model' may hold weights too" in net.check(path, warns=True)
    path = net.save({"model": state, "ema": {"shadow_params": list(own.values())}})
    assert "'ema.shadow_params' may hold weights too" in net.check(path, warns=True)
    net.check(path, "--weights-key", "model")
    assert "the checkpoint has 'model', 'ema.shadow" in net.refusal(path, "--weights-key", "mode")


def test_the_models_own_names_beat_shorter_ones(tmp_path):
    wrapped = Subject(tmp_path, torch.nn.Sequential(Net()))
    path = wrapped.save(wrapped.state | wrapped.own[0].state_dict())
    for key in [], ["--weights-key", "."]:
        assert "unexpected: 'head.weight'" in wrapped.refusal(path, *key)
        wrapped.check(path, *key, "--partial-weights", warns=True)


def test_a_dict_for_each_part(net):
    saved = {name: part.state_dict() for name, part in net.trained.named_children()}
    saved["gain"] = net.trained.gain
    net.check(net.save(saved))
    saved["tail"] = Linear(2, 2).state_dict()
    assert "'tail' may hold weights too" in net.check(net.save(saved), warns=True)


def test_one_error_lists_everything(net):
    state = without(net.state, "gain")
    state["body.0.weights"] = state.pop("body.0.weight")
    state["head.weight"] = state["head.weight"].t()
    state["head.bias"] = torch.ones(4)
    state["tail.\x1b"] = torch.ones(1)
    path = net.save({"model": state})
    assert net.refusal(path).splitlines() == [
        f"{path}: error: the checkpoint does not fit the model: "
        "2 missing, 2 mis-shaped, 2 unexpected",
        "note: missing: 'gain' []",
        "note: missing: 'body.0.weight' [8, 6]; is it 'model.body.0.weights'?",
        "note: mis-shaped: 'model.head.weight' is [8, 3], but the model has [3, 8]; it seems "
        "transposed, as Paddle and PyTorch store a linear layer's weight",
        "note: mis-shaped: 'model.head.bias' is [4], but the model has [3]",
        "note: unexpected: 'model.body.0.weights' [8, 6]",
        "note: unexpected: 'model.tail.\\x1b' [1]",
        "note: --partial-weights loads the 5 of 9 parameters that fit, and keeps the model's own "
        "values for any others",
    ]
    fitting = without(state, "head.weight", "head.bias")
    warning = net.check(path, "--partial-weights", state=fitting, warns=True)
    assert "took 5 of the model's 9 parameters, and left: 2 missing, 2 mis-shaped" in warning
    assert warning.splitlines()[1:] == net.refusal(path).splitlines()[1:-1]


def test_a_larger_model_or_another_one_does_not_pass(net):
    path = net.save(prefixed("student.", net.state) | {"loss.weight": torch.ones(3)})
    assert "--weights-key student reads only" in net.refusal(path)
    net.check(path, "--weights-key", "student")
    other = net.save(Parent().state_dict())
    assert "9 missing, 4 unexpected" in net.refusal(other, "--partial-weights")


class Extras(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.auxiliary = Linear(6, 6), Linear(6, 2)
        self.register_buffer("mask", torch.ones(6), persistent=False)
        self.offset = torch.ones(6)

    def forward(self, x):
        return self.fc(x) * self.mask + self.offset


def test_what_is_not_used_or_not_saved_is_no_nuisance(tmp_path, net):
    net.check(net.save(without(net.state, "body.1.num_batches_tracked")))
    extras = Subject(tmp_path, Extras())
    extras.check(extras.save(without(extras.state, "auxiliary.weight")))
    more = {"mask": torch.zeros(6), "fc.num_batches_tracked": torch.tensor(1)}
    extras.check(extras.save(extras.state | more | {"auxiliary.bias": torch.ones(9)}))
    extras.check(extras.save(extras.state | {"attn.bias": torch.ones(1, 1, 4, 4).tril()}))
    assert "1 unexpected" in extras.refusal(
        extras.save(extras.state | {"attn.bias": torch.ones(4)})
    )


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.spare = torch.nn.Embedding(6, 6), Linear(6, 6)
        self.first, self.second, self.head = Linear(6, 6), Linear(6, 6), Linear(6, 6, bias=False)
        self.head.weight = self.table.weight

    def forward(self, ids):
        return self.head(self.second(self.first(self.table(ids))))


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_tied_weights(tmp_path, device):
    tied = Subject(tmp_path, Tied(), torch.arange(3))
    with torch.device(device):
        tied.path = export(tmp_path, Tied(), torch.arange(3)).rename(tied.path)
    for dropped in [], ["table.weight"], ["head.weight"]:
        tied.check(tied.save(without(tied.state, *dropped)))
    message = tied.refusal(tied.save(tied.state | {"head.weight": torch.ones(6, 6)}))
    assert "'table.weight' differs from 'head.weight', but the model has one tied" in message
    # Neither the unused weight of that shape nor the tied one stands in for it.
    assert "missing: 'first.weight'" in tied.refusal(tied.save(without(tied.state, "first.weight")))


def test_weights_that_only_the_checkpoint_ties(tmp_path):
    model = Tied()
    trained = seeded(model, 2)
    model.head.weight = torch.nn.Parameter(torch.ones(6, 6))
    untied = Subject(tmp_path, model, torch.arange(3))
    save_model(trained, tmp_path / "noted")
    untied.check(tmp_path / "noted", state=trained.state_dict())
    save_file(without(trained.state_dict(), "head.weight"), tmp_path / "bare")
    assert "missing: 'head.weight'" in untied.refusal(tmp_path / "bare")


def test_a_model_without_values_needs_them_all(tmp_path, net):
    with torch.device("meta"):
        path = export(tmp_path, Net().eval(), ramp(2, 6))
    assert "name a checkpoint with --weights" in refusal(path)
    assert imported(path, "--weights", net.save(net.state))[0] == net.hashes
    message = refusal(path, "--weights", net.save(without(net.state, "gain")), "--partial-weights")
    assert "'gain' [], for which the model has no value either" in message
    with torch.device("meta"):
        path = export(tmp_path, Extras(), ramp(2, 6))
    message = refusal(path, "--weights", net.save(Extras().state_dict()))
    assert "'mask' [6], which no state dict holds" in message


class Overlapping(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("whole", torch.ones(2, 6))
        self.register_buffer("row", self.whole[1])

    def forward(self, x):
        return x * self.whole + self.row


def test_a_partial_load_cannot_split_shared_memory(tmp_path):
    shared = Subject(tmp_path, Overlapping())
    shared.check(shared.save(shared.state))
    message = shared.refusal(shared.save(without(shared.state, "row")), "--partial-weights")
    assert "'row' shares memory with 'whole'" in message


class Viewing(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.norm = Linear(6, 6), torch.nn.LayerNorm(6)
        self.back, self.listed = self.fc.weight.detach().T, [self.fc.bias]
        self.ones = torch.ones(6)

    def forward(self, x):
        return self.norm(self.fc(x)) @ self.back + self.listed[0] * self.ones


def test_a_view_that_keeps_its_old_value_is_told_of(tmp_path):
    path = export(tmp_path, Viewing(), ramp(2, 6))
    torch.save(Viewing().state_dict(), saved := tmp_path / "saved")
    warnings = imported(path, "--weights", saved)[1]
    assert "'back' is a view or a copy of 'fc.weight'" in warnings
    assert "is a view or a copy of 'fc.bias'" in warnings
    assert "'ones'" not in warnings
    assert imported(path)[1] == ""


class Counting(torch.nn.Module):
    def __init__(self, count):
        super().__init__()
        self.register_buffer("total", torch.full((2, 6), float(count)))
        self.register_buffer("width", torch.tensor(count))

    def forward(self, x):
        width = self.width.item()
        torch._check(width >= 0)
        torch._check(width <= 6)
        return self.total.add_(x).narrow(1, 0, width) * 2


def test_state_and_sizes_come_from_the_checkpoint(tmp_path):
    torch.save(Counting(4).state_dict(), path := tmp_path / "saved")
    compiled = Compiled(tmp_path, Counting(2), ramp(2, 6), options=["--weights", path])
    compiled.eager = Counting(4)
    for _ in range(2):
        compiled.check(ramp(2, 6))


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_a_recorded_device_decides_nothing(tmp_path, net, target):
    model = copy.deepcopy(net.own)
    model.register_forward_hook(lambda _, x, y: y + torch.ones(3, device=y.device).to(y.device))
    path, moved = export(tmp_path, model, net.x), tmp_path / "moved.pt2"
    cpu, gpu = b'"type": "cpu", "index": null', b'"type": "cuda", "index": 3'
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(moved, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(cpu, gpu))
    assert gpu in moved.read_bytes()
    options = ["--target", target, "--emit", "plan", "-o", "-"]
    plans = [call("ingot", "compile", source, *options).stdout for source in (path, moved)]
    assert plans[0] == plans[1]
