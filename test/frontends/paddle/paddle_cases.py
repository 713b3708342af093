"""Small Paddle programs that between them use every operator of the importer. Needs Paddle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import paddle
import paddle.nn.functional as F  # noqa: N812
from paddle import nn


@dataclass
class Case:
    # Gives a layer whose result is a list of tensors.
    build: Callable
    # For each input: its shape, with None where it is dynamic, and its type.
    specs: dict[str, tuple]
    # The inputs of each run. The first is all that a static program needs.
    runs: list[dict[str, np.ndarray]]


IS_LEGACY = paddle.__version__.startswith("2.")
CASES: dict[str, Case] = {}
RANDOM = np.random.default_rng(0)


def reals(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


class Calls(nn.Layer):
    """Takes its inputs as one list."""

    def __init__(self, function):
        super().__init__()
        self.function = paddle.jit.not_to_static(function)

    def forward(self, inputs):
        return self.function(*inputs)


def case(*runs, dynamic=None):
    """Registers a function of tensors, or a class of layers."""

    def register(function):
        specs = {
            name: (
                [
                    None if axis in (dynamic or {}).get(name, ()) else n
                    for axis, n in enumerate(x.shape)
                ],
                x.dtype.name,
            )
            for name, x in runs[0].items()
        }
        build = function if isinstance(function, type) else lambda: Calls(function)
        CASES[function.__name__.lower()] = Case(build, specs, list(runs))
        return function

    return register


@case({"x": reals(2, 3, 4) * 3})
def activations(x):
    return [
        F.relu(x), F.relu6(x * 2), F.leaky_relu(x, 0.2), F.elu(x, 0.7), F.celu(x, 0.7), F.selu(x),
        F.gelu(x), F.gelu(x, approximate=True), F.sigmoid(x), F.silu(x), F.swish(x), F.mish(x),
        F.hardswish(x), F.hardsigmoid(x), F.hardsigmoid(x, 0.2, 0.4), F.hardtanh(x, -1, 2),
        F.hardshrink(x, 1), F.softshrink(x, 1), F.tanhshrink(x), F.softsign(x), F.log_sigmoid(x),
        F.softplus(x, 2, 3), F.thresholded_relu(x, 1), paddle.tanh(x), paddle.stanh(x),
        F.softmax(x, 1), F.log_softmax(x), F.prelu(x, paddle.to_tensor([0.1, 0.2, 0.3])),
        F.prelu(x, paddle.to_tensor([0.1])), F.glu(x), paddle.clip(x, -1, 2),
        paddle.clip(x, min=0.5),
        F.prelu(x, paddle.to_tensor([0.1, 0.2, 0.3, 0.4]), data_format="NLC"),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
        F.dropout(x, 0.25, training=False),
    ]  # fmt: skip


@case({"x": np.float32([[0.5, -1.5, 2.5], [-0.25, 3, 0.75]]), "y": np.float32([2, -0.75, 0.5])})
def arithmetic(x, y):
    size, unit = x.abs(), x / 4
    return [
        x + y, x - y, x * y, x / y, x % y, size**y, x**2, size**0.5, 2**x, 1 - x, -x, 3 / x,
        paddle.maximum(x, y), paddle.minimum(x, y), paddle.fmax(x, y), paddle.fmin(x, y),
        paddle.scale(x, 2, 1, bias_after_scale=False), paddle.add_n([x, size, x]), x.exp(),
        x.expm1(), size.log(), size.log2(), size.log10(), size.log1p(), size.sqrt(), size.rsqrt(),
        x.square(), x.reciprocal(), x.floor(), x.ceil(), x.round(), x.trunc(), x.sign(), x.erf(),
        x.sin(), x.cos(), x.tan(), unit.asin(), unit.acos(), x.atan(), x.sinh(), x.cosh(),
        x.asinh(), (size + 1).acosh(), unit.atanh(), paddle.lerp(x, y, 0.25), x.log().isnan(),
        (x * 100).exp().isinf(), x.log().isfinite(), (size * 16384).log2().floor(),
        x // (y / 20),
    ]  # fmt: skip


@case({"i": ints(7, -7, 8, -8, 0, 2**40 + 1), "j": ints(2, 2, -3, -3, 5, 1)})
def integers(i, j):
    a, b, narrow = i > j, j > 0, j.astype("int32")
    return [
        i + j, i * j, i // j, i % j, i + 1, j * 0.5, j**2, j / narrow.astype("int64"), i.abs(),
        paddle.scale(j, 2.5, 1.5), i == j, i != j, i < j, i <= j, i >= j, i < 3, a & b, a | b,
        a ^ b, ~a, i & j, ~i, paddle.logical_and(a, b), paddle.logical_or(i, j),
        paddle.logical_xor(a, b), paddle.logical_not(i), paddle.where(a, i, j), a.astype("float32"),
        paddle.clip(j, -1, 3), narrow.sum(), a.sum(), a.any(), a.all(), narrow.cumsum(),
        paddle.equal_all(i, j), paddle.full([2], 2**40, "int64"), paddle.full([2], True, "bool"),
    ]  # fmt: skip


@case({"x": reals(2, 3, 4), "ties": np.float32([[2, 4, 3, 4], [1, 1, 5, 0]])})
def reductions(x, ties):
    return [
        x.sum(), x.sum([0, 2], keepdim=True), x.sum(1, dtype="float64"), x.mean(-1), x.mean(),
        x.max(1), x.min([0, 1]), x.amax(2), x.amin(0), x.prod(1), x.logsumexp(1), x.var(1), x.std(),
        ties.argmax(1), ties.argmin(-1, keepdim=True), ties.argmax(), ties.argmax(0, dtype="int32"),
        x.cumsum(1), x.cumsum(), x.cumprod(2), paddle.linalg.norm(x, 2, axis=1),
        paddle.linalg.norm(x, 1, axis=-1, keepdim=True), paddle.linalg.norm(x, np.inf, axis=0),
        paddle.linalg.norm(x, "fro", axis=[1, 2]), F.normalize(x), *x.topk(2), *x.topk(1, 1, False),
        x.sort(1), x.argsort(descending=True),
    ]  # fmt: skip


@case({"x": reals(2, 4, 2, 2), "m": reals(3, 4)})
def layouts(x, m):
    return [
        x.reshape([0, -1, 2]), x.flatten(1, 2), x.flatten(), x.transpose([3, 0, 2, 1]), m.T,
        x.unsqueeze([0, -1]), x.unsqueeze([2, 0]), x[:1].squeeze([0, 1]), x[:1].squeeze(),
        m.expand([2, -1, 4]), m[:1].expand_as(m), m.tile([2, 1, 2]), x.tile([2]), x.flip([1, -1]),
        x.roll([1, -1], [1, 3]), m.roll(5), paddle.concat([x, x * 2], -1),
        paddle.stack([m, -m], -1), *x.split(2, 1), *x.split([1, -1, 2], 1), *m.unbind(0),
        *paddle.unstack(m, 1), F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2),
        F.channel_shuffle(x, 2), F.pixel_shuffle(x.transpose([0, 2, 3, 1]), 2, "NHWC"), m.tril(),
        m.triu(1), F.pad(x, [1, 0, 0, 2], value=1.5), F.pad(x, [1, 1, 0, 1], "reflect"),
        F.pad(x, [2, 0, 0, 1], "replicate", data_format="NHWC"), F.pad(x, [1, 0, 1, 0], "circular"),
        F.pad(m, [1, 0, 0, 2]), m.repeat_interleave(2, 1), *paddle.meshgrid(m[0], m[:, 0]),
    ]  # fmt: skip


@case({"x": reals(4, 3, 5), "i": ints(2, 0, 2), "n": ints(2)})
def indexing(x, i, n):
    m, pairs = x[0], paddle.stack([i, i[::-1]], 1)
    return [
        x[1], x[1:3, -1], x[..., ::2], x[::-1], x[:, 2:0:-1, -100:100], x[:, None, 0], x[n[0] :],
        x[:, -10::-1].sum(1), x[:, 2:-10:-1], x[:, 2 : n[0] - 10 : -1],
        x[:, n[0] - 10 :: -1].sum(1),
        x[i], x.gather(i, 1), x.gather_nd(pairs), x.index_select(i, 2), m.index_sample(pairs),
        paddle.take_along_axis(m, pairs, 1), paddle.put_along_axis(m, i.unsqueeze(1), m[:, :1], 1),
        paddle.scatter(x[:, 0], i[:2], m[:2]), paddle.scatter(x[:, 0], i, m, overwrite=False),
        paddle.scatter_nd_add(x, pairs, m), x.masked_select(x > 0), (m > 0).nonzero(),
        F.one_hot(i, 4), F.embedding(pairs, m, padding_idx=0), F.embedding(i, m),
        paddle.arange(1, 8, 3), paddle.arange(n[0]), paddle.arange(0.5, 2, 0.25, "float32"),
        paddle.linspace(0, 1, 5), paddle.eye(2, 3), paddle.full_like(m, -np.inf),
        paddle.zeros_like(i), paddle.ones([n[0], 2]), paddle.shape(x), paddle.numel(x),
        paddle.masked_fill(m, m > 0, 2.0), paddle.to_tensor([[1, 2], [3, 4]]) + n,
    ]  # fmt: skip


@case({"x": reals(4, 3, 4), "i": ints(2, 0, 1)})
def advanced_indexing(x, i):
    rows, sign = x[:, 0, 0] > 0, x > 0
    gated = [] if IS_LEGACY else [paddle.incubate.nn.functional.swiglu(x)]
    return [
        x[i, :, i], *paddle.broadcast_tensors([x[:1], x[:, :1]]), paddle.index_put(x, (i,), x[0]),
        paddle.index_put(x, (i, i), x[0], accumulate=True), paddle.index_put(x, (rows,), x[1]),
        paddle.index_put(x, (sign,), paddle.full([1], 2.0)), paddle.index_add(x, i, 2, x[..., :3]),
        paddle.logit(x, 0.1), *gated,
    ]  # fmt: skip


@case({"x": reals(3, 4), "y": reals(4)})
class Assignments(nn.Layer):
    def forward(self, x, y):
        a, b, c = x * 1, x * 2, x * 3
        a[1] = y
        b[:, 1:4:2] = 5.0
        c[::-1, 0] = y[:3]
        c[2:-10:-1, 1] = 3.0
        a[0, 1] = 7.0
        # Paddle 2 saves a wrong program for this.
        if not IS_LEGACY:  # noqa: SIM102
            if y.sum() < 100:
                b[0] = y
                b[2, 0] = 9.0
        return [a, b, c]


@case({"a": reals(2, 3, 4), "b": reals(4, 3), "v": reals(4)})
def products(a, b, v):
    return [
        a @ b, a @ v, v @ b, paddle.matmul(a, a, transpose_y=True), paddle.matmul(b, b, True),
        paddle.matmul(v, v, True, True), paddle.bmm(a, a.transpose([0, 2, 1])), paddle.dot(v, v),
        paddle.mv(a[0], v), paddle.addmm(b[:3], a[0], b, 0.5, 2), F.linear(a, b, b[0]),
        paddle.einsum("bij,jk->bki", a, b),
    ]  # fmt: skip


@case({"x": reals(1, 4, 7, 6), "w": reals(4, 4, 3, 3)})
def convolutions(x, w):
    last = x.transpose([0, 2, 3, 1])
    return [
        F.conv2d(x, w, w[:, 0, 0, 0], 2, 1), F.conv2d(x, w, padding=[0, 1, 2, 0], dilation=2),
        F.conv2d(x, w, stride=2, padding="SAME", dilation=2), F.conv2d(x, w, padding="VALID"),
        F.conv2d(x, w[:, :1], groups=4), F.conv2d(x, w[:, :2], stride=[1, 2], groups=2),
        F.conv2d(last, w, stride=2, padding=[1, 0], data_format="NHWC"),
        F.conv1d(x[:, :, 0], w[:, :, 0], padding=1), F.conv3d(x.unsqueeze(0), w[:2].unsqueeze(1)),
        F.conv2d_transpose(x, w[:, :1], stride=2, padding=1, output_padding=1),
        F.conv2d_transpose(x, w[:, :1], stride=2, groups=4, output_size=[16, 13]),
        F.conv2d_transpose(last, w[:, :1], stride=2, padding="SAME", data_format="NHWC"),
        F.unfold(x[:, :1], [2, 3], 2, [1, 0, 0, 2]),
    ]  # fmt: skip


@case({"x": reals(1, 2, 7, 6)})
def pools(x):
    return [
        F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, ceil_mode=True), F.max_pool2d(x, 3, 2, "SAME"),
        F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, exclusive=False),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), F.avg_pool2d(x, 3, 2, 1, True, exclusive=False),
        F.avg_pool2d(x, 2, data_format="NHWC"), F.max_pool1d(x[0], 2),
        F.avg_pool3d(x.unsqueeze(0), 2), F.adaptive_avg_pool2d(x, 1),
        F.adaptive_avg_pool2d(x, [3, 4]), F.adaptive_avg_pool2d(x, [7, 3]),
        F.adaptive_max_pool2d(x, [3, 2]), *F.max_pool2d(x, 3, 2, 1, return_mask=True),
    ]  # fmt: skip


@case({"x": reals(1, 2, 5, 4), "grid": reals(1, 3, 2, 2)})
def resampling(x, grid):
    resize = F.interpolate
    return [
        resize(x, scale_factor=2), resize(x, [7, 3]), resize(x, scale_factor=1.7),
        resize(x, [8, 3], mode="bilinear"), resize(x, [8, 3], mode="bilinear", align_corners=True),
        resize(x, [8, 3], mode="bilinear", align_mode=1), resize(x, [1, 1], mode="bilinear"),
        resize(x, scale_factor=[1.5, 0.7], mode="bilinear"), resize(x, [7, 6], mode="bicubic"),
        resize(x, [7, 6], mode="bicubic", align_corners=True),
        resize(x, [3, 7], mode="bilinear", data_format="NHWC"), resize(x, paddle.shape(grid)[1:3]),
        *(resize(x[0], [size], mode="linear", data_format="NCW") for size in (7, 1)),
        resize(x.unsqueeze(0), [3, 4, 5], mode="trilinear", data_format="NCDHW"),
        F.grid_sample(x, grid), F.grid_sample(x, grid, "nearest", "border", False),
        F.grid_sample(x, grid, "bilinear", "reflection", False),
    ]  # fmt: skip


BOXES = np.float32([[0, 0, 3, 2], [0, 0.2, 3, 2], [1, 0.5, 2.5, 1.5]])


@case({"x": reals(2, 14, 2, 3), "boxes": BOXES, "sizes": np.int32([[64, 96], [50, 70]])})
def detection(x, boxes, sizes):
    ops, counts = paddle.vision.ops, paddle.to_tensor([1, 2], "int32")
    return [
        *ops.yolo_box(x, sizes, [10, 13, 30, 60], 2, 0.4, 32, scale_x_y=1.2),
        ops.roi_align(x[:, :2], boxes, counts, 2, 0.9), ops.nms(boxes, 0.5),
        ops.roi_align(x[:, :2], boxes, counts, 1, sampling_ratio=2, aligned=False),
        F.affine_grid(x[:, 0], [2, 1, 2, 3], align_corners=False),
    ]  # fmt: skip


@case({"x": reals(1, 2, 4, 4), "offsets": reals(1, 8, 3, 3), "mask": reals(1, 4, 3, 3)})
class Deformed(nn.Layer):
    def __init__(self):
        super().__init__()
        self.convolution = paddle.vision.ops.DeformConv2D(2, 3, 2)

    def forward(self, x, offsets, mask):
        return [self.convolution(x, offsets, mask), self.convolution(x, offsets)]


@case({"x": reals(2, 4, 3, 4)})
class Norms(nn.Layer):
    def __init__(self):
        super().__init__()
        self.norms = nn.LayerList([
            nn.BatchNorm2D(4), nn.BatchNorm2D(4, data_format="NHWC"), nn.BatchNorm(4, act="relu"),
            nn.LayerNorm([3, 4]), nn.LayerNorm(4, 5e-4, weight_attr=False, bias_attr=False),
            nn.GroupNorm(2, 4), nn.GroupNorm(2, 4, data_format="NHWC"), nn.InstanceNorm2D(4),
            nn.LocalResponseNorm(3),
        ])  # fmt: skip

    def forward(self, x):
        return [norm(x) for norm in self.norms]


@case(
    {"x": reals(2, 4, 3), "lengths": ints(4, 2)},
    {"x": reals(3, 2, 3), "lengths": ints(1, 2, 0)},
    dynamic={"x": [0, 1], "lengths": [0]},
)
class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 2, num_layers=2, direction="bidirect")
        self.gru = nn.GRU(3, 2)
        self.plain = nn.SimpleRNN(3, 2, activation="relu")

    def forward(self, x, lengths):
        y, (h, c) = self.lstm(x, sequence_length=lengths)
        return [y, h, c, *self.gru(x), *self.plain(x)]


@case(
    {"x": reals(2, 2, 6, 4), "y": reals(2, 3)},
    {"x": reals(1, 2, 9, 7), "y": reals(1, 3)},
    dynamic={"x": [0, 2, 3], "y": [0]},
)
def dynamic(x, y):
    n, _, h, w = paddle.shape(x)
    return [
        x.reshape([n, -1, h * w]), paddle.concat([x.mean([2, 3]), y], 1), x[:, :, 1:-1, ::2],
        paddle.zeros([n, w]), y.unsqueeze(1).expand([-1, h, -1]), paddle.arange(w), y.tile([1, h]),
        F.interpolate(x, scale_factor=2), F.interpolate(x, [h + 1, w // 2], mode="bilinear"),
        F.interpolate(x, scale_factor=1.5), F.avg_pool2d(x, 3, 2, "SAME"),
        F.adaptive_avg_pool2d(x, 2), F.max_pool2d(x, 2, ceil_mode=True),
        x.flatten(2).transpose([0, 2, 1]),
    ]  # fmt: skip


@case({"x": np.float32([1, 2, 3])}, {"x": np.float32([-1, -2])}, dynamic={"x": [0]})
class Branches(nn.Layer):
    def forward(self, x):
        if x.sum() > 0:
            y, z = x * 2, x[:1]
            if x[0] > 5:
                y = y + 100
        else:
            y, z = x - 1, x
        return [y, z]


@case({"x": reals(2, 3), "n": ints(3)}, {"x": reals(2, 3), "n": ints(0)})
class Loops(nn.Layer):
    def forward(self, x, n):
        i, total = paddle.zeros([1], "int64"), paddle.zeros([2, 3])
        while i < n:
            if i % 2 == 0:  # noqa: SIM108
                total = total + x
            else:
                total = total * x
            i = i + 1
        return [total, i]


@case({"x": reals(2, 3), "n": ints(5)}, {"x": reals(2, 3), "n": ints(1)})
class Temporaries(nn.Layer):
    """Paddle gives each name that a loop or a branch assigns a placeholder of another type."""

    def forward(self, x, n):
        for step in range(n):
            squares = x * x
            if step == 1:
                sums = squares.sum(1, keepdim=True)
                x = x - sums
            x = paddle.tanh(x + squares)
            if step >= 2:
                break
        return [x, squares]


@case({"image": reals(1, 3, 16, 16)}, {"image": reals(2, 3, 16, 16)}, dynamic={"image": [0]})
class Classifier(nn.Layer):
    """Eleven convolutions, so that conv2d_10 sorts before conv2d_2, which has its shape."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 4, 3, 2, 1), nn.BatchNorm2D(4), nn.ReLU())
        self.blocks = nn.LayerList([nn.Conv2D(4, 4, 1) for _ in range(10)])
        self.head = nn.Linear(4, 5)

    def forward(self, image):
        x = self.stem(image)
        for block in self.blocks:
            x = x + F.relu(block(x)) * 0.25
        return [self.head(F.adaptive_avg_pool2d(x, 1).flatten(1))]


def tokens(batch, length):
    ids = RANDOM.integers(1, 20, (batch, length))
    ids[0, -2:] = 0
    return {"input_ids": ids, "token_type_ids": ids % 2}


@case(tokens(2, 5), tokens(3, 7), dynamic={"input_ids": [0, 1], "token_type_ids": [0, 1]})
class Ernie(nn.Layer):
    """An encoder in the manner of ERNIE: it derives positions and the mask from the tokens."""

    def __init__(self, width=8, heads=2, layers=1, words=20):
        super().__init__()
        self.words = nn.Embedding(words, width, padding_idx=0)
        self.positions, self.types = nn.Embedding(32, width), nn.Embedding(2, width)
        self.norm, self.dropout = nn.LayerNorm(width, 1e-12), nn.Dropout(0.1)
        layer = nn.TransformerEncoderLayer(width, heads, 2 * width, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, layers)
        self.pooler = nn.Linear(width, width)

    def forward(self, input_ids, token_type_ids):
        ones = paddle.ones_like(input_ids)
        places = paddle.cumsum(ones, 1) - ones
        mask = ((input_ids == 0).astype("float32") * -1e4).unsqueeze([1, 2])
        x = self.words(input_ids) + self.positions(places) + self.types(token_type_ids)
        x = self.encoder(self.dropout(self.norm(x)), mask)
        return [x, paddle.tanh(self.pooler(x[:, 0]))]
