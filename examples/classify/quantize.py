"""Makes an int8 image classifier, calibrated on a folder of JPEGs, for classify.cpp to run.

python quantize.py photos/ -o classifier.ingot
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from transformers import AutoModelForImageClassification

import ingot

#: ImageNet's statistics, by which most image models expect their input to be normalised.
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Classifier(torch.nn.Module):  # type: ignore[misc]
    """Takes pixels as a decoder gives them, so the application needs no arithmetic of its own."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> dict[str, torch.Tensor]:
        image = (pixels / 255 - torch.tensor(MEAN)) / torch.tensor(DEVIATION)
        return {"probabilities": self.network(image.permute(0, 3, 1, 2)).logits.softmax(-1)}


def read_photos(paths: list[Path], size: int) -> Iterator[NDArray[np.uint8]]:
    """The square in the middle of each, as classify.cpp takes it."""
    for path in paths:
        with Image.open(path) as photo:
            yield np.array(ImageOps.fit(photo.convert("RGB"), (size, size)))[None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEGs like those it will see")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--model", default="microsoft/resnet-50", help="a hub's name, or a folder")
    parser.add_argument("--size", type=int, default=224, help="the side of the model's input")
    options = parser.parse_args()
    paths = sorted(p for p in options.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    if not paths:
        parser.error(f"there are no JPEGs in {options.photos}")

    network = AutoModelForImageClassification.from_pretrained(options.model, use_kernels=False)
    labels = [name for _, name in sorted(network.config.id2label.items())]
    model = ingot.compile(
        Classifier(network).eval(),
        torch.zeros(1, options.size, options.size, 3, dtype=torch.uint8),
        quantize="int8",
        calibrate=read_photos(paths, options.size),
        metadata={"labels": "\n".join(labels)},
    )
    model.save(options.output)


if __name__ == "__main__":
    main()
