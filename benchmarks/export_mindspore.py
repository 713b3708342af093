"""Exports ResNet-18, with seeded weights, to a .mindir file. Runs in .venv-mindspore."""

import math
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn, ops


def seeded(network: nn.Cell, seed: int = 0) -> nn.Cell:
    """Gives weights that keep the signal's scale, and norms whose statistics matter."""
    random = np.random.default_rng(seed)
    for name, parameter in network.parameters_and_names():
        if name.endswith(("gamma", "moving_variance")):
            values = random.uniform(0.6, 1.4, parameter.shape)
        elif parameter.ndim > 1:
            values = random.normal(0, math.prod(parameter.shape[1:]) ** -0.5, parameter.shape)
        else:
            values = random.normal(0, 0.2, parameter.shape)
        parameter.set_data(ms.Tensor(values.astype(np.float32)))
    return network.set_train(False)


def convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, activation: Any = nn.ReLU
) -> nn.Cell:
    layers = [
        nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2),
        nn.BatchNorm2d(outputs),
    ]
    return nn.SequentialCell([*layers, activation()] if activation else layers)


class Residual(nn.Cell):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs, 3, activation=None)
        self.skip = nn.Identity()
        if stride > 1:
            self.skip = convolution(inputs, outputs, 1, stride, activation=None)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return ops.relu(self.second(self.first(x)) + self.skip(x))


class ResNet(nn.Cell):  # type: ignore[misc]
    """ResNet-18 by default, with torchvision's padding."""

    def __init__(
        self, widths: Sequence[int] = (64, 64, 128, 128, 256, 256, 512, 512), classes: int = 1000
    ) -> None:
        super().__init__()
        self.stem = convolution(3, widths[0], 7, 2)
        self.pool = nn.MaxPool2d(3, 2, "pad", 1)
        pairs = [(widths[max(index - 1, 0)], width) for index, width in enumerate(widths)]
        self.blocks = nn.SequentialCell([Residual(a, b, 1 if a == b else 2) for a, b in pairs])
        self.fc = nn.Dense(widths[-1], classes)

    def construct(self, image: ms.Tensor) -> ms.Tensor:
        x = self.blocks(self.pool(self.stem(image)))
        return self.fc(ops.flatten(ops.mean(x, (2, 3), True)))


def export(path: Path) -> None:
    """MindSpore chooses the file's suffix, so it writes into a folder of its own first."""
    image = ms.Tensor(np.zeros((1, 3, 224, 224), np.float32))
    with tempfile.TemporaryDirectory() as folder:
        ms.export(seeded(ResNet()), image, file_name=f"{folder}/model", file_format="MINDIR")
        path.write_bytes(Path(folder, "model.mindir").read_bytes())


if __name__ == "__main__":
    export(Path(sys.argv[1]))
