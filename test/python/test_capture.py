"""From a PyTorch module to one graph: wrappers, dynamic sizes, and what cannot be captured."""

import inspect
import re
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.parallel import DataParallel, DistributedDataParallel
from torch.testing import assert_close

import ingot


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x, mask):
        return self.linear(x).relu() * mask


class Outer(nn.Module):
    def __init__(self, block):
        super().__init__()
        self.blocks = nn.ModuleList([block])

    def forward(self, x, mask):
        return self.blocks[0](x, mask=mask) + x


def example(batch=2):
    return torch.randn(batch, 4), torch.rand(batch, 4)


def data_parallel(module):
    """As on a machine with two GPUs, where it scatters its inputs."""
    wrapper = DataParallel(module)
    wrapper.device_ids, wrapper.src_device_obj = [0, 1], torch.device("cpu")
    return wrapper


def distributed(module):
    return DistributedDataParallel(module)


def compiled(module):
    return torch.compile(module, backend="eager")


def compiled_in_place(module):
    module.compile(backend="eager")
    return module


def stacked(module):
    return compiled(data_parallel(distributed(compiled(module))))


@pytest.fixture(scope="module")
def process_group():
    """PyTorch's stand-in for a group, which opens no socket."""
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


@pytest.mark.usefixtures("process_group")
@pytest.mark.parametrize("inner", [False, True], ids=["outermost", "inner"])
@pytest.mark.parametrize("wrap", [data_parallel, distributed, compiled, compiled_in_place, stacked])
def test_wrappers_leave_no_trace_and_are_left_alone(wrap, inner):
    block, (x, mask) = Block().eval(), example()
    plain = Outer(block).eval()
    expected, reference = plain(x, mask), ingot.compile(plain, (x, mask))
    wrapped = Outer(wrap(block)).eval() if inner else wrap(plain)

    def snapshot():
        parts = [*wrapped.named_modules(), *wrapped.named_parameters()]
        attributes = [{k: id(v) for k, v in vars(part).items()} for _, part in parts]
        return [(name, id(part)) for name, part in parts], attributes, DataParallel.forward

    before = snapshot()
    model = ingot.compile(wrapped, (x, mask))
    assert snapshot() == before
    assert_close(model(x, mask=mask), expected)
    for key in "graph_hash", "weights_hash":
        assert model.metadata[key] == reference.metadata[key]


@pytest.mark.parametrize("wrap", [data_parallel, compiled])
def test_hooks_on_a_wrapper_count(wrap):
    block, inputs = Block(), example()
    wrapped = wrap(block)
    wrapped.register_forward_hook(lambda module, args, result: -result)
    assert_close(ingot.compile(wrapped, inputs)(*inputs), -block(*inputs))


def test_a_list_that_the_module_shares_stays_shared_and_unchanged():
    class Logs(nn.Module):
        def forward(self, x):
            self.log.append(1)
            return -x

    logs = Logs()
    log = logs.log = [0]
    ingot.compile(logs, torch.ones(2))
    assert logs.log is log
    assert log == [0]


def test_examples_in_each_form():
    block, (x, mask) = Block(), example()
    models = [
        ingot.compile(block, [x.numpy(), mask.numpy()]),
        ingot.compile(block, {"mask": mask, "x": x}),
        ingot.compile(block, x, example_kwargs={"mask": mask}),
        ingot.compile(block, (x, x)),
        ingot.compile(torch.export.export(block, (x, mask))),
    ]
    for model in models:
        assert_close(model(x, mask), block(x, mask))
        assert_close(model(mask=mask, x=x), block(x, mask))
    with pytest.raises(ingot.CaptureError, match=r"do not fit Block\.forward: .* 'mask'"):
        ingot.compile(block, x)


def test_autocast_around_capture_does_not_count():
    block, inputs = Block(), example()
    with torch.autocast("cpu"):
        model = ingot.compile(block, inputs)
        assert torch.is_autocast_enabled("cpu")
    assert_close(model(*inputs), block(*inputs))


def test_sizes_are_fixed_unless_declared_dynamic():
    block, batch = Block(), {0: torch.export.Dim("batch", max=64)}
    model = ingot.compile(block, example(), {"x": batch, "mask": batch})
    for inputs in example(1), example(7):
        assert_close(model(*inputs), block(*inputs))
    with pytest.raises(ingot.InvalidArgumentError, match="must be at most 64"):
        model(*example(65))
    with pytest.raises(ingot.InvalidArgumentError, match="axis 0 is 3 and must be 2"):
        ingot.compile(block, example())(*example(3))


def test_a_number_from_a_tensor_does_not_cut_the_graph():
    class Scaled(nn.Module):
        def forward(self, x, factor):
            return (x + 1) * factor.item() + 2

    model = ingot.compile(Scaled(), (torch.ones(2), torch.tensor(3.0)))
    assert model(np.float32([1, 2]), 10.0).tolist() == [22, 32]


class Branches(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            return x.relu()
        return -x


def test_a_branch_on_data_is_named_with_its_rewrites():
    line = inspect.getsourcelines(Branches.forward)[1] + 1
    with pytest.raises(ingot.CaptureError) as error:
        ingot.compile(nn.Sequential(data_parallel(Branches())), torch.ones(2))
    assert str(error.value).startswith(f"{__file__}:{line}: error: this line branches")
    assert all(x in str(error.value) for x in ("if x.sum() > 0:", "torch.where", "torch.cond"))


def test_the_rewrite_with_cond_keeps_both_branches():
    class Rewritten(nn.Module):
        def forward(self, x):
            return torch.cond(x.sum() > 0, lambda x: x.relu(), lambda x: -x, (x,))

    model = ingot.compile(Rewritten(), torch.ones(2))
    for x in torch.tensor([3.0, -1]), torch.tensor([-3.0, 1]):
        assert_close(model(x), Branches()(x))


def test_a_branch_inside_cond_is_named_too():
    class Nested(nn.Module):
        def forward(self, x):
            return torch.cond(x[0] > 0, self.inner, lambda x: -x, (x,))

    nested = Nested()
    nested.inner = Branches()
    with pytest.raises(ingot.CaptureError, match=r"branches on a tensor's data\n +if x\.sum"):
        ingot.compile(nested, torch.ones(2))


def test_common_mistakes_say_what_to_do():
    linear, x = nn.Linear(2, 2), torch.ones(1, 2)
    with pytest.raises(ingot.CaptureError, match="must be at least 2 in the example"):
        ingot.compile(linear, x, ({0: torch.export.Dim("batch")},))
    with warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(linear, x)
    with pytest.raises(ingot.CaptureError, match="pass the module that it was made from"):
        ingot.compile(traced, x)


def test_other_failures_name_their_line_too():
    class Leaves(nn.Module):
        def forward(self, x):
            return torch.from_numpy(np.sin(x.numpy()))

    message = rf"{re.escape(__file__)}:\d+: error: PyTorch cannot capture .*\n.*x\.numpy"
    with pytest.raises(ingot.CaptureError, match=message):
        ingot.compile(Leaves(), torch.ones(2))


def test_the_compilers_errors_name_no_temporary_file():
    with pytest.raises(ingot.CompileError, match="train") as error:
        ingot.compile(nn.Sequential(nn.Dropout()), torch.ones(2))
    assert "model.pt2" not in str(error.value)


def test_buffers_are_the_state_of_a_context():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.total = nn.Buffer(torch.tensor([10.0]))

        def forward(self, x):
            self.total += x
            return self.total * 2

    counter, x = Counter(), torch.ones(1)
    model = ingot.compile(counter, x)
    context = model.context()
    assert [call(x).item() for call in (context, context, model, model)] == [22, 24, 22, 22]
    context.reset()
    assert (context(x).item(), counter.total.item()) == (22, 10)
