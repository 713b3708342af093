"""The networks that are checked against MindSpore, as its users write them."""

import mindspore as ms
from mindspore import nn, ops

from benchmarks.export_mindspore import convolution


class LeNet(nn.Cell):
    def __init__(self, widths=(6, 16, 120, 84)):
        super().__init__()
        self.conv1 = nn.Conv2d(1, widths[0], 5, pad_mode="valid", has_bias=True)
        self.conv2 = nn.Conv2d(widths[0], widths[1], 5, pad_mode="valid")
        self.pool = nn.MaxPool2d(2, 2)
        self.relu = nn.ReLU()
        self.flatten = nn.Flatten()
        self.fc1 = nn.Dense(widths[1] * 25, widths[2], activation="relu")
        self.fc2 = nn.Dense(widths[2], widths[3], activation="relu")
        self.fc3 = nn.Dense(widths[3], 10)

    def construct(self, image):
        x = self.pool(self.relu(self.conv1(image)))
        x = self.pool(self.relu(self.conv2(x)))
        return self.fc3(self.fc2(self.fc1(self.flatten(x))))


class Inverted(nn.Cell):
    def __init__(self, inputs, outputs, stride, expansion):
        super().__init__()
        inner = inputs * expansion
        layers = [convolution(inputs, inner, 1, activation=nn.ReLU6)] if expansion > 1 else []
        layers += [nn.Conv2d(inner, inner, 3, stride, "same", group=inner), nn.BatchNorm2d(inner)]
        layers += [nn.ReLU6(), convolution(inner, outputs, 1, activation=None)]
        self.body = nn.SequentialCell(layers)
        self.adds = stride == 1 and inputs == outputs

    def construct(self, x):
        return x + self.body(x) if self.adds else self.body(x)


class MobileNetV2(nn.Cell):
    #: Expansion, channels, blocks, and the stride of the first.
    STAGES = (
        *((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)),
        *((6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)),
    )

    def __init__(self, stages=STAGES, width=32, last=1280, classes=1000):
        super().__init__()
        layers = [convolution(3, width, 3, 2, activation=nn.ReLU6)]
        for expansion, channels, blocks, stride in stages:
            for block in range(blocks):
                layers.append(Inverted(width, channels, 1 if block else stride, expansion))
                width = channels
        layers.append(convolution(width, last, 1, activation=nn.ReLU6))
        self.features = nn.SequentialCell(layers)
        self.head = nn.SequentialCell(nn.Dropout(p=0.2), nn.Dense(last, classes))

    def construct(self, image):
        return self.head(self.features(image).mean((2, 3)))


class EncoderLayer(nn.Cell):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.depth = heads, width // heads
        self.query, self.key = nn.Dense(width, width), nn.Dense(width, width)
        self.value, self.merge = nn.Dense(width, width), nn.Dense(width, width)
        self.expand, self.shrink = nn.Dense(width, 4 * width), nn.Dense(4 * width, width)
        self.norm1, self.norm2 = nn.LayerNorm((width,)), nn.LayerNorm((width,), epsilon=1e-12)
        self.gelu = nn.GELU(approximate=False)
        self.scores = ops.BatchMatMul(transpose_b=True)
        self.scale = self.depth**-0.5

    def split(self, x):
        return x.reshape(x.shape[0], x.shape[1], self.heads, self.depth).transpose(0, 2, 1, 3)

    def construct(self, x, bias):
        scores = self.scores(self.split(self.query(x)), self.split(self.key(x))) * self.scale
        mixed = ops.matmul(ops.softmax(scores + bias), self.split(self.value(x)))
        x = self.norm1(x + self.merge(mixed.transpose(0, 2, 1, 3).reshape(x.shape)))
        return self.norm2(x + self.shrink(self.gelu(self.expand(x))))


class Bert(nn.Cell):
    def __init__(self, words=1000, width=128, heads=4, layers=4, positions=64):
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.kinds = nn.Embedding(2, width, use_one_hot=True)
        self.positions = nn.Embedding(positions, width)
        self.norm = nn.LayerNorm((width,))
        self.layers = nn.CellList([EncoderLayer(width, heads) for _ in range(layers)])
        self.pooler = nn.Dense(width, width, activation="tanh")

    def construct(self, ids, kinds, mask):
        x = self.words(ids) + self.kinds(kinds) + self.positions(ops.arange(ids.shape[1]))
        x = self.norm(x)
        bias = (1.0 - mask.astype(ms.float32))[:, None, None, :] * -10000.0
        for layer in self.layers:
            x = layer(x, bias)
        return x, self.pooler(x[:, 0])


def unit(inputs, outputs, size=1, stride=1):
    return convolution(inputs, outputs, size, stride, activation=nn.SiLU)


class CrossStage(nn.Cell):
    def __init__(self, inputs, outputs, adds=True):
        super().__init__()
        half = outputs // 2
        self.main, self.side = unit(inputs, half), unit(inputs, half)
        self.inner = nn.SequentialCell(unit(half, half), unit(half, half, 3))
        self.join, self.adds = unit(outputs, outputs), adds

    def construct(self, x):
        main = self.main(x)
        main = main + self.inner(main) if self.adds else self.inner(main)
        return self.join(ops.concat((main, self.side(x)), 1))


class Pyramid(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.narrow, self.join = unit(width, width // 2), unit(2 * width, width)
        self.pools = nn.CellList([nn.MaxPool2d(size, 1, "same") for size in (5, 9, 13)])

    def construct(self, x):
        x = self.narrow(x)
        return self.join(ops.concat([x] + [pool(x) for pool in self.pools], 1))


class Head(nn.Cell):
    """Gives a row for each cell: its box in pixels, its objectness and its classes."""

    def __init__(self, inputs, width, classes, stride):
        super().__init__()
        self.stem, self.stride = unit(inputs, width), stride
        self.what = nn.SequentialCell(unit(width, width, 3), unit(width, width, 3))
        self.where = nn.SequentialCell(unit(width, width, 3), unit(width, width, 3))
        self.classes = nn.Conv2d(width, classes, 1, has_bias=True)
        self.box = nn.Conv2d(width, 4, 1, has_bias=True)
        self.objectness = nn.Conv2d(width, 1, 1, has_bias=True)

    def construct(self, x):
        x = self.stem(x)
        where, batch, rows, columns = self.where(x), x.shape[0], x.shape[2], x.shape[3]
        parts = (self.box(where), self.objectness(where), self.classes(self.what(x)))
        cells = ops.concat(parts, 1).reshape(batch, -1, rows * columns).transpose(0, 2, 1)
        ys, xs = ops.meshgrid(ops.arange(rows), ops.arange(columns), indexing="ij")
        grid = ops.stack((xs, ys), 2).reshape(1, -1, 2).astype(ms.float32)
        centres, sizes = cells[..., :2] + grid, ops.exp(cells[..., 2:4])
        scores = ops.sigmoid(cells[..., 4:])
        return ops.concat((centres * self.stride, sizes * self.stride, scores), -1)


class Yolox(nn.Cell):
    """YOLOX-Tiny by default."""

    def __init__(self, width=24, classes=80):
        super().__init__()
        c1, c2, c3, c4, c5 = (width << level for level in range(5))
        self.dark3 = nn.SequentialCell(
            unit(12, c1, 3),
            unit(c1, c2, 3, 2),
            CrossStage(c2, c2),
            unit(c2, c3, 3, 2),
            CrossStage(c3, c3),
        )
        self.dark4 = nn.SequentialCell(unit(c3, c4, 3, 2), CrossStage(c4, c4))
        self.dark5 = nn.SequentialCell(unit(c4, c5, 3, 2), Pyramid(c5), CrossStage(c5, c5, False))
        self.lateral5, self.lateral4 = unit(c5, c4), unit(c4, c3)
        self.up4, self.up3 = CrossStage(c5, c4, False), CrossStage(c4, c3, False)
        self.shrink3, self.shrink4 = unit(c3, c3, 3, 2), unit(c4, c4, 3, 2)
        self.down4, self.down5 = CrossStage(c4, c4, False), CrossStage(c5, c5, False)
        self.head3, self.head4 = Head(c3, c3, classes, 8), Head(c4, c3, classes, 16)
        self.head5 = Head(c5, c3, classes, 32)

    def beside(self, coarse, fine):
        return ops.concat((ops.interpolate(coarse, fine.shape[2:], mode="nearest"), fine), 1)

    def construct(self, image):
        even, odd = image[:, :, ::2], image[:, :, 1::2]
        focus = ops.concat((even[..., ::2], odd[..., ::2], even[..., 1::2], odd[..., 1::2]), 1)
        x3 = self.dark3(focus)
        x4 = self.dark4(x3)
        top = self.lateral5(self.dark5(x4))
        middle = self.lateral4(self.up4(self.beside(top, x4)))
        p3 = self.up3(self.beside(middle, x3))
        p4 = self.down4(ops.concat((self.shrink3(p3), middle), 1))
        p5 = self.down5(ops.concat((self.shrink4(p4), top), 1))
        return ops.concat((self.head3(p3), self.head4(p4), self.head5(p5)), 1)


class LabelAssignment(nn.Cell):
    """SimOTA, the step of YOLOX's loss that gives each true box its cheapest predictions.

    Boxes are centres and sizes. A label of -1 pads the true boxes of an image."""

    def __init__(self, candidates=4):
        super().__init__()
        self.candidates = candidates

    def overlaps(self, truth, boxes):
        a, b = truth[:, :, None], boxes[:, None]
        low = ops.maximum(a[..., :2] - a[..., 2:] / 2, b[..., :2] - b[..., 2:] / 2)
        high = ops.minimum(a[..., :2] + a[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2)
        sides = ops.clip_by_value(high - low, 0.0, 1e4)
        shared = sides[..., 0] * sides[..., 1]
        return shared / (a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - shared)

    def construct(self, boxes, logits, truth, labels):
        depth = truth.shape[1]
        is_real = (labels >= 0).astype(ms.float32)[:, :, None]
        overlaps = self.overlaps(truth, boxes) * is_real
        classes = ops.one_hot(labels, logits.shape[2], 1.0, 0.0)
        wanted, scores = classes[:, :, None], ops.sigmoid(logits)[:, None]
        surprise = -(wanted * ops.log(scores) + (1 - wanted) * ops.log(1 - scores)).sum(-1)
        cost = surprise - 3 * ops.log(overlaps + 1e-8) + 1e3 * (1 - is_real)

        counts = ops.topk(overlaps, self.candidates)[0].sum(-1).astype(ms.int32).clip(1, None)
        cheapest = -ops.topk(-cost, self.candidates)[0]
        limit = ops.gather_elements(cheapest, 2, counts[:, :, None] - 1)
        matching = (cost <= limit).astype(ms.float32) * is_real

        # A prediction that several boxes want goes to the cheapest of them.
        min_index = ops.argmin(cost, 1)
        winner = ops.one_hot(min_index, depth, 1.0, 0.0)
        winner = ops.transpose(winner, (0, 2, 1))
        is_contested = ops.tile(matching.sum(1, keepdims=True) > 1, (1, depth, 1))
        matching = ops.select(is_contested, winner, matching)
        targets = ops.matmul((matching * overlaps).transpose(0, 2, 1), classes)
        return matching, targets, is_contested[:, 0]
