"""The models that export.py makes, and the inputs of several sizes that each is checked on."""

import functools
import pickle

import numpy as np
import pytest

from benchmarks.gpu import timed
from benchmarks.models import (
    MODELS,
    Model,
    long_text,
    photograph,
    pixels,
    run_with_exporters,
    tokenize,
)

PHOTOGRAPHS = ["chelsea", "coffee", "astronaut", "rocket"]
GPT2_LAYERS, GPT2_HEADS, GPT2_HEAD_SIZE = 12, 12, 64
GPT2_CACHE = [f"{layer}.{part}" for layer in range(GPT2_LAYERS) for part in ("key", "value")]


def photographs(batch, height, width):
    images = [photograph(name, height, width)["image"] for name in PHOTOGRAPHS[:batch]]
    return {"image": np.concatenate(images)}


def scenes(batch, height, width, white):
    """Photographs as detectors take them, from 0 to `white`, with their contrast evened out."""
    images = [pixels(name, height, width) for name in PHOTOGRAPHS[:batch]]
    images = [np.clip(0.5 + 0.2 * (x - x.mean()) / x.std(), 0, 1) * white for x in images]
    return {"image": np.ascontiguousarray(images, np.float32)}


def searches(batch, height, width, confidence=0.5):
    return scenes(batch, height, width, white=1) | {"confidence": np.array(confidence, np.float32)}


def sentences(batch, length):
    """BERT shares MiniLM's vocabulary. Every row but the first ends in padding."""
    texts = [long_text(), "Paris is the capital of France.", "Rain is expected."]
    return tokenize(texts[:batch], length)


def spectrograms(batch):
    """Thirty seconds of gliding tones over noise, in the range of Whisper's log-mel features."""
    generator = np.random.default_rng(0)
    band, frame = np.mgrid[:80, :3000]
    pace = generator.uniform(20, 60, (batch, 1, 1))
    tones = np.cos(band / 2 + 4 * np.sin(frame / pace)) * np.exp(-band / 40)
    return {"features": (tones + generator.normal(-0.2, 0.1, tones.shape)).astype(np.float32)}


@functools.cache
def gpt2_tokenizer():
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    return Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json")).compile()


def gpt2_tokens(text):
    return np.array([gpt2_tokenizer().encode(text).ids], np.int64)


def gpt2_step(ids, past):
    """GPT-2's inputs, other than its cache, for `ids` that follow `past` tokens."""
    batch, length = ids.shape
    return {
        "input_ids": ids,
        "attention_mask": np.ones((batch, past + length), np.int64),
        "position_ids": np.tile(np.arange(past, past + length), (batch, 1)),
    }


def gpt2_cache(batch, past):
    generator = np.random.default_rng(0)
    shape = batch, GPT2_HEADS, past, GPT2_HEAD_SIZE
    return {
        f"past_key_values.{name}": generator.standard_normal(shape, np.float32)
        for name in GPT2_CACHE
    }


def continuation(batch, length, past):
    ids = gpt2_tokens(" ".join(long_text().split()))[0, : batch * length].reshape(batch, length)
    return gpt2_step(ids, past) | gpt2_cache(batch, past)


def narrow_inputs(name, batch):
    """For the models of narrow.py. Each text ends in its own amount of padding."""
    generator = np.random.default_rng(0)
    if name == "resnet":
        return {"image": generator.standard_normal((batch, 3, 32, 32), np.float32)}
    mask = np.int64(np.arange(9) < 9 - np.arange(batch)[:, None])
    return {"ids": generator.integers(1, 100, mask.shape) * mask, "mask": mask}


IMAGES = [(2, 224, 224), (1, 224, 224), (3, 161, 199)]
BATCHES = [(2, 224, 224), (1, 224, 224), (3, 224, 224)]

#: For each model, what makes its inputs and the sizes to make. The first size is the one traced,
#: so it has no extent of 0 or 1 that should stay dynamic.
SAMPLES = {
    "mobilenetv2": (photographs, IMAGES),
    "mobilenetv3": (photographs, IMAGES),
    "efficientnet_b0": (photographs, IMAGES),
    "convnext": (photographs, IMAGES),
    "vit": (photographs, BATCHES),
    "swin": (photographs, BATCHES),
    "bert": (sentences, [(2, 16), (1, 128), (3, 37)]),
    "gpt2": (continuation, [(2, 3, 5), (1, 19, 0), (1, 1, 130)]),
    "whisper_encoder": (spectrograms, [(2,), (1,)]),
    "yolox": (functools.partial(scenes, white=255), [(2, 320, 416), (1, 640, 640)]),
    "yolov8n": (searches, [(2, 320, 416), (1, 640, 640), (2, 256, 192)]),
    "yolov8n_backbone": (functools.partial(scenes, white=1), [(2, 320, 416), (1, 320, 320)]),
}


def sample(name, size):
    return SAMPLES[name][0](*size)


def export(name, path):
    samples = [sample(name, size) for size in SAMPLES[name][1]]
    run_with_exporters("test.models.export", name, path, input=pickle.dumps(samples))


ZOO = {
    name: Model(name, functools.partial(export, name), functools.partial(sample, name, sizes[1]))
    for name, (_, sizes) in SAMPLES.items()
}


def export_timed():
    """Makes the files that the GPU bundle is packed from."""
    for name in timed.MODELS:
        (MODELS | ZOO)[name].path()


def samples_of(*names):
    """Has a test run for each `name` at each of its sizes."""
    cases = [
        pytest.param(name, size, id=f"{name}-{'x'.join(map(str, size))}")
        for name in names
        for size in SAMPLES[name][1]
    ]
    return pytest.mark.parametrize(("name", "size"), cases)
