"""Exports narrow forms of real architectures, with random weights, to the folder it is given."""

import sys
from pathlib import Path

import torch
import torchvision
import transformers

from benchmarks.architectures import BATCH, TOKENS, Adapter, Export, save_program, write

from .zoo import narrow_inputs


def bert():
    def call(model, ids, mask):
        return model(input_ids=ids, attention_mask=mask).to_tuple()

    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
    config = transformers.BertConfig(vocab_size=100, num_hidden_layers=2, **sizes)
    return Adapter(transformers.BertModel(config), call), [TOKENS] * 2, ["tokens", "pooled"]


def gpt2():
    """The classifier pools each sample's last token."""

    def call(model, ids, mask):
        return model(ids, attention_mask=mask, use_cache=False).logits

    sizes = {"n_embd": 32, "n_layer": 2, "n_head": 2, "vocab_size": 100}
    config = transformers.GPT2Config(pad_token_id=0, bos_token_id=1, eos_token_id=1, **sizes)
    model = transformers.GPT2ForSequenceClassification(config)
    return Adapter(model, call), [TOKENS] * 2, ["logits"]


def resnet():
    return torchvision.models.resnet18(), [BATCH], ["logits"]


@torch.no_grad()
def main(folder):
    torch.manual_seed(0)
    for make in (bert, gpt2, resnet):
        export, example = Export(*make()), narrow_inputs(make.__name__, 2)
        save_program(export, example, folder / f"{make.__name__}.pt2")
        write(export, example, folder / f"{make.__name__}.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
