"""Winograd's kernels agree with the definition at sizes where patches, blocks and panels end."""

import re

import numpy as np
import pytest

from test.harness import Module, call
from test.targets.graph_text import Text

CPUS = ["native", "x86-64-v3", "x86-64"]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def layers():
    text = Text()

    def conv(x, outputs, pads=(1, 1, 1, 1)):
        channels = x.array.shape[1]
        filters = normal(outputs, channels, 3, 3) / np.float32(3 * channels**0.5)
        return text.conv(x, text.constant(filters), pads=pads)

    image = text.input(normal(2, 32, 23, 18))
    biased = text.binary("add", conv(image, 32), normal(32, 1, 1))
    text.output(text.binary("max", text.binary("add", biased, image), 0.0))
    # Tails of channels and of columns, and several blocks that each meet several panels.
    text.output(conv(text.input(normal(1, 51, 45, 41)), 150))
    text.output(conv(image, 48, pads=(0, 1, 1, 0)))
    text.output(conv(image, 48, pads=(0, 0, 0, 0)))
    # Few pixels make the smaller patch the better one.
    text.output(conv(text.input(normal(4, 96, 2, 6)), 64))
    for batch, height, width in [(1, 1, 1), (3, 5, 4), (1, 30, 33)]:
        name = f"of{height}"
        shape = (f"batch_{name}", 32, f"height_{name}", f"width_{name}")
        text.output(conv(text.input(normal(batch, 32, height, width), shape), 40))
    return text


@pytest.mark.parametrize("cpu", CPUS)
def test_results(cpu, tmp_path):
    text = layers()
    module = Module(str(text), tmp_path, "--cpu", cpu)
    results, alone = module.run(text.feeds, threads=3), module.run(text.feeds, threads=1)
    for (name, result), expected in zip(results.items(), text.outputs, strict=True):
        np.testing.assert_allclose(result, expected.array, 0, 3e-5, err_msg=name, strict=True)
        np.testing.assert_array_equal(result, alone[name], name)

    source = tmp_path / "model.mlir"
    fused = call("ingot", "compile", source, "--cpu", cpu, "--emit", "fused", "-o", "-").stdout
    sizes = re.findall(r"graph\.winograd .*\], f32\[(\d),", fused)
    assert len(sizes) == len(text.outputs) and set(sizes) == {"4", "6"}


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("options", "reach"), [([], 4), (["--no-winograd"], 3)])
def test_how_far_a_nan_reaches(cpu, options, reach, tmp_path):
    image = normal(1, 32, 24, 24)
    image[0, 5, 10, 10] = np.nan
    text = Text()
    text.output(text.conv(text.input(image), text.constant(normal(32, 32, 3, 3)), pads=[1] * 4))
    (result,) = Module(str(text), tmp_path, "--cpu", cpu, *options).run(text.feeds).values()
    assert np.isnan(result[0, :, 9:12, 9:12]).all()
    assert np.isnan(result).sum() == 32 * reach**2
