"""Saves distilgpt2 with its cache as tensors, and prints the tokens that transformers generates."""

import json
import sys

import torch
from transformers import DynamicCache, GPT2LMHeadModel

from benchmarks.architectures import pretrained


class Step(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, past):
        cache = DynamicCache(config=self.model.config)
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, layer)
        logits = self.model(ids, cache=cache).logits
        present = [t for layer in cache.layers for t in (layer.keys, layer.values)]
        return {"logits": logits, "present": present}


@torch.no_grad()
def main(path, count, *prompt):
    model = pretrained(GPT2LMHeadModel, "distilbert/distilgpt2").eval()
    ids = torch.tensor([list(map(int, prompt))])
    past = [torch.zeros(1, 12, 3, 64) for _ in range(2 * model.config.n_layer)]
    length, earlier = torch.export.Dim("length", max=512), torch.export.Dim("earlier", max=512)
    shapes = {"ids": {1: length}, "past": [{2: earlier}] * len(past)}
    program = torch.export.export(Step(model).eval(), (ids, past), dynamic_shapes=shapes)
    torch.export.save(program, path)
    text = model.generate(ids, max_new_tokens=int(count), do_sample=False)
    print(json.dumps(text[0, len(prompt) :].tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
