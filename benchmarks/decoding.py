"""Tokens a second of a small Llama-style model with 4-bit weights, against the limit of memory."""

import argparse
import statistics
import time
from functools import partial
from pathlib import Path

from . import report
from .compiler import compile_model
from .roofline import Gauge
from .runtime import Context
from .suite import exported, step
from .timing import watching_load

#: The sizes of SmolLM2-135M. The weights are seeded.
LLAMA = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "head_dim": 64,
    "max_position_embeddings": 8192,
}
_LAYERS, _HEADS, _SIZE = (
    LLAMA[key] for key in ("num_hidden_layers", "num_key_value_heads", "head_dim")
)
MODEL = exported("llama-135m", "llama", partial(step, _LAYERS, (2, _HEADS, 5, _SIZE), 3))
_CONTEXTS, _CHUNK = (128, 2048), 128


def _feed(context: Context, past: int, length: int) -> float:
    context.bind(step(0, (1, _HEADS, past, _SIZE), length), {})
    start = time.perf_counter()
    context.run()
    return time.perf_counter() - start


def measure_decoding(options: argparse.Namespace, folder: Path) -> None:
    flags = ["--quantize", "w4", "--dim", "batch=1", "--state", "present.*=past_key_values.*"]
    compiled = compile_model(MODEL.path(), folder / "llama.ingot", *flags)
    bandwidth = Gauge(folder).bytes
    # A token reads all weights once, but for the table of embeddings. Each takes half a byte, and
    # each group of 32 has a scale of four bytes and a zero point of one.
    table_bytes = 4 * LLAMA["vocab_size"] * LLAMA["hidden_size"]
    weight_bytes = (MODEL.weight_bytes() - table_bytes) / 4 * (1 / 2 + 5 / 32)
    print(report.heading(["Context", "Threads"], ["Tokens a second", "Limit of one core", "Share"]))
    for length in _CONTEXTS:
        cache_bytes = 2 * _LAYERS * _HEADS * _SIZE * 4 * length
        limit = bandwidth / (weight_bytes + cache_bytes)
        for threads in options.threads:
            with watching_load(), Context(compiled.module, threads) as context:
                for past in range(0, length, _CHUNK):
                    _feed(context, past, _CHUNK)
                seconds = [_feed(context, length + i, 1) for i in range(options.rounds)]
            rate = 1 / statistics.median(seconds)
            print(
                report.row([length, threads, f"{rate:.0f}", f"{limit:.0f}", f"{rate / limit:.0%}"])
            )
