"""The operators of the .pt2 importer against eager PyTorch, plain and decomposed."""

import functools

import pytest
import torch
from torch.nn import functional as f

from test.frontends.torch.aten_cases import INF, NAN, Exported, normal

aten = torch.ops.aten

INPUTS = {
    "x": normal(3, 4),
    "y": normal(4, 3).T.contiguous(),
    "v": normal(4),
    "t": normal(2, 3, 4),
    "u": normal(2, 4, 5),
    "one": torch.tensor(1.5),
    "wide": torch.tensor(0.1, dtype=torch.float64),
    "half": normal(3, 4, dtype=torch.float16),
    "none": torch.zeros(0, 4),
    # Every pair of these meets when `odd` and `other` broadcast.
    "odd": torch.tensor([NAN, INF, -INF, 0.0, -0.0, 1, -1, 2.5, -7.5, 0.5, 8]),
    "other": torch.tensor([[NAN], [INF], [-INF], [0.0], [-0.0], [2], [-0.1], [2.5]]),
    "ties": torch.tensor([[2.0, 4, 3, 4, 2], [1, NAN, 5, NAN, 1], [0, 0, 0, 0, 0]]),
    "n": torch.tensor([[8, -8, 7, -7], [-5, 0, 1, 2], [3, 3, -1, 100]]),
    "d": torch.tensor([-3, 3, -2, 2], dtype=torch.int32),
    "byte": torch.tensor([0, 1, 200, 255], dtype=torch.uint8),
    "m": normal(3, 4) > 0,
    "flags": torch.tensor([True, False, True, True]),
    "i": torch.tensor([2, 0, 2]),
    "j": torch.tensor([[-1], [1]]),
    "order": torch.tensor([2, 0, 1]),
    "grid": torch.tensor([[0, 2, 2], [1, 0, 2]]),
    "starts": torch.tensor([0, 2, 2, 5]),
    "line": normal(2, 4, 9),
    "image": normal(2, 4, 7, 6),
    "volume": normal(1, 4, 5, 4, 6),
    "w1": normal(4, 4, 3),
    "w2": normal(4, 2, 3, 2),
    "w3": normal(4, 4, 2, 2, 2),
    "points": normal(2, 3, 5, 2) * 1.5,
    "q": normal(2, 4, 3, 8),
    "k": normal(2, 4, 5, 8),
    "seen": torch.tensor([[1, 1, 0, 0, 1], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1]]).bool(),
}
SUITES = {}


def suite(cases):
    SUITES[cases.__name__] = cases


@suite
def functions():
    names = """abs acos acosh asin asinh atan atanh arcsin ceil cos cosh deg2rad erf erfc exp exp2
        expm1 floor frac log log10 log1p log2 logit neg rad2deg reciprocal round rsqrt sigmoid sign
        signbit sin sinc sinh sqrt square tan tanh trunc isnan isinf isfinite isposinf isneginf
        nan_to_num"""
    for name in names.split():
        yield lambda odd, name=name: getattr(torch, name)(odd)
    yield lambda n: (n.sin(), n.rsqrt(), n.floor(), n.sign(), n.abs(), n.isnan(), n.isfinite())
    yield lambda n: n.clamp(max=9).erfc().log()
    yield lambda n: (2 ** (n % 60)).log2().long()
    yield lambda x: (x.round(decimals=2), (x * 100).round(decimals=-1), x.logit(0.2))
    yield lambda odd: odd.nan_to_num(1, 2, 3)


@suite
def arithmetic():
    names = """add sub mul div fmod remainder floor_divide maximum minimum fmax fmin atan2 hypot
        copysign logaddexp xlogy pow eq ne lt le gt ge logical_and logical_or logical_xor isclose"""
    for name in names.split():
        yield lambda odd, other, name=name: getattr(torch, name)(odd, other)
    yield lambda odd, other: (odd.div(other, rounding_mode="trunc"), odd.heaviside(other))
    yield lambda n, d: (n / d, n // d, n.div(d, rounding_mode="trunc"), n % d, n.fmod(d), n**d)
    yield lambda n: (n // 2, n % -3, n.fmod(3), n**2, 2 ** n.clamp(0, 9), 0.5**n, 1 - n, 3 / n)
    yield lambda n, d: (n & d, n | d, n ^ d, ~n, n & 6, n | 1, n ^ 5, n << 2, n >> 1)
    yield lambda x, y: (x.add(y, alpha=2), x.sub(y, alpha=0.5), torch.rsub(x, y, alpha=3))
    yield lambda x: (aten.add.Scalar(x, 1, 2), aten.sub.Scalar(x, 1, 2), aten.mul.Scalar(x, 3))
    yield lambda n: (aten.div.Scalar(n, 2), aten.div.Scalar_mode(n, 2, rounding_mode="floor"))
    yield lambda odd: (odd**0.5, odd**-0.5, odd**3, odd**-1, odd.float_power(2))
    yield lambda odd: (odd == 1, odd != 0, odd < 1, odd <= 1, odd > 0, odd >= 0, odd.logical_not())
    yield lambda odd: (odd.clamp(-1, 2), odd.clamp(min=0), odd.clamp_max(1), odd.clamp(2, 1))
    yield lambda x, y, v: (x.clamp(y, v), x.lerp(y, 0.3), x.lerp(y, v), torch.min(x, y))
    yield lambda x, y, v: (x.addcmul(y, v, value=2), x.addcdiv(y, v, value=0.5))
    yield lambda x, y: torch.atan2(x, y, out=torch.empty(3, 4))
    yield lambda x, n, m: (torch.where(m, x, n), torch.where(m, n, 0.5), torch.where(m, 1, 2))
    yield lambda x, m, one: (x.masked_fill(m, -INF), x.masked_fill(m[0], one))
    yield lambda n, d: (torch.isin(n, d), torch.isin(n, 3, invert=True))


@suite
def promotion():
    yield lambda n: (n * 0.5, n < 1.5, n == 2.5, n.clamp(max=1.5))
    yield lambda m, flags: (
        m + 1,
        m + flags,
        m * flags,
        m * 2.5,
        m / flags,
        m & flags,
        ~m,
        m > flags,
    )
    yield lambda m, flags: (m.maximum(flags), m.sum(), m.cumsum(1), m.amax(0), m.sum(0, dtype=bool))
    yield lambda x, wide, one: (x + wide, one + wide, x.double() * 0.1, x.long() + wide)
    yield lambda byte, d: (
        byte + d,
        byte + 100,
        byte * byte,
        -byte,
        byte / 2,
        byte.sum(),
        byte // 7,
    )
    yield lambda half, x, n: (half + x, half + n, half * 1e-6 * 1e6, half / 1e5, half.softmax(1))
    yield lambda half: (half.sum(1), half.var(0), f.silu(half), f.layer_norm(half, [4]), half > 0.1)
    yield lambda x, n, m: (torch.cat([x, n, m]), torch.stack([n, m]), x.sum(dtype=torch.float64))
    yield lambda d: (d.sum(), d.prod(), d.cumsum(0), d.mean(dtype=torch.float32), d.amax())


@suite
def activations():
    names = """relu relu6 elu selu celu silu mish softplus softsign hardtanh hardsigmoid hardswish
        leaky_relu logsigmoid hardshrink softshrink tanhshrink rrelu gelu"""
    for name in names.split():
        yield lambda x, name=name: getattr(f, name)(x * 4)
    yield lambda odd: (f.relu(odd), f.hardtanh(odd, -2, 1), f.threshold(odd, 0.5, 9), f.elu(odd))
    yield lambda x: (f.gelu(x, approximate="tanh"), f.leaky_relu(x, 0.2), f.softplus(x, 2, 1))
    yield lambda x: (f.celu(x, 2), f.elu(x, 0.5), f.glu(x), f.softshrink(x, 1))
    yield lambda image, v: (f.prelu(image, v), f.prelu(image, v[:1]), f.prelu(v, v[:1]))
    yield lambda n: (f.relu(n), f.hardtanh(n, -2, 3))


@suite
def reductions():
    yield lambda t: (t.sum(), t.sum((0, -1)), t.mean(), t.mean(1, True), t.prod(), t.prod(2))
    yield lambda ties: (ties.amax(1), ties.amin(0), ties.max(), ties.min(), ties.aminmax(dim=1))
    yield lambda ties: (ties.max(1), ties.min(1, True), ties.argmax(1), ties.argmin())
    yield lambda ties: (ties.nansum(1), ties.nanmean(0), ties.count_nonzero(1))
    yield lambda m, byte: (m.any(), m.any(1), m.any((0, 1)), m.all(0, True), byte.any(), m.any(()))
    yield lambda t: (t.var(), t.var(1, correction=0), t.std((0, 2), keepdim=True), t.var(1, False))
    yield lambda t: (torch.var_mean(t, 1), torch.std_mean(t + 1e4, 2, correction=2)[1])
    yield lambda t: [t.norm(p, 1) for p in (0, 1, 2, 3, -1.5, INF, -INF)]
    yield lambda x: (torch.linalg.norm(x), torch.linalg.norm(x, "fro"), f.normalize(x))
    yield lambda t, odd: (t.logsumexp((1, 2)), (odd[:, None] * 100).logsumexp(1))
    yield lambda t, n: (t.cumsum(1), t.cumprod(-1), n.diff(2), t.diff(dim=0, prepend=t))
    yield lambda ties, odd: (ties.cummax(1), ties.cummin(0), odd[2:].logcumsumexp(0))
    yield lambda one: (one.sum(0), one.max(0), one.argmax(), one.cumsum(0), one.softmax(0))
    yield lambda none: (none.sum(0), none.mean(0), none.prod(0), none.any(0), none.amax(1))
    yield lambda x, t: (torch.cdist(t, x), torch.cdist(x, x, 1), f.pdist(x), f.pdist(x.T, INF))
    yield lambda x, y, v: (f.cosine_similarity(x, v), f.pairwise_distance(x, y))


@suite
def products():
    yield lambda x, y, t, u, v: (x @ y.T, t @ u, t @ v, v @ u, v @ v, x @ u, x.mv(v), v.dot(v))
    yield lambda t, u, x: (t.bmm(u), x.mm(x.T), t[None] @ u[:, None])
    yield lambda t, x, v: (f.linear(t, x), f.linear(t, x, v[:3]), f.linear(v, x), f.linear(t, v))
    yield lambda x, v: (v[:3].addmm(x, x.T), v[:3].addmm(x, x.T, beta=2, alpha=0.5))
    yield lambda t, u, odd: (odd[:5].baddbmm(t, u, beta=0), u[0, 0].addbmm(t, u, alpha=2))
    yield lambda x, v: (v[:3].addmv(x, v), x.addr(v[:3], v), v.outer(v), x.inner(x), x.kron(v))
    yield lambda n, none: (n @ n.T, none.T @ none, none @ n.T.float())
    yield lambda t, u: (torch.einsum("bij,bjk->bki", t, u), torch.einsum("...j,...jk", t[:, 0], u))
    yield lambda x, t: (torch.einsum("ii", x[:, :3]), torch.einsum("bij,ij,kj->kb", t, x, x))
    yield lambda t, u, x: (torch.tensordot(t, u, ([0, 2], [0, 1])), torch.linalg.vecdot(t, x))
    yield lambda x, y, w1: (torch.linalg.cross(x, y, dim=0), f.bilinear(x, y[:, :3], w1))


@suite
def windows():
    yield lambda line, w1, v: (f.conv1d(line, w1, v, 2, 1), f.conv1d(line[0], w1, dilation=2))
    yield lambda image, w2, v: f.conv2d(image, w2, v, (2, 1), (1, 0), (1, 2), groups=2)
    yield lambda image, w2: f.conv2d(image, w2, padding="same", groups=2)
    yield lambda volume, w3: (
        f.conv3d(volume, w3, padding=1),
        f.conv_transpose3d(volume, w3, None, 2),
    )
    yield lambda image, w2, v: f.conv_transpose2d(image, w2, v, (2, 3), 1, (1, 2), 2, (2, 1))
    yield lambda line, w1: f.conv_transpose1d(line, w1, stride=2, padding=1, output_padding=1)
    yield lambda image: (f.max_pool2d(image, 2), f.max_pool2d(image[0], 3, 2, 1, ceil_mode=True))
    yield lambda image: f.max_pool2d(image.round(), (3, 2), 2, 1, (1, 2), return_indices=True)
    yield lambda ties: f.max_pool1d(ties, 3, 1, 1, return_indices=True)
    yield lambda volume: f.max_pool3d(volume, 2, return_indices=True)
    yield lambda image: f.max_unpool2d(*f.max_pool2d(image, 2, return_indices=True), 2)
    yield lambda line, volume: (f.avg_pool1d(line, 7, 3, 3, True), f.avg_pool3d(volume, 2))
    yield lambda image: (f.avg_pool2d(image, 3, 2, 1, True, False), f.lp_pool2d(image, 2, 2))
    yield lambda image: f.avg_pool2d(image, 3, 2, 1, True, divisor_override=5)
    yield lambda image: [f.adaptive_avg_pool2d(image, s) for s in (1, (7, 3), (3, 4), (9, None))]
    yield lambda line, volume: (f.adaptive_avg_pool1d(line, 4), f.adaptive_avg_pool3d(volume, 2))
    yield lambda image: [f.adaptive_max_pool2d(image, s, True) for s in (1, (7, 3), (3, 4))]
    yield lambda image: f.fold(f.unfold(image, (2, 3), 2, 1, 2), (7, 6), (2, 3), 2, 1, 2)


@suite
def norms():
    yield lambda image, v: f.batch_norm(image, v, v.abs(), v + 1, v - 1)
    yield lambda x, v: (f.batch_norm(x, v, v.abs()), f.batch_norm(x, None, None, v, training=True))
    yield lambda x, v: aten._native_batch_norm_legit(x, v, v, v * 1, v.abs(), False, 0.1, 1e-3)[0]
    yield lambda image, v: (f.instance_norm(image, weight=v, bias=v), f.group_norm(image, 2, v, v))
    yield lambda image: aten.native_group_norm(image, None, None, 2, 4, 42, 2, 1e-3)
    yield lambda t, x: (
        f.layer_norm(t, [3, 4], x, x),
        aten.native_layer_norm(t, [4], None, None, 1),
    )
    yield lambda t, v: (
        f.rms_norm(t, [4], v),
        f.rms_norm(t * 1e-4, [3, 4]),
        f.rms_norm(t, [4], eps=1),
    )
    yield lambda image, w1: (f.local_response_norm(image, 3), torch._weight_norm(w1, w1[:, :1, :1]))
    yield lambda t: (t.softmax(1), (t * 100).log_softmax(-1), t.softmax(0, torch.float64))
    attend = f.scaled_dot_product_attention
    yield lambda q, k: (
        attend(q, k, -k),
        attend(q, k, k, is_causal=True),
        attend(q[0], k, k, scale=2),
    )
    yield lambda q, k, seen: (attend(q, k, k, seen), attend(q, k, k, seen.float().log() * 2))
    yield lambda q, k, seen: attend(q, k[:, :2], k[:, 2:], seen, enable_gqa=True)


@suite
def resampling():
    for mode in ("nearest", "nearest-exact", "bilinear", "bicubic", "area"):
        yield lambda image, mode=mode: f.interpolate(image, (10, 4), mode=mode)
        yield lambda image, mode=mode: f.interpolate(image, scale_factor=(2, 0.7), mode=mode)
    for mode in ("bilinear", "bicubic"):
        yield lambda image, mode=mode: f.interpolate(image, (1, 9), mode=mode, align_corners=True)
        yield lambda image, mode=mode: f.interpolate(image, (3, 8), mode=mode, antialias=True)
    yield lambda line: (f.interpolate(line, 9 * 41), f.interpolate(line, 5, mode="linear"))
    yield lambda volume: (f.interpolate(volume, 3), f.interpolate(volume, 7, mode="trilinear"))
    yield lambda image, points: f.grid_sample(image, points, "bilinear", "zeros", False)
    yield lambda image, points: f.grid_sample(image, points, "bicubic", "border", True)
    yield lambda image, points: f.grid_sample(image, points.round(), "nearest", "reflection", False)
    yield lambda t: f.affine_grid(t[:, :2, :3], [2, 1, 3, 4], align_corners=False)


@suite
def arrangements():
    yield lambda x, y, none: (torch.cat([x, none, y]), torch.cat([x, none.flatten(), y], -1))
    yield lambda x, y, v: (torch.stack([x, y], -1), torch.vstack([x, v]), torch.hstack([v, v]))
    yield lambda x, v: (torch.dstack([v, v]), torch.column_stack([x.T, v]))
    yield lambda x, v, i: (torch.block_diag(x, v, x.T), torch.cartesian_prod(i, i[:2], -i))
    yield lambda x: (x.repeat(2, 1, 3), x.tile(2), x.repeat(0, 1), x.repeat_interleave(2, 1))
    yield lambda x, i: x.repeat_interleave(i, 0, output_size=4)
    yield lambda t: (t.flip(0, 2), t.fliplr(), t.flipud(), t.rot90(-1, (2, 0)))
    yield lambda t: (t.roll(5), t.roll((-1, 9), (1, 2)))
    yield lambda image: (f.pixel_shuffle(image, 2), f.pixel_unshuffle(image[:, :, 1:], 3))
    yield lambda image: f.channel_shuffle(image, 2)
    yield lambda t, m: (t.tril(), t.triu(1), m.tril(-1), t.diag_embed(1, 2, 0))
    yield lambda x, v: (x.diag(1), v.diag(-1), x.trace())
    yield lambda image, n: (f.pad(image, (1, -2, 0, 3), value=2.5), f.pad(n, (1, 1)))
    for mode in ("reflect", "replicate", "circular"):
        yield lambda line, mode=mode: f.pad(line, (2, 3), mode)
        yield lambda image, mode=mode: f.pad(image, (4, -2, 0, 2), mode)
        yield lambda volume, mode=mode: f.pad(volume, (1, 0, 2, 1, 0, 1), mode)
    yield lambda line, image: (
        aten.reflection_pad1d(line, [1, 2]),
        aten.reflection_pad2d(image, [1] * 4),
    )
    yield lambda volume: (
        aten.reflection_pad3d(volume, [1] * 6),
        aten.replication_pad3d(volume, [1] * 6),
    )
    yield lambda image: aten.replication_pad2d(image, [1, 2, 3, 0])


@suite
def sources():
    yield lambda n: (torch.zeros(2, 3), torch.ones_like(n), n.new_full([2], 2.5), n.new_ones(()))
    yield lambda x: (torch.full([2], True), torch.full_like(x, -INF), torch.scalar_tensor(3))
    yield lambda x, one: (torch.fill(x, 2), x.clone().fill_(one), x.clone().zero_())
    yield lambda x: (torch.empty(2).fill_(1), torch.empty_strided([2], [1]).copy_(x[0, :2]))
    yield lambda: (
        torch.arange(5),
        torch.arange(9, 0, -4),
        torch.arange(0.5, 2, 0.3),
        torch.arange(0),
    )
    yield lambda: (torch.linspace(-1, 1, 7), torch.linspace(2, 9, 1), torch.logspace(0, 2, 3))
    yield lambda: (torch.tril_indices(3, 4, -1), torch.triu_indices(4, 3))
    yield lambda: (torch.eye(2, 3), torch.hann_window(6), torch.hamming_window(5, False))


@suite
def indexing():
    yield lambda t, i, j: (t[:, i], t[j], t[:, i, j], t[j, :, i], t[j, i, j])
    yield lambda t, m, flags: (t[:, m], t[..., flags], t.masked_select(m))
    yield lambda t, i, v: (t.index_put([i[1:2]], v), t[0].index_put([i], v, accumulate=True))
    yield lambda t, j, order: aten.index_put(t, [j, None, order], t[0, :, 0])
    yield lambda t, m, one: aten.index_put(t, [None, m], one)
    yield lambda t, flags: aten.index_put(t, [None, None, flags], t[..., :1], True)
    yield lambda t, x, i, grid: (t.index_select(1, i), f.embedding(grid, x), x.take(grid - 1))
    yield lambda x, grid: (x.gather(0, grid), x.gather(-1, grid), x.take_along_dim(grid[:1], 1))
    yield lambda grid: f.one_hot(grid, 5)
    yield lambda x, y, order: (x.scatter(1, order[None], y), x.scatter(0, order[:, None], 7))
    yield lambda x, y, grid: x.scatter_add(1, grid, y)
    for how in ("sum", "prod", "mean", "amax", "amin"):
        yield lambda x, y, grid, how=how: x.scatter_reduce(1, grid, y, how)
        yield lambda n, grid, how=how: n.scatter_reduce(1, grid, n, how, include_self=False)
    yield lambda t, i, order: (t.index_add(1, i, t, alpha=2), t.index_copy(1, order, t))
    yield lambda x, y, i, j: (x.index_fill(1, j[:, 0], 3), x.index_reduce(0, i, y, "mean"))
    yield lambda t, m, u: t.masked_scatter(m, u)
    for mode in ("sum", "mean", "max"):
        yield lambda x, grid, starts, mode=mode: f.embedding_bag(
            grid.flatten(), x, starts, mode=mode
        )
    yield lambda x, grid, starts: aten._embedding_bag(x, grid.flatten(), starts)[0]
    yield lambda x, grid: f.embedding_bag(grid, x, mode="mean", padding_idx=0)
    yield lambda x, grid: f.embedding_bag(grid, x, mode="sum", per_sample_weights=x[:2, :3])


@suite
def selection():
    yield lambda ties: (ties.sort(stable=True), ties.argsort(dim=1, descending=True, stable=True))
    yield lambda t: (t.sort(1), t.topk(2), t.topk(1, 0, largest=False), t.kthvalue(2), t.median(2))
    yield lambda ties: (ties.median(1)[0], ties.nanmedian(1)[0], ties.median())
    yield lambda odd, v: (
        torch.bucketize(odd, v.sort()[0]),
        torch.searchsorted(v.sort()[0], v, right=True),
    )
    yield lambda n, m, one: (n.nonzero(), torch.where(m), one.nonzero())
    yield lambda i, t: (i.bincount(minlength=4), t.histc(4, -1, 1), t.histc(3))
    yield lambda n: (n.unique(return_inverse=True, return_counts=True), n.unique_consecutive())


@suite
def losses():
    yield lambda x, y: (
        f.mse_loss(x, y),
        f.l1_loss(x, y, reduction="sum"),
        f.huber_loss(x, y, delta=2),
    )
    yield lambda x, y: f.smooth_l1_loss(x, y, reduction="none", beta=0.5)
    yield lambda x, m, v: f.binary_cross_entropy(x.clamp(0, 1), m.float(), v)
    yield lambda x, m, v: f.binary_cross_entropy_with_logits(x, m.float(), pos_weight=v)
    yield lambda x, i, v: (f.cross_entropy(x, i), f.nll_loss(x, i, v, ignore_index=0))
    yield lambda t, grid: f.cross_entropy(t[..., :3], grid, reduction="none", ignore_index=2)


@suite
def recurrent():
    layers = [
        torch.nn.LSTM(4, 3, 2, bidirectional=True, batch_first=True),
        torch.nn.LSTM(4, 3, bias=False, proj_size=2),
        torch.nn.GRU(4, 3, bidirectional=True),
        torch.nn.RNN(4, 3),
        torch.nn.RNN(4, 3, nonlinearity="relu"),
    ]
    for layer in layers:
        layer.requires_grad_(False)
        yield lambda t, layer=layer: layer(t)
    for cell in (torch.nn.LSTMCell(4, 3), torch.nn.GRUCell(4, 3), torch.nn.RNNCell(4, 3)):
        cell.requires_grad_(False)
        yield lambda x, cell=cell: cell(x)


@suite
def views():
    """Only so that all of Core ATen is here: these have tests of their own."""
    yield lambda t: (
        t.as_strided([2, 2], [5, 1], 1),
        t.diagonal(),
        t.permute(2, 0, 1),
        aten.alias(t),
    )
    yield lambda t: (
        t[:1].squeeze(0),
        t[:1].squeeze((0, 1)),
        t[None].expand(2, -1, -1, -1),
        t.view(-1),
    )
    yield lambda t: (
        t.select_scatter(t[1], 0, 0),
        t.slice_scatter(t[1:], 0, 0, 1),
        t.split([1, 2], 1),
    )
    yield lambda x, y, one: (aten.copy(x, y), x * one.item(), aten.native_dropout(x, 0.5, False)[0])


@functools.cache
def export(name, form):
    if form == "decomposed":
        return export(name, "plain").decomposed()
    torch.manual_seed(0)
    return Exported(list(SUITES[name]()), INPUTS)


FORMS = ["plain", "decomposed"]


@pytest.mark.parametrize("name", SUITES)
@pytest.mark.parametrize("form", FORMS)
def test_matches_eager(name, form, tmp_path):
    exported = export(name, form)
    exported.check(exported.compile(tmp_path), INPUTS)


@pytest.mark.parametrize("form", FORMS)
def test_dynamic_shapes(form, tmp_path):
    attend = f.scaled_dot_product_attention
    cases = [
        lambda image, w2: (
            f.conv2d(image, w2, None, 2, 1, groups=2),
            f.conv_transpose2d(image, w2, None, 2),
        ),
        lambda image: (f.max_pool2d(image, 3, 2, 1, return_indices=True), f.avg_pool2d(image, 2)),
        lambda image: (f.adaptive_avg_pool2d(image, 1), f.adaptive_avg_pool2d(image, (2, 4))),
        lambda image: (
            f.interpolate(image, scale_factor=2),
            f.interpolate(image, scale_factor=1.5, mode="bilinear"),
        ),
        lambda image: (f.interpolate(image, (5, 4)), f.pad(image, (1, 1, 0, 1), "reflect")),
        lambda image: (
            f.group_norm(image, 2),
            image.var((2, 3)),
            image.argmax(2),
            image.roll(-1, 3),
        ),
        lambda image: f.interpolate(image, scale_factor=1.1, mode="bilinear"),
        lambda q: (attend(q, q, q, is_causal=True), q.tril(), q.repeat(1, 1, 2, 1), q.topk(2, 2)),
        lambda q: (
            torch.arange(1, 4 * q.shape[2], 2),
            q.new_ones(q.shape[2]) / q.shape[0],
            q[q > 0],
        ),
    ]
    exported = Exported(cases, INPUTS, {"image": (0, 2, 3), "q": (0, 2)})
    exported = exported.decomposed() if form == "decomposed" else exported
    module = exported.compile(tmp_path)
    exported.check(module, INPUTS)
    exported.check(module, INPUTS | {"image": normal(3, 4, 9, 11), "q": normal(3, 4, 6, 8)})


# What has no meaning in a compiled model, by the reason that the error gives.
REFUSED = {
    "draws random numbers": ["rand", "randn", "randperm"],
    "computes a gradient": [
        "_adaptive_avg_pool2d_backward",
        "avg_pool2d_backward",
        "convolution_backward",
        "embedding_dense_backward",
        "max_pool2d_with_indices_backward",
        "native_group_norm_backward",
        "native_layer_norm_backward",
    ],
    "complex": ["_fft_c2c", "_fft_c2r", "_fft_r2c"],
    "changes the size of a tensor's storage": ["resize_"],
    "asks how a tensor lies in memory": ["sym_is_contiguous"],
}
# These give numbers, which an export with static shapes resolves. ops/Scalars.cpp imports them.
NOT_EXPORTED = ["sym_numel", "sym_size", "sym_storage_offset", "sym_stride"]


def test_core_aten_is_tested_or_refused():
    schemas = (s for s in torch._C._jit_get_all_schemas() if s.name.startswith("aten::"))
    names = {(s.name.removeprefix("aten::"), s.overload_name or "default") for s in schemas}
    excused = set(NOT_EXPORTED).union(*REFUSED.values())
    ops = (
        getattr(getattr(aten, name), overload) for name, overload in names if name not in excused
    )
    core = {str(op) for op in ops if torch.Tag.core in op.tags}
    tested = set().union(*(export(name, form).operators() for name in SUITES for form in FORMS))
    assert len(core) > 150
    assert sorted(core - tested) == []
