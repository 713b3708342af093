"""One architecture becomes the same program, whichever framework it comes from."""

from collections import Counter

from benchmarks.frontends import resnet18

from .test_pytorch import launches


def test_resnet18_reaches_the_same_kernels_from_all_four():
    kernels = {name: Counter(launches(path)) for name, path in resnet18().items()}
    print({name: counts.total() for name, counts in kernels.items()}, end=" ")
    assert kernels == dict.fromkeys(kernels, kernels["ONNX"])
