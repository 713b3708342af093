"""A detector with YOLOv8's head, for want of YOLOv8's pretrained weights.

A pretrained ResNet-18, frozen, feeds a small top-down neck and ultralytics' own `Detect`: decoupled
branches, DFL decoding, and one output that joins boxes in pixels with scores from 0 to 1. The neck
and the head are fitted with YOLOv8's loss to find the shapes in `data.collage`, whose labels are
known by construction. The fit sees only the calibration photographs.
"""

import os
from types import SimpleNamespace
from typing import Any

import numpy as np
import timm
import torch
from torch import nn

from ..models import CACHE
from .data import SHAPES, collage

# Offline, the package sends no usage reports, and neither downloads nor installs anything.
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(CACHE))
from ultralytics.nn.modules import Conv, Detect
from ultralytics.utils.loss import v8DetectionLoss

WIDTH = 48
SCENES, STEPS, BATCH = 384, 400, 8


class Detector(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            "hf_hub:timm/resnet18.a1_in1k",
            pretrained=True,
            features_only=True,
            out_indices=(2, 3, 4),
        ).requires_grad_(False)
        self.neck = nn.ModuleList(Conv(inputs, WIDTH) for inputs in (512, 256 + WIDTH, 128 + WIDTH))
        self.head = Detect(len(SHAPES), ch=(WIDTH,) * 3)
        self.head.stride = torch.tensor([8.0, 16.0, 32.0])
        self.head.bias_init()

    def detect(self, features: list[torch.Tensor]) -> Any:
        levels = [self.neck[0](features[-1])]
        for merge, finer in zip(self.neck[1:], features[-2::-1], strict=True):
            coarser = nn.functional.interpolate(levels[0], scale_factor=2)
            levels.insert(0, merge(torch.cat([coarser, finer], 1)))
        return self.head(levels)

    def forward(self, image: torch.Tensor) -> Any:
        return self.detect(self.backbone(image))


def fitted() -> Detector:
    torch.manual_seed(0)
    random = np.random.default_rng(2)
    model = Detector()
    model.eval()
    scenes = [collage("calibration", random) for _ in range(SCENES)]
    features = [model.backbone(torch.from_numpy(inputs["image"])) for inputs, _ in scenes]
    labels = torch.from_numpy(np.stack([rows for _, rows in scenes]))

    gains = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
    loss = v8DetectionLoss(
        SimpleNamespace(model=[model.head], args=gains, parameters=model.parameters)
    )
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=STEPS)
    model.train()
    for _ in range(STEPS):
        chosen = random.choice(SCENES, BATCH, replace=False).tolist()
        levels = [torch.cat(level) for level in zip(*(features[i] for i in chosen), strict=True)]
        rows = labels[chosen].flatten(0, 1)
        owners = torch.arange(BATCH).repeat_interleave(labels.shape[1])
        targets = {"batch_idx": owners, "cls": rows[:, 0], "bboxes": rows[:, 1:]}
        optimizer.zero_grad()
        loss(model.detect(levels), targets)[0].sum().backward()
        optimizer.step()
        schedule.step()
    model.head.export, model.head.format = True, "onnx"
    model.eval()
    return model
