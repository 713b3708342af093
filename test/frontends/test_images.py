"""Resampling, transposed convolutions and pools compute what the ONNX specification says."""

import numpy as np
import pytest

from test.frontends.onnx_cases import Dynamic, Fixed, Graph, Suites, check, f32, floats, i64, op
from test.harness import Module

INF, NAN = np.inf, np.nan
IMAGE = floats(2, 4, 7, 6)
ANY_IMAGE = Dynamic(IMAGE, ["n", 4, "h", "w"])
SQUARE = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
TEN = np.arange(10, dtype=np.float32)
REGIONS = f32([[0.3, 0.6, 4.9, 6.2], [-2.2, 1.3, 2.1, 9.4], [3.1, 2.2, 3.4, 2.3]])

SUITES = Suites()


def resize(x, scales=None, sizes=None, roi=None, by="half_pixel", **attributes):
    return op("Resize", x, roi, scales, sizes, coordinate_transformation_mode=by, **attributes)


def scales(*values):
    return Fixed(f32([1, 1, *values]))


@SUITES.add(opset=19)
def resize_nearest():
    source = [0, 0, 0, 1, 1, 2, 2, 3]
    shifted = SQUARE[:, :, source][:, :, :, source]
    yield resize(SQUARE, f32([1, 1, 2, 2]), nearest_mode="floor").gives(shifted)
    for by in ["half_pixel", "asymmetric", "align_corners"]:
        for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
            yield resize(IMAGE, scales(2, 3), by=by, nearest_mode=rounding)
    yield resize(ANY_IMAGE, scales(2, 0.5), by="asymmetric", nearest_mode="floor")
    yield resize(ANY_IMAGE, scales(1.7, 0.6))
    yield resize(IMAGE > 0, sizes=[2, 4, 14, 3]).gives(
        (IMAGE > 0).repeat(2, 2)[..., ::2], dtype=bool
    )
    # The f32 nearest to 0.7 is below it, and the one nearest to 0.6 above.
    yield resize(TEN, f32([0.7]), by="asymmetric", nearest_mode="floor").gives(
        [0, 1, 2, 4, 5, 7, 8]
    )
    yield resize(TEN, f32([0.6]), by="asymmetric", nearest_mode="floor").gives([0, 1, 3, 5, 6, 8])
    yield resize(floats(0, 2, 3, 3), scales(2, 1.5)).gives(np.zeros((0, 2, 6, 4)))


@SUITES.add(opset=19)
def resize_mixing():
    for by in ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"]:
        yield resize(IMAGE, scales(1.5, 0.7), by=by, mode="linear")
    yield resize(IMAGE, sizes=[2, 4, 1, 9], by="pytorch_half_pixel", mode="cubic")
    yield resize(ANY_IMAGE, sizes=i64([9, 4]), axes=[-1, 2], by="align_corners", mode="linear")
    yield resize(IMAGE, f32([1, 1, 2, 0.6]), mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
    for mode in ["linear", "cubic"]:
        yield resize(IMAGE, scales(0.45, 0.6), mode=mode, antialias=1, exclude_outside=1)
    for policy in ["not_larger", "not_smaller"]:
        yield resize(IMAGE, sizes=i64([4, 9]), axes=[2, 3], keep_aspect_ratio_policy=policy)
    region = f32([0, 0, 0.2, -0.3, 1, 1, 0.9, 1.2])
    crop = {"by": "tf_crop_and_resize", "mode": "linear", "extrapolation_value": 9.0}
    yield resize(IMAGE, sizes=[2, 4, 1, 8], roi=region, **crop)
    bytes_ = np.uint8([0, 0, 255, 255])
    overshoot = [0, 0, 0, 58, 197, 255, 255, 255]
    yield resize(bytes_, f32([2]), mode="cubic").gives(overshoot, dtype=np.uint8)
    # An axis whose scale turns out to be 1 must not mix its cells.
    rows = f32([[0, 4], [NAN, NAN]])
    yield resize(rows, f32([1, 2]), mode="linear").gives([[0, 1, 3, 4], [NAN] * 4])


@SUITES.add(opset=11)
def resize_with_empty_inputs():
    none = Fixed(f32([]))
    yield resize(IMAGE, none, [2, 4, 5, 9], none, by="tf_half_pixel_for_nn", nearest_mode="floor")


@SUITES.add(opset=10)
def resize_without_attributes():
    yield op("Resize", IMAGE, f32([1, 1, 0.6, 1.5]))
    yield op("Resize", IMAGE, scales(2, 0.6), mode="linear")


@SUITES.add(opset=7)
def upsample():
    yield op("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5])
    yield op("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 3.0], mode="linear")


@SUITES.add(opset=18)
def transposed_convolutions():
    # Odd places are reached by two cells of the window, but the last by only one.
    line = f32([1, 2] * 27 + [1, 1])
    ones, halved = np.ones((1, 1, 28, 28), np.float32), {"strides": [2, 2], "pads": [1] * 4}
    yield op("ConvTranspose", ones, ones[:, :, :3, :3], output_padding=[1, 1], **halved).gives(
        np.outer(line, line)[None, None]
    )
    w = floats(4, 3, 3, 2)
    yield op("ConvTranspose", IMAGE, w, floats(3))
    yield op("ConvTranspose", IMAGE, w, floats(6), group=2, strides=[2, 3], pads=[0, 1, 3, 0])
    yield op("ConvTranspose", IMAGE, floats(4, 1, 4, 4), group=4, **halved)
    yield op("ConvTranspose", ANY_IMAGE, w, strides=[1, 2], dilations=[2, 3])
    yield op("ConvTranspose", IMAGE, Dynamic(w, [4, "m", "kh", "kw"]), strides=[2, 1])
    yield op("ConvTranspose", IMAGE, w, strides=[2, 2], output_shape=[12, 11])
    for mode in ["SAME_UPPER", "SAME_LOWER"]:
        yield op("ConvTranspose", ANY_IMAGE, w, strides=[2, 1], auto_pad=mode)
    yield op("ConvTranspose", floats(1, 2, 3, 2, 3), floats(2, 2, 2, 3, 1), strides=[2, 1, 2])
    sliding = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    yield op("Col2Im", floats(2, 12, 8), i64([5, 5]), i64([3, 2]), **sliding)


@SUITES.add(opset=18)
def pools():
    ties = np.round(IMAGE)
    window = {"kernel_shape": [3, 2], "strides": [2, 3]}
    yield op("MaxPool", ties, outputs=2, pads=[1, 0, 1, 1], dilations=[1, 2], **window)
    yield op("MaxPool", ties, outputs=2, storage_order=1, ceil_mode=1, **window)
    yield op("MaxPool", ANY_IMAGE, outputs=2, auto_pad="SAME_LOWER", kernel_shape=[2, 3])
    yield op("MaxUnpool", f32([[[5, 6]]]), i64([[[1, 2]]]), kernel_shape=[2], strides=[2]).gives(
        [[[0, 5, 6, 0]]]
    )
    unpooled = op("MaxUnpool", f32([[[5]]]), i64([[[1]]]), i64([1, 1, 3]), kernel_shape=[2])
    yield unpooled.gives([[[0, 5, 0]]])
    yield op("LpPool", IMAGE, p=3, pads=[1, 0, 1, 1], dilations=[2, 1], **window)
    yield op("LpPool", ANY_IMAGE, ceil_mode=1, kernel_shape=[2, 3], strides=[2, 2])
    yield op("GlobalLpPool", IMAGE, p=1)


@SUITES.add(opset=20)
def grids():
    grid = floats(2, 3, 5, 2) * 1.5
    for mode in ["linear", "nearest", "cubic"]:
        for padding, aligned in [("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1)]:
            yield op(
                "GridSample", IMAGE, grid, mode=mode, padding_mode=padding, align_corners=aligned
            )
    yield op("GridSample", ANY_IMAGE, Dynamic(grid, ["n", "rows", 5, 2]))
    yield op("GridSample", floats(1, 2, 3, 4, 5), floats(1, 2, 2, 3, 3))
    far = f32([[[[INF, -1], [-1e30, 1]]]])
    yield op("GridSample", SQUARE, far, padding_mode="border").gives([[[[3, 12]]]])
    yield op("AffineGrid", floats(2, 2, 3), i64([2, 1, 4, 5]))
    yield op("AffineGrid", floats(1, 3, 4), [1, 1, 2, 3, 4], align_corners=1)


@SUITES.add(opset=19)
def regions():
    which, bins = i64([1, 0, 1]), {"output_height": 2, "output_width": 3}
    yield op("RoiAlign", ANY_IMAGE, REGIONS, which, **bins)
    yield op("RoiAlign", IMAGE, REGIONS, which, sampling_ratio=2, spatial_scale=0.5, **bins)
    old = {"coordinate_transformation_mode": "output_half_pixel"}
    yield op("RoiAlign", IMAGE, REGIONS, which, mode="max", **old, **bins)
    none = Dynamic(floats(0, 4), ["r", 4]), Dynamic(i64([]), ["r"])
    yield op("RoiAlign", IMAGE, *none).gives(np.zeros((0, 4, 1, 1)))
    numbered = f32([[1, 1, 0, 9, 11], [0, -5, 3, 4, 30], [0, 20, 20, 22, 22]])
    yield op("MaxRoiPool", IMAGE, numbered, pooled_shape=[2, 3], spatial_scale=0.5)

    # Each set of channels reads half a cell further along one axis.
    x, w = np.concatenate([SQUARE, SQUARE], 1), f32([1, 10]).reshape(2, 1, 1, 1)
    offsets = np.broadcast_to(f32([0.5, 0, 0, 0.5]).reshape(1, 4, 1, 1), (1, 4, 2, 2)).copy()
    mask = f32([1, 1, 1, 0, 1, 1, 1, 2]).reshape(1, 2, 2, 2)
    deformed = op(
        "DeformConv", x, w, offsets, f32([0, 1]), mask, group=2, offset_group=2, strides=[3, 3]
    )
    yield deformed.gives([[[[2, 5], [6, 0]], [[6, 16], [126, 151]]]])


@pytest.mark.parametrize("constant_data", [False, True], ids=["inputs", "constants"])
@pytest.mark.parametrize("name", SUITES)
def test_operators(name, constant_data, tmp_path):
    cases, opset = SUITES[name]
    check(list(cases()), opset, tmp_path, constant_data, [])


FAULTS = {
    "scale": (resize(TEN, f32([-0.01])), "the size that a scale gives"),
    "empty": (resize(Dynamic(floats(0), ["n"]), sizes=[2]), "an empty axis cannot grow"),
    "image": (op("RoiAlign", IMAGE, REGIONS, i64([0, 2, 0])), "out of range"),
    "unpool": (op("MaxUnpool", f32([[[5]]]), i64([[[2]]]), kernel_shape=[2]), "out of range"),
    "blocks": (op("Col2Im", floats(1, 2, 3), i64([5]), [2]), "a column for each block"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_run_fails_where_a_need_is_unmet(name, tmp_path):
    case, message = FAULTS[name]
    graph = Graph([case], opset=18)
    assert message in Module(graph.model, tmp_path).refuse(graph.feeds)
