"""Exports the model that the first argument names to the path that the second gives.

The packages that define them are in requirements/export.txt, so this runs in a process of its own,
with the model's inputs pickled on stdin.
"""

import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from .models import CACHE, TOLERANCE, Tensors, relative_error, run_reference
from .seeding import seed_weights

BATCH = {0: "batch"}
TOKENS = {0: "batch", 1: "sequence"}


@dataclass(frozen=True)
class Export:
    module: nn.Module
    #: For each input, the names of its dynamic axes. Empty if none has any.
    axes: list[dict[int, str]]
    outputs: list[str]
    #: Whether to use the TorchScript exporter, as the detectors' own tools do.
    traced: bool = False


class Adapter(nn.Module):  # type: ignore[misc]
    """Gives a model the flat signature of an ONNX graph."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.model, *inputs)


def pretrained(architecture: Any, repository: str) -> Any:
    # Left alone, transformers would download native kernels and put them in place of its layers.
    return architecture.from_pretrained(repository, use_kernels=False)


def untrained_yolov8n() -> Any:
    # Offline, the package sends no usage reports, and neither downloads nor installs anything.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(CACHE))
    import torchvision  # noqa: F401 (NMSModel would first import it under the tracer, which fails)
    from ultralytics.nn.tasks import DetectionModel

    return DetectionModel("yolov8n.yaml", verbose=False)


def encode(model: Any, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> Any:
    return model(input_ids=ids, attention_mask=mask, token_type_ids=types).to_tuple()


def decode(model: Any, ids: Any, mask: Any, positions: Any, *past: torch.Tensor) -> Any:
    from transformers import DynamicCache

    cache = DynamicCache(config=model.config)
    for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
        cache.update(key, value, layer)
    result = model(ids, attention_mask=mask, position_ids=positions, cache=cache)
    return result.logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))


def decoder(model: Any, layers: int, dynamic: bool = True) -> Export:
    cache = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    axes = [TOKENS, {0: "batch", 1: "total"}, TOKENS, *[{0: "batch", 2: "past"}] * len(cache)]
    outputs = ["logits", *(f"present.{name}" for name in cache)]
    return Export(Adapter(model, decode), axes if dynamic else [], outputs)


def gpt2(dynamic: bool = True) -> Export:
    from transformers import GPT2LMHeadModel

    model = pretrained(GPT2LMHeadModel, "openai-community/gpt2")
    return decoder(model, model.config.n_layer, dynamic)


def _llama(_: Tensors) -> Export:
    from transformers import LlamaConfig, LlamaForCausalLM

    from .decoding import LLAMA

    return decoder(LlamaForCausalLM(LlamaConfig(**LLAMA)), LLAMA["num_hidden_layers"])


def _encoder(repository: str, _: Tensors) -> Export:
    from transformers import BertModel

    model = pretrained(BertModel, repository)
    module = Adapter(model, lambda *arguments: encode(*arguments)[0])
    return Export(module, [], ["last_hidden_state"])


def _resnet50(_: Tensors) -> Export:
    import timm

    model = timm.create_model("hf_hub:timm/resnet50.a1_in1k", pretrained=True)
    return Export(model, [], ["logits"])


def _yolov8n(inputs: Tensors) -> Export:
    """Up to the decoded boxes and scores, as Ultralytics exports it by default."""
    model = untrained_yolov8n()
    model.model[-1].export, model.model[-1].format = True, "onnx"
    seed_weights(model, torch.from_numpy(inputs["image"]), shift=1)
    return Export(model.fuse(verbose=False), [], ["predictions"], traced=True)


_EXPORTS: dict[str, Callable[[Tensors], Export]] = {
    "resnet50": _resnet50,
    "yolov8n": _yolov8n,
    "minilm": partial(_encoder, "sentence-transformers/all-MiniLM-L6-v2"),
    "bert": partial(_encoder, "google-bert/bert-base-uncased"),
    "gpt2": lambda _: gpt2(dynamic=False),
    "llama": _llama,
}


def _for_arguments(export: Export, axes: list[Any]) -> Any:
    """An adapter's inputs are one variadic argument."""
    if not axes:
        return None
    return (tuple(axes),) if isinstance(export.module, Adapter) else tuple(axes)


def write(export: Export, example: Tensors, path: Path) -> None:
    options: dict[str, Any]
    if export.traced:
        options = {"dynamo": False, "dynamic_axes": dict(zip(example, export.axes, strict=False))}
    else:
        options = {"dynamic_shapes": _for_arguments(export, export.axes), "external_data": False}
    inputs = tuple(map(torch.from_numpy, example.values()))
    names = {"input_names": list(example), "output_names": export.outputs}
    torch.onnx.export(export.module.eval(), inputs, path, **names, **options, verbose=False)


def save_program(export: Export, example: Tensors, path: Path) -> None:
    axes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in export.axes]
    inputs = tuple(map(torch.from_numpy, example.values()))
    shapes = _for_arguments(export, axes)
    program = torch.export.export(export.module.eval(), inputs, dynamic_shapes=shapes)
    torch.export.save(program, path)


def _check(export: Export, samples: list[Tensors], path: Path) -> None:
    """Some releases of the exporter write a wrong graph, on which every engine could then agree."""
    import onnx

    onnx.checker.check_model(path)
    for inputs in samples:
        results = export.module(*map(torch.from_numpy, inputs.values()))
        results = results if isinstance(results, tuple) else (results,)
        for (name, actual), result in zip(
            run_reference(path, inputs).items(), results, strict=True
        ):
            if (error := relative_error(actual, result.numpy())) > TOLERANCE:
                sys.exit(f"error: '{name}' of {path.name} differs from PyTorch by {error:.1e}")


def save(define: Callable[[Tensors], Export], path: Path) -> None:
    """Traces the first of the samples on stdin. An ONNX file is checked on all of them."""
    samples = pickle.load(sys.stdin.buffer)
    torch.manual_seed(0)
    with torch.no_grad():
        export = define(samples[0])
        if path.suffix == ".onnx":
            write(export, samples[0], path)
            _check(export, samples, path)
        else:
            save_program(export, samples[0], path)


if __name__ == "__main__":
    save(_EXPORTS[sys.argv[1]], Path(sys.argv[2]))
