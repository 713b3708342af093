"""The operators of torchvision against torchvision itself, which only this environment has."""

import torch
from torchvision import ops

from test.frontends.torch.aten_cases import Exported, normal


def test_operators_match_torchvision(tmp_path):
    corners = normal(150, 2).abs() * 4
    boxes = torch.cat([corners, corners + normal(2, 150).T.abs() * 6], 1)
    inputs = {
        "boxes": boxes,
        "scores": normal(150),
        "rois": torch.cat([torch.arange(9)[:, None] % 2, boxes[:9]], 1),
        "image": normal(2, 4, 7, 6),
        "weight": normal(6, 2, 3, 2),
        "offset": normal(2, 24, 4, 5) * 2,
        "mask": normal(2, 12, 4, 5),
    }
    cases = [
        lambda boxes, scores: ops.nms(boxes, scores, 0.3),
        lambda image, rois: ops.roi_align(image, rois, (2, 3), 0.5, aligned=True),
        lambda image, rois: ops.roi_align(image, rois, 3, sampling_ratio=2),
        lambda image, rois: ops.roi_pool(image, rois, (3, 2), 0.7),
        lambda image, offset, weight: ops.deform_conv2d(
            image, offset, weight, None, (2, 1), (1, 0)
        ),
        lambda image, offset, weight, mask, scores: ops.deform_conv2d(
            image, offset, weight, scores[:6], (2, 1), (1, 0), mask=mask
        ),
    ]
    exported = Exported(cases, inputs)
    exported.check(exported.compile(tmp_path), inputs)
