"""The examples on tiny models that are made here. ../pretrained runs their default ones."""

import numpy as np
import pytest
import torch

from test.examples.running import TRANSFORMERS, run_example, use_transformers
from test.harness import call

TEXTS = ["the cat sat", "rain fell", "the cat sat on a mat and slept", "a dog ran in the park"]
WORDS = ["[PAD]", "[UNK]", *dict.fromkeys(" ".join(TEXTS).split())]
COLOURS = {"red": (200, 40, 40), "forest green": (40, 160, 40), "蓝": (40, 40, 200)}


@pytest.fixture
def transformers():
    torch.manual_seed(0)
    return use_transformers()


def save(network, folder, transformers):
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]").save_pretrained(
        folder
    )
    network.eval().save_pretrained(folder)
    return folder


def ids_of(text):
    return torch.tensor([[WORDS.index(word) for word in text.split()]])


def test_jpegs_calibrate_a_classifier_that_cpp_runs(transformers, tmp_path):
    from PIL import Image

    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[16], depths=[1], id2label=dict(enumerate(COLOURS))
    )
    network = transformers.ResNetForImageClassification(config)
    labels = torch.arange(24) % 3
    noise = 25 * torch.randn(24, 32, 48, 3)
    photos = (torch.tensor(list(COLOURS.values()))[labels, None, None] + noise).clamp(0, 255)
    images = ((photos / 255 - 0.45) / 0.225).permute(0, 3, 1, 2).contiguous()
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(images).logits, labels).backward()
        optimizer.step()
    network.eval().save_pretrained(tmp_path / "model")
    (tmp_path / "photos").mkdir()
    paths = [tmp_path / ("photos" if i >= 3 else "") / f"{i}.JPG" for i in range(len(photos))]
    for photo, path in zip(photos, paths, strict=True):
        Image.fromarray(photo.byte().numpy()).save(path)

    module = tmp_path / "classifier.ingot"
    options = ["--model", tmp_path / "model", "--size", 32, "-o", module]
    run_example("classify/quantize.py", tmp_path / "photos", *options, needs=TRANSFORMERS)
    assert "int8" in call("ingot", "inspect", module).stdout
    lines = call("classify", module, *paths[:3]).stdout.splitlines()
    assert [line.split(": ")[-1].rpartition(" (")[0] for line in lines] == list(COLOURS)
    assert "cannot read" in call("classify", module, module, status=1).stderr


def test_embeddings_rank_as_eager_pytorch_does(transformers, tmp_path):
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
    encoder = transformers.BertModel(
        transformers.BertConfig(vocab_size=len(WORDS), num_hidden_layers=1, **sizes)
    )
    folder = save(encoder, tmp_path, transformers)
    printed = run_example("embed.py", "--model", folder, *TEXTS, needs=TRANSFORMERS)

    with torch.no_grad():
        query, *others = (encoder(ids_of(text)).last_hidden_state.mean(1) for text in TEXTS)
    cosines = [torch.cosine_similarity(query, other).item() for other in others]
    expected = sorted(zip(cosines, TEXTS[1:], strict=True), reverse=True)
    ranked = [line.split("  ") for line in printed.splitlines()]
    assert [text for _, text in ranked] == [text for _, text in expected]
    np.testing.assert_allclose([float(x) for x, _ in ranked], [x for x, _ in expected], atol=1e-4)


def test_generation_with_a_cache_equals_generation_without(transformers, tmp_path):
    sizes = {"n_embd": 32, "n_head": 2, "n_layer": 2, "n_positions": 32, "initializer_range": 0.5}
    network = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(
            vocab_size=len(WORDS), bos_token_id=None, eos_token_id=None, **sizes
        )
    )
    options = ["--model", save(network, tmp_path, transformers), "--tokens", 100]
    printed = run_example("generate.py", "the cat sat", *options, needs=TRANSFORMERS)

    ids = ids_of("the cat sat")
    while ids.shape[1] < sizes["n_positions"]:
        ids = torch.cat([ids, network(ids).logits[:, -1:].argmax(-1)], 1)
    assert len(ids[0, 3:].unique()) > 3
    assert printed.split() == [WORDS[token] for token in ids[0]]
