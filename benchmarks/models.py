"""The pretrained models and their real inputs, shared by the benchmark and test/models.

Models are downloaded from huggingface.co and exported once, into .cache/models/. Frameworks are
imported where they are used, so that a run over cached files does not wait for them.
"""

import math
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("INGOT_BUILD", ROOT / "build"))
CACHE = ROOT / ".cache" / "models"

#: The largest relative L2 error that counts as the same result in f32.
TOLERANCE = 1e-4

MINILM_REPOSITORY = "Xenova/all-MiniLM-L6-v2"

Tensors = dict[str, NDArray[Any]]


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """The L2 norm of the difference over that of `expected`; infinite for a NaN or a misfit."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    reference = expected.astype(np.float64)
    # np.linalg.norm would wake the BLAS threads, which then spin beside the engine being timed.
    error = np.sqrt(np.square(actual - reference).sum() / np.square(reference).sum())
    return math.inf if np.isnan(error) else float(error)


def run_reference(model: Path, inputs: Tensors) -> Tensors:
    """Runs a model on ONNX Runtime, whose results everything else is held to."""
    import onnxruntime

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def pixels(name: str, height: int, width: int, margin: int = 0) -> NDArray[np.float64]:
    """One of scikit-image's photographs, channels first, from 0 to 1, less a margin all round."""
    import skimage.data
    from PIL import Image, ImageOps

    image = Image.fromarray(getattr(skimage.data, name)())
    fitted = ImageOps.fit(
        image, (width + 2 * margin, height + 2 * margin), Image.Resampling.BICUBIC
    )
    cropped = np.asarray(fitted)[margin : margin + height, margin : margin + width]
    return np.asarray(cropped.transpose(2, 0, 1) / 255, np.float64)


def normalised(image: NDArray[np.float64]) -> Tensors:
    """An ImageNet model's input, for an image with channels first, from 0 to 1."""
    mean, deviation = np.reshape([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], (2, 3, 1, 1))
    return {"image": np.ascontiguousarray(((image - mean) / deviation)[None], np.float32)}


def photograph(name: str, height: int = 224, width: int = 224) -> Tensors:
    """A photograph, cropped and normalised as ImageNet models expect."""
    return normalised(pixels(name, height, width, margin=6))


def tokenize(sentences: Sequence[str], length: int | None = None) -> Tensors:
    """MiniLM's inputs, cut or padded to `length` tokens, or else padded to the longest."""
    from tokenizers import Padding, Tokenizer, Truncation

    path = cached("minilm-tokenizer.json", partial(_download_minilm, "tokenizer.json"))
    tokenizer = Tokenizer.from_file(str(path)).compile()
    rows = tokenizer.encode_batch(
        list(sentences),
        padding=Padding(length=length),
        truncation=None if length is None else Truncation(length),
    )
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
    }


def long_text() -> str:
    """Running English of some 2,000 tokens: the project's licence."""
    return (ROOT / "LICENSE").read_text()


def cached(name: str, write: Callable[[Path], None], folder: Path = CACHE) -> Path:
    """Makes a file once. It takes its name only when `write` has finished, checks included."""
    path = folder / name
    if not path.exists():
        print(f"Preparing {path.relative_to(ROOT)}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_stem(f"{path.stem}-unfinished")
        write(unfinished)
        unfinished.rename(path)
    return path


def run_with_exporters(module: str, *arguments: object, **options: Any) -> Any:
    """Runs a module in a process that sees the packages of requirements/export.txt."""
    environment = os.environ | {"PYTHONPATH": str(Path(sys.prefix) / "exporters")}
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=environment, check=True, **options)


def _download_minilm(file: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(MINILM_REPOSITORY, file), path)


def _export_timm(name: str, path: Path) -> None:
    import timm

    export_classifier(timm.create_model(f"hf_hub:timm/{name}", pretrained=True).eval(), name, path)


def export_classifier(model: Any, name: str, path: Path) -> None:
    import onnx
    import torch

    inputs = photograph("chelsea")
    image = torch.from_numpy(inputs["image"])
    if path.suffix == ".pt2":
        from .named import Classifier

        torch.export.save(torch.export.export(Classifier(model).eval(), (image,)), path)
        return
    torch.onnx.export(
        model,
        (image,),
        path,
        input_names=["image"],
        output_names=["logits"],
        external_data=False,
        verbose=False,
    )

    # Some releases of the exporter write a wrong graph, on which every engine could then agree.
    onnx.checker.check_model(path, full_check=True)
    with torch.no_grad():
        error = relative_error(run_reference(path, inputs)["logits"], model(image).numpy())
    if error > TOLERANCE:
        raise RuntimeError(f"the export of {name} differs from PyTorch by {error:.1e}")


@dataclass(frozen=True)
class Model:
    """A model as an ONNX file, and the input that it is timed on."""

    name: str
    write: Callable[[Path], None]
    inputs: Callable[[], Tensors]

    def path(self, suffix: str = ".onnx") -> Path:
        """The models that PyTorch defines can also be had as a `.pt2`."""
        return cached(self.name + suffix, self.write)

    def weight_bytes(self) -> int:
        import onnx

        weights = onnx.load(self.path()).graph.initializer
        return sum(onnx.numpy_helper.to_array(weight).nbytes for weight in weights)


MODELS = {
    model.name: model
    for model in (
        Model("resnet18", partial(_export_timm, "resnet18.a1_in1k"), lambda: photograph("chelsea")),
        Model("resnet50", partial(_export_timm, "resnet50.a1_in1k"), lambda: photograph("chelsea")),
        Model(
            "minilm",
            partial(_download_minilm, "onnx/model.onnx"),
            lambda: tokenize([long_text()], length=128),
        ),
    )
}
