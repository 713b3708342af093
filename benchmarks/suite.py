"""The models that are timed beside the peers. Every engine gets them with static shapes."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from .models import (
    MODELS,
    Model,
    Tensors,
    export_classifier,
    long_text,
    photograph,
    pixels,
    run_with_exporters,
    tokenize,
)

CALIBRATION = ["astronaut", "coffee", "rocket", "hubble_deep_field"]
TOKENS = 128


def _export_seeded(name: str, path: Path) -> None:
    import timm
    import torch

    from .seeding import seed_weights

    torch.manual_seed(0)
    images = np.concatenate([photograph(name)["image"] for name in CALIBRATION])
    with torch.no_grad():
        model = seed_weights(timm.create_model(name), torch.from_numpy(images), shift=1)
    export_classifier(model, name, path)


def _classifier(name: str, architecture: str) -> Model:
    return Model(name, partial(_export_seeded, architecture), partial(photograph, "chelsea"))


def exported(name: str, architecture: str, inputs: Callable[[], Tensors]) -> Model:
    """One of the models of architectures.py, traced on `inputs`."""

    def write(path: Path) -> None:
        samples = pickle.dumps([inputs()])
        run_with_exporters("benchmarks.architectures", architecture, path, input=samples)

    return Model(name, write, inputs)


def images(batch: int) -> Tensors:
    names = [CALIBRATION[i % len(CALIBRATION)] for i in range(batch)]
    return {"image": np.concatenate([photograph(name)["image"] for name in names])}


def texts(batch: int) -> Tensors:
    return tokenize([long_text()[1000 * i :] for i in range(batch)], length=TOKENS)


def step(layers: int, cache_shape: tuple[int, int, int, int], length: int = 1) -> Tensors:
    """A decoder's inputs for `length` tokens, after a cache of [batch, heads, past, size]."""
    generator = np.random.default_rng(0)
    batch, _, past, _ = cache_shape
    inputs: Tensors = {
        "input_ids": generator.integers(1000, 30000, (batch, length)),
        "attention_mask": np.ones((batch, past + length), np.int64),
        "position_ids": np.tile(np.arange(past, past + length), (batch, 1)),
    }
    return inputs | {
        f"past_key_values.{layer}.{part}": generator.standard_normal(cache_shape, np.float32)
        for layer in range(layers)
        for part in ("key", "value")
    }


def _scene() -> Tensors:
    return {"image": np.ascontiguousarray(pixels("astronaut", 640, 640)[None], np.float32)}


SUITE = {
    model.name: model
    for model in (
        MODELS["resnet18"],
        MODELS["resnet50"],
        _classifier("mobilenetv3-large", "mobilenetv3_large_100"),
        _classifier("efficientnet-b0", "efficientnet_b0"),
        _classifier("convnext-tiny", "convnext_tiny"),
        _classifier("vit-small", "vit_small_patch16_224"),
        exported("yolov8n-640", "yolov8n", _scene),
        exported("minilm-l6", "minilm", partial(texts, 1)),
        exported("bert-base", "bert", partial(texts, 1)),
        exported("gpt2-step", "gpt2", partial(step, 12, (1, 12, TOKENS, 64))),
        exported("resnet50-batch8", "resnet50", partial(images, 8)),
        exported("minilm-l6-batch8", "minilm", partial(texts, 8)),
    )
}
