"""Trains the demo's model, and writes it to digits.onnx.

Run it with: make setup-bench && .venv-bench/bin/python examples/train_digits.py
"""

from collections import OrderedDict

import torch
from torch import nn

import digits

EPOCHS = 30
BATCH = 32


def build() -> nn.Sequential:
    """The layers have names, so that Ingot's messages and reports can use them."""
    layers = OrderedDict[str, nn.Module](
        conv1=nn.Conv2d(1, 16, 3, padding=1, bias=False),
        norm1=nn.BatchNorm2d(16),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(16, 32, 3, padding=1, bias=False),
        norm2=nn.BatchNorm2d(32),
        relu2=nn.ReLU(),
        pool=nn.MaxPool2d(2),
        flatten=nn.Flatten(),
        dropout=nn.Dropout(0.3),
        dense=nn.Linear(32 * 4 * 4, 10),
    )
    return nn.Sequential(layers)


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The order of a sum, and so the weights, depend on the thread count.
    training, held_out = digits.load()
    model = build()
    train(model, torch.from_numpy(training.images), torch.from_numpy(training.labels))
    model.add_module("softmax", nn.Softmax(dim=1))
    model.eval()

    images = torch.from_numpy(held_out.images)
    right = (model(images).argmax(dim=1).numpy() == held_out.labels).sum()
    print(f"{right} of {len(images)} held-out digits are right")

    # This exporter can leave batch norm for Ingot to fold, and records no local paths.
    torch.onnx.export(
        model,
        (images,),
        digits.MODEL,
        dynamo=False,
        do_constant_folding=False,
        opset_version=17,
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
    )


if __name__ == "__main__":
    main()
