"""Views, and writes through them, against eager PyTorch."""

import torch
from programs import AUTO, Compiled, both_forms, export, ramp, refusal

aten = torch.ops.aten

# Each takes a tensor of [4, 6, 6]. Some alias it and some copy it, as torch decides.
VIEWS = {
    "view": lambda x: x.view(-1, 9),
    "reshape": lambda x: x.reshape(-1, 3, 4),
    "reshape_that_copies": lambda x: x.transpose(0, 1).reshape(-1, 6),
    "reshape_of_a_transpose": lambda x: x.transpose(1, 2).reshape(-1, 2, 3),
    "reshape_of_a_slice": lambda x: x[:, :, ::2].reshape(-1),
    "flatten": lambda x: x.flatten(1),
    "flatten_that_copies": lambda x: x[:, :, :4].flatten(1),
    "unflatten": lambda x: x.unflatten(1, (-1, 2)),
    "squeeze": lambda x: x[:, 1:2, None].squeeze(),
    "atleast": lambda x: torch.atleast_3d(x[0, 0]),
    "permute": lambda x: x.permute(2, 0, -2)[1],
    "transposes": lambda x: x.mT[1].t().T[2],
    "movedim": lambda x: x.movedim((0, 1), (2, 0))[1:3],
    "select": lambda x: x[-1, :, 2],
    "slice": lambda x: x[1:, -4:-1, 1:100],
    "slice_with_steps": lambda x: x[::2, 1::4, 1:5:3],
    "empty_slice": lambda x: x[:, 4:2],
    "narrow": lambda x: x.narrow(2, -3, 2),
    "split": lambda x: x.split(4, 1)[1],
    "split_with_sizes": lambda x: x.split([1, 2, 3], -1)[1],
    "chunk": lambda x: x.chunk(4, 2)[2],
    "tensor_split": lambda x: x.tensor_split(4, 1)[1].tensor_split([2, 5], 2)[1],
    "unbind": lambda x: x.unbind(1)[4],
    "diagonal": lambda x: x.diagonal(-2, 2, 1),
    "diagonal_across": lambda x: x.diagonal(1),
    # The windows leave no gaps, which torch's own decomposed form would fill with zeros.
    "unfold": lambda x: x[:, :2].unfold(1, 2, 3),
    "unfold_in_tiles": lambda x: x.unfold(2, 2, 2)[..., 1],
    "as_strided": lambda x: x.as_strided((2, 3), (1, 7), 36),
    "as_strided_densely": lambda x: x.as_strided((2, 3), (1, 2), 5),
    "expand": lambda x: x[0, :, :1].expand(2, -1, 1)[1],
    "detach": lambda x: x.detach(),
    "contiguous": lambda x: x[1].contiguous(),
    "contiguous_that_copies": lambda x: x.mT.contiguous(),
    "channels_last": lambda x: x[None].contiguous(memory_format=torch.channels_last),
    "to": lambda x: x.mT.to(torch.float32),
    "to_that_copies": lambda x: x.to(torch.float32, copy=True),
    "to_another_type": lambda x: x.double(),
    "clone": lambda x: x.clone(),
    "copy_form": lambda x: aten.select_copy(x, 0, 1),
}


def write_through_each(x):
    """Writes to each view and then to its base, so that both directions show."""
    results = {}
    for name, take in VIEWS.items():
        base = x + 0
        view = take(base)
        view.mul_(-2)
        base.add_(1)
        results[name] = torch.cat([base.flatten(), view.flatten().float()])
    return results


@both_forms
def test_writes_reach_exactly_the_aliases(tmp_path, decomposed):
    x = ramp(4, 6, 6)
    Compiled(tmp_path, write_through_each, x, decomposed=decomposed, options=["-O0"]).check(x)


@both_forms
def test_assignments_with_dynamic_sizes(tmp_path, decomposed):
    def model(x):
        y = x + 0
        before = y * 2
        y[:, 1::2] = 7
        y[-1] = x[0].long()
        y.T[0] += y[:, 2]
        y.view(-1)[::3] *= 2
        y.diagonal().zero_()
        return before, y, y.unfold(0, 2, 1), y[:, -2:].T.reshape(-1)

    dynamic = ({0: AUTO},)
    compiled = Compiled(tmp_path, model, ramp(8, 5), dynamic=dynamic, decomposed=decomposed)
    compiled.check(ramp(8, 5))
    compiled.check(ramp(11, 5))


def test_scatters_and_rarer_views(tmp_path):
    def model(x, v):
        bits = x.clone()
        bits.view(torch.int32)[0].bitwise_and_(0x7FFFFFFF)
        gapped = x.clone()
        gapped.unfold(1, 1, 2).neg_()
        turned = x.clone().transpose_(0, 1).unsqueeze_(0)
        return (
            (bits, turned, x.unfold(1, 3, 1), v.expand_as(x), x.as_strided((3, 2, 2), (1, 0, 1))),
            torch.meshgrid(v, x[:, 0], indexing="xy"),
            torch.broadcast_tensors(v, x[:, :1]),
            x.slice_scatter(x[:, :2] * 9, 1, 1, None, 2),
            x.select_scatter(v, 0, -2),
            x.diagonal_scatter(v[:2], -1),
            x.as_strided_scatter(v.view(2, 2), (2, 2), (1, 5), 2),
            (x.T + 0).as_strided((12,), (1,)),
            x[1].as_strided((2, 2), (1, 3)),
            gapped,
        )

    inputs = ramp(3, 4), ramp(4) * 10
    Compiled(tmp_path, model, *inputs).check(*inputs)


@both_forms
def test_a_changed_input_comes_back(tmp_path, decomposed):
    def model(x, untouched):
        y = x * 2
        x[:, 2:5] = 2
        return y, x, untouched, y

    inputs = ramp(2, 6), ramp(3)
    compiled = Compiled(tmp_path, model, *inputs, decomposed=decomposed)
    assert compiled.summary["structure"]["mutates"] == [["x", "x.updated"]]
    compiled.check(*inputs)


def test_a_view_of_another_width_is_refused(tmp_path):
    path = export(tmp_path, lambda x: x.view(torch.int16), ramp(4))
    assert "viewing f32 as si16, which has another width" in refusal(path)
