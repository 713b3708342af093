"""Exports one model from the package that defines it. zoo.py runs this, with samples on stdin.

ViT, BERT, GPT-2 and Whisper have their pretrained weights. The others have seeded ones, scaled so
that every layer bears on the result.
"""

import os
import pickle
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import onnx
import torch
from torch import nn

from benchmarks.models import CACHE, TOLERANCE, relative_error, run_reference
from benchmarks.seeding import seed_weights

from .zoo import GPT2_CACHE, PHOTOGRAPHS, photographs, scenes

BATCH = {0: "batch"}
IMAGE = {0: "batch", 2: "height", 3: "width"}
TOKENS = {0: "batch", 1: "sequence"}


@dataclass(frozen=True)
class Export:
    module: nn.Module
    #: For each input, the names of its dynamic axes.
    axes: list[dict[int, str]]
    outputs: list[str]
    #: Whether to use the TorchScript exporter, as the detectors' own tools do.
    traced: bool = False


class Adapter(nn.Module):
    """Gives a model the flat signature of an ONNX graph."""

    def __init__(self, model, call):
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs):
        return self.call(self.model, *inputs)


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


def pretrained(architecture, repository):
    # Left alone, transformers would download native kernels and put them in place of its layers.
    return architecture.from_pretrained(repository, use_kernels=False)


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

    def call(model, ids, mask, types):
        return model(input_ids=ids, attention_mask=mask, token_type_ids=types).to_tuple()

    model = pretrained(BertModel, "google-bert/bert-base-uncased")
    return Export(Adapter(model, call), [TOKENS] * 3, ["last_hidden_state", "pooler_output"])


def gpt2():
    from transformers import DynamicCache, GPT2LMHeadModel

    def call(model, ids, mask, positions, *past):
        cache = DynamicCache(config=model.config)
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, layer)
        result = model(ids, attention_mask=mask, position_ids=positions, cache=cache)
        return result.logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))

    model = pretrained(GPT2LMHeadModel, "openai-community/gpt2")
    axes = [TOKENS, {0: "batch", 1: "total"}, TOKENS, *[{0: "batch", 2: "past"}] * len(GPT2_CACHE)]
    return Export(Adapter(model, call), axes, ["logits", *(f"present.{n}" for n in GPT2_CACHE)])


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


def untrained_yolov8n():
    # Offline, the package sends no usage reports, and neither downloads nor installs anything.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(CACHE))
    import torchvision  # noqa: F401 (NMSModel would first import it under the tracer, which fails)
    from ultralytics.nn.tasks import DetectionModel

    return DetectionModel("yolov8n.yaml", verbose=False)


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


def save_program(export, example, path):
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in export.axes)
    shapes = (shapes,) if isinstance(export.module, Adapter) else shapes
    inputs = tuple(map(torch.from_numpy, example.values()))
    program = torch.export.export(export.module.eval(), inputs, dynamic_shapes=shapes)
    torch.export.save(program, path)


def write(export, example, path):
    if export.traced:
        options = {"dynamo": False, "dynamic_axes": dict(zip(example, export.axes, strict=True))}
    else:
        axes = tuple(export.axes)
        # An adapter's inputs are one variadic argument.
        shapes = (axes,) if isinstance(export.module, Adapter) else axes
        options = {"dynamic_shapes": shapes, "external_data": False}
    inputs = tuple(map(torch.from_numpy, example.values()))
    names = {"input_names": list(example), "output_names": export.outputs}
    torch.onnx.export(export.module.eval(), inputs, path, **names, **options, verbose=False)


def check(export, samples, path):
    """Some releases of the exporter write a wrong graph, on which every engine could then agree."""
    onnx.checker.check_model(path)
    for inputs in samples:
        results = export.module(*map(torch.from_numpy, inputs.values()))
        results = results if isinstance(results, tuple) else (results,)
        for (name, actual), result in zip(
            run_reference(path, inputs).items(), results, strict=True
        ):
            if (error := relative_error(actual, result.numpy())) > TOLERANCE:
                sys.exit(f"error: '{name}' of {path.name} differs from PyTorch by {error:.1e}")


@torch.no_grad()
def main(name, path):
    samples = pickle.load(sys.stdin.buffer)
    torch.manual_seed(0)
    export = EXPORTS[name]()
    if path.suffix == ".pt2":
        save_program(export, samples[0], path)
        return
    write(export, samples[0], path)
    check(export, samples, path)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
