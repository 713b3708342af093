"""Small whole models of the four families that the bundle times at full size."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..models import Tensors
from .recipe import STATE, Net, Recipe

VOCABULARY, WIDTH, HEADS, LAYERS = 211, 96, 3, 2


def _classify(net: Net, x: str, channels: int) -> str:
    return net.linear(net("Flatten", net("GlobalAveragePool", x)), channels, 10)


def resnet() -> Recipe:
    net = Net()
    x = net("Relu", net.conv(net.random(2, 3, 64, 64), 3, 16, 7, 2))
    x, channels = net("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 16
    for outputs, stride in [(32, 1), (32, 1), (64, 2), (128, 2)]:
        y = net("Relu", net.conv(x, channels, outputs // 2, 1))
        y = net("Relu", net.conv(y, outputs // 2, outputs // 2, 3, stride))
        skip = x if outputs == channels else net.conv(x, channels, outputs, 1, stride)
        x, channels = net("Relu", net("Add", net.conv(y, outputs // 2, outputs, 1), skip)), outputs
    return net.recipe("small-resnet", _classify(net, x, channels), "gemm conv")


def mobilenet() -> Recipe:
    net = Net()
    x, channels = net("HardSwish", net.conv(net.random(1, 3, 63, 57), 3, 16, 3, 2)), 16
    for wide, outputs, size, stride in [(64, 24, 3, 2), (72, 24, 3, 1), (120, 40, 5, 2)]:
        y = net("HardSwish", net.conv(x, channels, wide, 1))
        y = net("Relu", net.conv(y, wide, wide, size, stride, groups=wide))
        gate = net("Relu", net.conv(net("GlobalAveragePool", y), wide, 24, 1))
        y = net.conv(
            net("Mul", y, net("HardSigmoid", net.conv(gate, 24, wide, 1))), wide, outputs, 1
        )
        x, channels = net("Add", x, y) if outputs == channels else y, outputs
    return net.recipe("small-mobilenet", _classify(net, x, channels), "depthwise")


def _embed(net: Net) -> str:
    ids = net.input("ids", np.zeros((1, 1), np.int64), ["batch", "length"])
    return net("Gather", net.weights((VOCABULARY, WIDTH)), ids)


def _tokens(net: Net, batch: int, length: int) -> Tensors:
    return {"ids": net.data.random.integers(VOCABULARY, size=(batch, length))}


def _heads(net: Net, x: str) -> str:
    split = net("Reshape", net.linear(x, WIDTH, WIDTH), [0, 0, HEADS, WIDTH // HEADS])
    return net("Transpose", split, perm=[0, 2, 1, 3])


def _join(net: Net, heads: str) -> str:
    joined = net("Reshape", net("Transpose", heads, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
    return net.linear(joined, WIDTH, WIDTH)


def _feed_forward(net: Net, x: str, approximate: str) -> str:
    hidden = net("Gelu", net.linear(x, WIDTH, 4 * WIDTH), approximate=approximate)
    return net.linear(hidden, 4 * WIDTH, WIDTH)


def bert() -> Recipe:
    net = Net()
    x = net.norm(_embed(net), WIDTH)
    mask = net("Unsqueeze", net.input("mask", np.ones((1, 1), bool), ["batch", "length"]), [1, 2])
    for _ in range(LAYERS):
        attended = net("Attention", *(_heads(net, x) for _ in range(3)), mask)
        x = net.norm(net("Add", x, _join(net, attended)), WIDTH)
        x = net.norm(net("Add", x, _feed_forward(net, x, "none")), WIDTH)
    steps = [
        _tokens(net, len(lengths), max(lengths))
        | {"mask": np.arange(max(lengths)) < np.array(lengths)[:, None]}
        for lengths in ([37, 5, 20], [70])
    ]
    return Recipe("small-bert", net.model(y=x), steps, ["attention"])


def gpt() -> Recipe:
    """A prompt, and then one token at a time against the cache that the context keeps."""
    net = Net()
    x = _embed(net)
    cache: dict[str, str] = {}
    empty = np.zeros((1, HEADS, 0, WIDTH // HEADS), np.float32)
    shape: list[int | str] = ["batch", HEADS, "kept", WIDTH // HEADS]
    for layer in range(LAYERS):
        normed = net.norm(x, WIDTH)
        past = [net.input(f"past{layer}{part}", empty, shape) for part in "kv"]
        operands = [*(_heads(net, normed) for _ in range(3)), "", *past]
        attended, *present = net.several(3, "Attention", *operands, is_causal=1)
        cache |= {f"present{layer}{part}": value for part, value in zip("kv", present, strict=True)}
        x = net("Add", x, _join(net, attended))
        x = net("Add", x, _feed_forward(net, net.norm(x, WIDTH), "tanh"))
    model = net.model(logits=net.linear(net.norm(x, WIDTH), WIDTH, VOCABULARY), **cache)
    steps = [_tokens(net, 1, length) for length in (62, 1, 1, 1, 1)]
    return Recipe("small-gpt", model, steps, ["attention"], options=["--state", STATE])


def recipes() -> Iterator[Recipe]:
    for network in (resnet, mobilenet, bert, gpt):
        recipe = network()
        for precision in ("f32", "f16"):
            yield replace(recipe, name=f"{recipe.name}-{precision}", precision=precision)
