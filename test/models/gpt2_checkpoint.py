"""Saves distilgpt2 as a graph without weights, as shards, and as the logits that it gives."""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import GPT2LMHeadModel

from benchmarks.architectures import pretrained


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids):
        return self.model(ids, use_cache=False).logits


@torch.no_grad()
def main(folder, *prompt):
    folder, ids = Path(folder), torch.tensor([list(map(int, prompt))])
    model = pretrained(GPT2LMHeadModel, "distilbert/distilgpt2").eval()
    np.save(folder / "logits.npy", Logits(model)(ids).numpy())
    model.save_pretrained(folder / "sharded", max_shard_size="100MB")
    with torch.device("meta"):
        empty = Logits(GPT2LMHeadModel(model.config)).eval()
    torch.export.save(torch.export.export(empty, (ids.to("meta"),)), folder / "empty.pt2")


if __name__ == "__main__":
    main(*sys.argv[1:])
