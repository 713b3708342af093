"""Exports one model from the package that defines it. zoo.py runs this, with samples on stdin.

ViT, BERT, GPT-2 and Whisper have their pretrained weights. The others have seeded ones, scaled so
that every layer bears on the result.
"""

import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import torch

from benchmarks.architectures import (
    BATCH,
    TOKENS,
    Adapter,
    Export,
    encode,
    gpt2,
    pretrained,
    save,
    untrained_yolov8n,
)
from benchmarks.seeding import seed_weights

from .zoo import PHOTOGRAPHS, photographs, scenes

IMAGE = {0: "batch", 2: "height", 3: "width"}


def spread_scores(model, heads, inputs, share):
    """Scales the convolutions in `heads` so that `share` of their logits are positive."""

    def rescale(conv, _, logits):
        means = logits.mean((0, 2, 3), keepdim=True)
        gain = 1 / (logits - means).std()
        top = ((logits - means) * gain).quantile(1 - share)
        conv.weight.mul_(gain)
        conv.bias.sub_(means.flatten()).mul_(gain).sub_(top)

    hooks = [conv.register_forward_hook(rescale) for conv in heads]
    model(torch.from_numpy(inputs["image"]))
    for hook in hooks:
        hook.remove()


def classifier(architecture, axes):
    import timm

    images = torch.from_numpy(photographs(len(PHOTOGRAPHS), 224, 224)["image"])
    model = seed_weights(timm.create_model(architecture), images)
    return Export(model, [axes], ["logits"])


def vit():
    from transformers import ViTForImageClassification

    model = pretrained(ViTForImageClassification, "google/vit-base-patch16-224")
    return Export(Adapter(model, lambda model, image: model(image).logits), [BATCH], ["logits"])


def bert():
    from transformers import BertModel

    model = pretrained(BertModel, "google-bert/bert-base-uncased")
    return Export(Adapter(model, encode), [TOKENS] * 3, ["last_hidden_state", "pooler_output"])


def whisper_encoder():
    from transformers import WhisperModel

    encoder = pretrained(WhisperModel, "openai/whisper-tiny").encoder
    module = Adapter(encoder, lambda model, features: model(features).last_hidden_state)
    return Export(module, [BATCH], ["last_hidden_state"])


def yolox():
    from yolox.config import YoloxS

    inputs = scenes(len(PHOTOGRAPHS), 320, 320, white=255)
    model = seed_weights(YoloxS().get_model(), torch.from_numpy(inputs["image"]), shift=1)
    spread_scores(model, [*model.head.obj_preds, *model.head.cls_preds], inputs, share=0.02)
    return Export(model, [IMAGE], ["predictions"], traced=True)


def yolov8n_backbone():
    """The layers up to the pyramid of pools, with the three maps that the neck reads."""
    layers = untrained_yolov8n().model[:10]
    images = scenes(len(PHOTOGRAPHS), 320, 320, white=1)["image"]
    seed_weights(layers, torch.from_numpy(images), shift=1)

    def call(layers, image):
        maps = [image := layer(image) for layer in layers]
        return maps[4], maps[6], maps[9]

    return Export(Adapter(layers, call), [IMAGE], ["p3", "p4", "p5"], traced=True)


def yolov8n():
    model = untrained_yolov8n()
    from ultralytics.engine.exporter import NMSModel

    inputs = scenes(len(PHOTOGRAPHS), 320, 320, white=1)
    head = model.model[-1]
    model.task, head.dynamic, head.export, head.format, head.xyxy = (
        "detect",
        True,
        True,
        "onnx",
        True,
    )
    seed_weights(model, torch.from_numpy(inputs["image"]), shift=1)
    spread_scores(model, [branch[-1] for branch in head.cv3], inputs, share=3e-4)

    def call(model, image, confidence):
        model.args.conf = confidence
        return model(image)

    # The package unrolls its loop over the images, so the graph takes at most `batch` of them.
    limits = {"batch": 2, "iou": 0.45, "max_det": 300}
    options = SimpleNamespace(format="onnx", dynamic=True, agnostic_nms=False, **limits)
    module = Adapter(NMSModel(model.fuse(verbose=False), options), call)
    return Export(module, [IMAGE, {}], ["detections"], traced=True)


EXPORTS = {
    "mobilenetv2": partial(classifier, "mobilenetv2_100", IMAGE),
    "mobilenetv3": partial(classifier, "mobilenetv3_large_100", IMAGE),
    "efficientnet_b0": partial(classifier, "efficientnet_b0", IMAGE),
    "convnext": partial(classifier, "convnext_tiny", IMAGE),
    # The position tables of these two are made for one size of image.
    "vit": vit,
    "swin": partial(classifier, "swin_tiny_patch4_window7_224", BATCH),
    "bert": bert,
    "gpt2": gpt2,
    "whisper_encoder": whisper_encoder,
    "yolox": yolox,
    "yolov8n": yolov8n,
    "yolov8n_backbone": yolov8n_backbone,
}


if __name__ == "__main__":
    save(lambda _: EXPORTS[sys.argv[1]](), Path(sys.argv[2]))
