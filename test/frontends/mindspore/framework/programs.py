"""Small cells that show how MindSpore writes control flow, structure and effects."""

import mindspore as ms
import numpy as np
from mindspore import nn, ops

#: Keeps a cell as a function of its own. Old releases lack it.
lazy_inline = getattr(ms, "lazy_inline", lambda method: method)


class Weighted(nn.Cell):
    def __init__(self):
        super().__init__()
        self.gain = ms.Parameter(np.array([0.5, 1.5, 2.0], np.float32), name="gain")


class Branches(Weighted):
    def construct(self, x, n):
        if x.sum() > n:
            y, z = x * self.gain, x[:1]
        elif n == 3:
            return x, -x
        else:
            y, z = x - 1, x
        return y + 1, z


class Loop(Weighted):
    def construct(self, x, n):
        i = 0
        while i < n:
            x = x * self.gain if x.sum() < 3 else x - 1
            i += 1
        return x - 2, i


class Jumps(Weighted):
    def construct(self, x, n):
        total = ops.zeros_like(x)
        while n > 0:
            n = n - 1
            if n % 3 == 1:
                continue
            total = total + x * self.gain
            if total.max() > 6:
                break
            if total.min() < -6:
                return -total
        return total * n


class NestedLoops(Weighted):
    def construct(self, x, n):
        i = n * 0
        while i < n:
            j = i
            while j < n:
                x = x * 0.5 + self.gain * j
                j = j + 1
            x = x + i
            i = i + 1
        while x.sum() > 1:
            x = x - 1
        return x


class Growth(nn.Cell):
    def construct(self, x, n):
        for _ in range(x.shape[0]):
            x = ops.concat((x, x[-1:] * n))
        return x


def factorial(n):
    if n < 1:
        return n * 0 + 1
    return n * factorial(n - 1)


class Recursion(nn.Cell):
    def construct(self, n):
        return factorial(n)


class Scaled(Weighted):
    def construct(self, x):
        return ops.tanh(x * self.gain)


class Shared(Scaled):
    @lazy_inline
    def __init__(self):
        super().__init__()


class Calls(nn.Cell):
    def __init__(self, layer):
        super().__init__()
        self.first, self.second = layer(), layer()
        self.second.gain.set_data(ms.Tensor([3.0, -1.0, 0.25]))
        self.choices = nn.CellList([nn.ReLU(), nn.Tanh(), nn.Sigmoid()])

    def construct(self, x, n):
        return self.choices[n % 3](self.second(self.first(x)))


class Nested(nn.Cell):
    def construct(self, x, pair):
        return x + pair[0], (x * pair[1], [x.shape[0], 1.5], None)


class InPlace(nn.Cell):
    def construct(self, x, n):
        y = x * 2
        y[0] = 1
        y[:, 1:] += x[:, :2]
        y += x
        y *= n
        y -= 1
        y /= 4
        return y


class InPlaceInLoop(nn.Cell):
    def construct(self, x, n):
        y, i = x * 2, n * 0
        while i < n:
            y += x
            if y.sum() > 2:
                y *= 0.5
            i += 1
        return y


class Accumulator(Weighted):
    def construct(self, x, n):
        before = self.gain * x
        self.gain += x[0]
        if n > 2:
            ops.assign(self.gain, self.gain * 0.5)
        return before + self.gain


class Recurrent(nn.Cell):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 2, bidirectional=True, batch_first=True)
        self.gru = nn.GRU(3, 2)

    def construct(self, x, n):
        return self.lstm(x[None]), self.gru(x[:, None])


class Checked(nn.Cell):
    def construct(self, x):
        if x.shape[0] > 4:
            raise ValueError("at most four rows")
        return x * 2


class WrittenInput(nn.Cell):
    def construct(self, x):
        x += 1
        return x * 2


class WrittenView(nn.Cell):
    def construct(self, x):
        y = x * 2
        row = ms.mint.narrow(y, 0, 0, 1)
        row += 1
        return y


class Unsupported(nn.Cell):
    def construct(self, x):
        return ops.digamma(ops.lgamma(x)) + ops.lgamma(-x) + ops.erfinv(x)


class Layers(nn.Cell):
    def __init__(self):
        super().__init__()
        self.image = nn.SequentialCell(
            nn.Conv2dTranspose(2, 4, 3, 2, has_bias=True),
            nn.GroupNorm(2, 4),
            nn.PReLU(4),
            nn.AvgPool2d(3, 2, "pad", 1),
            nn.PixelShuffle(2),
            nn.ZeroPad2d(1),
            nn.Upsample(scale_factor=0.5, mode="bilinear", recompute_scale_factor=True),
        )
        self.rows = nn.SequentialCell(nn.Conv1d(5, 3, 3), nn.BatchNorm1d(3), nn.MaxPool1d(2))
        self.encoder = nn.TransformerEncoderLayer(4, 2, 4, activation="gelu", batch_first=True)

    def construct(self, x):
        return self.encoder(self.rows(self.image(x)[:, 0]))
