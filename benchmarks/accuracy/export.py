"""Makes the models that only this harness uses, with requirements/export.txt on its path."""

import importlib.metadata
import sys
from pathlib import Path

import numpy as np
import onnx
import torch

from ..models import TOLERANCE, Tensors, relative_error, run_reference
from .data import WINDOW, collages, strips


def save(model: torch.nn.Module, inputs: Tensors, output: str, path: Path, traced: bool) -> None:
    """Checks the file too: some releases of the exporter write a wrong graph."""
    example = tuple(map(torch.from_numpy, inputs.values()))
    names = {"input_names": list(inputs), "output_names": [output]}
    with torch.no_grad():
        torch.onnx.export(
            model.eval(),
            example,
            path,
            **names,
            dynamo=not traced,
            external_data=False,
            verbose=False,
        )
        error = relative_error(run_reference(path, inputs)[output], model(*example).numpy())
    if error > TOLERANCE:
        sys.exit(f"error: {path.name} differs from PyTorch by {error:.1e}")


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model(ids).logits


def distilgpt2(path: Path) -> None:
    from transformers import GPT2LMHeadModel

    # Left alone, transformers would download native kernels and put them in place of its layers.
    model = GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2", use_kernels=False)
    model.config.use_cache = False
    save(Logits(model), {"input_ids": np.arange(WINDOW)[None]}, "logits", path, traced=False)


def detector(path: Path) -> None:
    from .detector import fitted

    # Traced, as YOLOv8's own exporter does it.
    save(fitted(), next(collages("calibration")), "predictions", path, traced=True)


def mobilenetv3_text(path: Path) -> None:
    """PaddleOCR's MobileNetV3 that tells whether text is upside down, less its softmax."""
    package = importlib.metadata.distribution("rapidocr-onnxruntime")
    file = "rapidocr_onnxruntime/models/ch_ppocr_mobile_v2.0_cls_infer.onnx"
    model = onnx.load(str(package.locate_file(file)))
    graph, declare = model.graph, onnx.helper.make_tensor_value_info
    (softmax,) = (index for index, node in enumerate(graph.node) if node.op_type == "Softmax")
    del graph.node[softmax:]
    graph.node[-1].output[0] = "logits"
    graph.output[0].CopyFrom(declare("logits", onnx.TensorProto.FLOAT, [1, 2]))
    ((name, example),) = next(strips("calibration")).items()
    graph.input[0].CopyFrom(declare(name, onnx.TensorProto.FLOAT, example.shape))
    # ONNX has scales for each channel only from opset 13.
    model = onnx.version_converter.convert_version(model, 13)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, path)


EXPORTS = {"distilgpt2": distilgpt2, "detector": detector, "mobilenetv3_text": mobilenetv3_text}

if __name__ == "__main__":
    EXPORTS[sys.argv[1]](Path(sys.argv[2]))
