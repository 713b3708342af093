"""A published checkpoint, with tied weights, fills a model that was exported without any."""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.models import TOLERANCE, relative_error, run_with_exporters
from test.harness import Module

from .zoo import gpt2_tokens


def test_distilgpt2_from_the_hub_and_from_shards(tmp_path):
    ids = gpt2_tokens("The best way to learn a language is")
    run_with_exporters("test.models.gpt2_checkpoint", tmp_path, *ids[0])
    assert len(list((tmp_path / "sharded").glob("*.safetensors"))) > 1
    published = Path(hf_hub_download("distilbert/distilgpt2", "model.safetensors")).parent
    for weights in tmp_path / "sharded", published:
        module = Module(tmp_path / "empty.pt2", tmp_path, "--weights", weights)
        assert not module.warnings
        error = relative_error(module.run({"ids": ids})["output"], np.load(tmp_path / "logits.npy"))
        print(f"[relative L2 error {error:.1e}]", end=" ")
        assert error <= TOLERANCE
