"""Saves Paddle's ResNet-18, with seeded weights, into a new folder. Runs in .venv-paddle."""

import sys
from pathlib import Path

import paddle


def export(folder: Path) -> None:
    paddle.seed(0)
    model = paddle.vision.models.resnet18()
    model.eval()
    image = paddle.static.InputSpec([1, 3, 224, 224], "float32", "image")
    paddle.jit.save(model, str(folder / "model"), input_spec=[image])


if __name__ == "__main__":
    export(Path(sys.argv[1]))
