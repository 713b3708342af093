"""Real inputs, drawn with fixed seeds from the photographs and the text that are already installed.

Calibration and evaluation share no pixel and no sentence.
"""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from ..models import Tensors, normalised, tokenize

if TYPE_CHECKING:
    from PIL.Image import Image

Split = Literal["calibration", "evaluation"]

#: Each split has five photographs in colour and three in grey.
PHOTOGRAPHS = {
    "calibration": [
        *("astronaut.png", "coffee.png", "china.jpg", "hubble_deep_field.jpg", "ihc.png"),
        *("camera.png", "grass.png", "moon.png"),
    ],
    "evaluation": [
        *("chelsea.png", "motorcycle_left.png", "flower.jpg", "rocket.jpg", "retina.jpg"),
        *("coins.png", "brick.png", "gravel.png"),
    ],
}
IMAGES = {"calibration": 128, "evaluation": 256}
SIDE = 224

#: The detector's classes, as outlines in the unit square.
_TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)
SHAPES = {
    "rectangle": np.array([(0, 0), (1, 0), (1, 1), (0, 1)]),
    "ellipse": np.stack([np.cos(_TURN), np.sin(_TURN)], axis=1) / 2 + 0.5,
    "triangle": np.array([(0.5, 0), (1, 1), (0, 1)]),
    "diamond": np.array([(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)]),
}

#: The tokens that the language model reads at once.
WINDOW = 128


def _generator(split: Split) -> np.random.Generator:
    return np.random.default_rng(list(IMAGES).index(split))


@functools.cache
def _open(file: str) -> "Image":
    """Reads the packages' own files, since their loaders would download one that is missing."""
    import skimage
    import sklearn
    from PIL import Image

    path = Path(skimage.__file__).parent / "data" / file
    if not path.exists():
        path = Path(sklearn.__file__).parent / "datasets" / "images" / file
    return Image.open(path).convert("RGB")


def _cut(
    image: "Image", extent: tuple[float, float], size: tuple[int, int], random: np.random.Generator
) -> "Image":
    """A region of `extent`, anywhere in the image, scaled to `size`."""
    left, top = random.uniform(0, np.subtract(image.size, extent))
    return image.resize(size, box=(left, top, left + extent[0], top + extent[1]))


def _crop(file: str, random: np.random.Generator, side: int = SIDE) -> "Image":
    """A square of 35% to 100% of a photograph's shorter side, mirrored half of the time."""
    from PIL import ImageOps

    extent = random.uniform(0.35, 1) * min(_open(file).size)
    crop = _cut(_open(file), (extent, extent), (side, side), random)
    return ImageOps.mirror(crop) if random.random() < 0.5 else crop


def _planes(image: "Image") -> NDArray[np.float64]:
    return np.asarray(image, np.float64).transpose(2, 0, 1) / 255


def crops(split: Split) -> Iterator[Tensors]:
    random, files = _generator(split), PHOTOGRAPHS[split]
    for index in range(IMAGES[split]):
        yield normalised(_planes(_crop(files[index % len(files)], random)))


def _central_ink(strip: "Image") -> float:
    """Is greatest where a line of text runs along the middle."""
    rows = _planes(strip).mean(axis=(0, 2))
    return float(rows.mean() - rows[12:-12].mean())


def strips(split: Split) -> Iterator[Tensors]:
    """Strips of print and of handwriting, half of them upside down, from -1 to 1.

    There are only two such photographs, so each split has one half of both.
    """
    random = _generator(split)
    for index in range(IMAGES[split]):
        image = _open("text.png" if index % 4 == 0 else "page.png")
        middle = image.width // 2
        left = 0 if split == "calibration" else middle
        half = image.crop((left, 0, left + middle, image.height))
        height = random.uniform(14, 22) * (2 if index % 4 == 0 else 1)
        tries = [_cut(half, (4 * height, height), (192, 48), random) for _ in range(8)]
        strip = max(tries, key=_central_ink).rotate(180 * random.integers(2))
        yield {"x": np.ascontiguousarray(_planes(strip)[None] * 2 - 1, np.float32)}


def collage(split: Split, random: np.random.Generator) -> tuple[Tensors, NDArray[np.float32]]:
    """A crop, with a shape cut from another photograph pasted into each quarter.

    Also gives a row for each shape: its class, its centre and its size, as shares of the side.
    """
    from PIL import Image, ImageDraw

    background, *others = random.permutation(PHOTOGRAPHS[split]).tolist()
    scene, labels = _crop(background, random), []
    for quarter, file in zip(np.ndindex(2, 2), others, strict=False):
        size = random.uniform(0.2, 0.5, 2)
        corner = np.divide(quarter, 2) + random.uniform(0, 0.5 - size)
        kind = random.integers(len(SHAPES))
        outline = (corner + list(SHAPES.values())[kind] * size) * SIDE
        mask = Image.new("1", scene.size)
        ImageDraw.Draw(mask).polygon(outline.flatten().tolist(), fill=1)
        scene.paste(_crop(file, random), mask=mask)
        labels.append([kind, *(corner + size / 2), *size])
    return normalised(_planes(scene)), np.array(labels, np.float32)


def collages(split: Split) -> Iterator[Tensors]:
    random = _generator(split)
    for _ in range(IMAGES[split] // 2):
        yield collage(split, random)[0]


def _paragraphs() -> list[str]:
    """The prose of Python's language reference, each paragraph once, without code and tables."""
    from pydoc_data.topics import topics

    blocks = (block for _, text in sorted(topics.items()) for block in text.split("\n\n"))
    prose = (" ".join(block.split()) for block in blocks if re.match(r"[A-Z][a-z]* \w", block))
    return list(dict.fromkeys(text for text in prose if text.endswith(".")))


def sentences(split: Split) -> Iterator[Tensors]:
    """128 or 512 sentences in batches of four, each batch padded to its longest."""
    found = (part for text in _paragraphs() for part in re.split(r"(?<=\.) (?=[A-Z])", text))
    usable = sorted({sentence for sentence in found if 6 <= len(sentence.split()) <= 30})
    shuffled = np.random.default_rng(0).permutation(usable).tolist()
    chosen = shuffled[:128] if split == "calibration" else shuffled[128:640]
    for start in range(0, len(chosen), 4):
        yield tokenize(chosen[start : start + 4])


def passages(split: Split) -> Iterator[Tensors]:
    """32 windows of running text in GPT-2's tokens, spread over one half of the reference."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    file = hf_hub_download("distilbert/distilgpt2", "tokenizer.json")
    ids = np.array(Tokenizer.from_file(file).compile().encode("\n".join(_paragraphs())).ids)
    half = np.array_split(ids, 2)[split == "evaluation"]
    for stretch in np.array_split(half, 32):
        yield {"input_ids": stretch[None, :WINDOW].astype(np.int64)}
