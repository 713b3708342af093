"""Text generation with GPT-2's family: the key/value cache stays inside a context.

python generate.py "The best way to learn a language is"
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer, DynamicCache, GPT2LMHeadModel

import ingot


class Step(torch.nn.Module):  # type: ignore[misc]
    """Takes new tokens and the cache, and gives the next token's logits and the longer cache."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: torch.Tensor, past: list[torch.Tensor]) -> dict[str, Any]:
        cache = DynamicCache(config=self.network.config)
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.network(ids, cache=cache, logits_to_keep=1).logits
        present = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
        return {"logits": logits, "present": present}


def compile_step(network: Any) -> ingot.Model:
    """One model serves the prompt and every later token, since both lengths are dynamic."""
    config = network.config
    shape = 1, config.n_head, 3, config.n_embd // config.n_head
    past = [torch.zeros(shape) for _ in range(2 * config.n_layer)]
    new, earlier = (torch.export.Dim(name, max=config.n_positions) for name in ("new", "earlier"))
    return ingot.compile(
        Step(network).eval(),
        (torch.zeros(1, 4, dtype=torch.int64), past),
        {"ids": {1: new}, "past": [{2: earlier}] * len(past)},
        state={"present.*": "past.*"},
    )


def generate(model: ingot.Model, prompt: list[int], count: int, end: int) -> Iterator[int]:
    """Greedy. After the prompt, each call takes one token, and the context remembers the rest."""
    context, ids = model.context(), prompt
    for _ in range(count):
        ids = [int(context(np.array([ids], np.int64))["logits"].argmax())]
        if ids[0] == end:
            return
        yield ids[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=40, help="the most to add")
    parser.add_argument(
        "--model", default="distilbert/distilgpt2", help="a hub's name, or a folder"
    )
    options = parser.parse_args()

    network = GPT2LMHeadModel.from_pretrained(options.model, use_kernels=False)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    ids = tokenizer.encode(options.prompt)
    room = network.config.n_positions - len(ids)
    if not ids or room <= 0:
        parser.error(f"the prompt must have 1 to {network.config.n_positions - 1} tokens")
    count, end = min(options.tokens, room), network.config.eos_token_id
    print(tokenizer.decode([*ids, *generate(compile_step(network), ids, count, end)]))


if __name__ == "__main__":
    main()
