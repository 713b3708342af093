"""Sentence embeddings: ranks sentences by how near their meaning is to a query's.

python embed.py "Where is my parcel?" "Track your delivery" "Reset your password"
"""

import argparse

import torch
from transformers import AutoModel, AutoTokenizer

import ingot


class Embedder(torch.nn.Module):  # type: ignore[misc]
    """The mean of a sentence's tokens, scaled to unit length."""

    def __init__(self, encoder: torch.nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        tokens = self.encoder(ids, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((tokens * mask[..., None]).sum(1))


def compile_embedder(name: str) -> tuple[ingot.Model, int]:
    """One model for any number of sentences, and the most tokens that each may have."""
    encoder = AutoModel.from_pretrained(name, use_kernels=False)
    longest = encoder.config.max_position_embeddings
    axes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=longest)}
    example = torch.ones(2, 8, dtype=torch.int64), torch.ones(2, 8, dtype=torch.int64)
    return ingot.compile(Embedder(encoder).eval(), example, {"ids": axes, "mask": axes}), longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument(
        "--model",
        default="sentence-transformers/all-MiniLM-L6-v2",
        help="a hub's name, or a folder",
    )
    options = parser.parse_args()

    model, longest = compile_embedder(options.model)
    tokenize = AutoTokenizer.from_pretrained(options.model)
    texts = [options.query, *options.sentences]
    tokens = tokenize(texts, padding=True, truncation=True, max_length=longest, return_tensors="np")
    embeddings = model(tokens["input_ids"], tokens["attention_mask"])

    similarities = embeddings[1:] @ embeddings[0]
    for index in similarities.argsort()[::-1]:
        print(f"{similarities[index]:.4f}  {options.sentences[index]}")


if __name__ == "__main__":
    main()
