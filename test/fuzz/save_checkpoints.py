"""Writes small checkpoints of each format and layout into a folder. It needs PyTorch."""

import json
import pickle
import sys
from pathlib import Path

import torch
from checkpoints import Net, arrays, mindspore_file, paddle_slices, prefixed
from safetensors.torch import save_file


def main(folder):
    state = torch.nn.BatchNorm1d(2).state_dict()
    memory = torch.arange(24.0)
    views = {"a": memory[3:15].view(3, 4).t(), "b": memory[1].expand(3), "c": memory[::5]}
    dtypes = torch.half, torch.bfloat16, torch.double, torch.float8_e5m2, torch.int8, torch.bool
    typed = {str(dtype)[6:]: torch.ones(2).to(dtype) for dtype in dtypes}
    odd = {"p": torch.nn.Parameter(memory[:2]), "sparse": torch.eye(2).to_sparse()}
    nested = {"state_dict": prefixed("module.", state), "ema": [state], "epoch": 3, "lr": 0.1}
    for index, saved in enumerate([state, views, typed, odd, nested, {"model": Net()}]):
        torch.save(saved, folder / f"{index}.pt", pickle_protocol=2 + index % 4)
        torch.save(saved, folder / f"{index}.pth", _use_new_zipfile_serialization=False)
    save_file(typed, folder / "typed.safetensors", {"tied": "bool"})
    save_file(dict(state), folder / "mindspore.safetensors", {"format": "ms"})
    for protocol in 2, 4, 5:
        sliced = paddle_slices(arrays(state), "weight", 2)
        (folder / f"{protocol}.pdparams").write_bytes(pickle.dumps(sliced, protocol))
    (folder / "plain.ckpt").write_bytes(mindspore_file(arrays(state)))
    (folder / "pieces.ckpt").write_bytes(mindspore_file(arrays(state), piece=4, crc=True))

    (shards := folder / "shards").mkdir()
    index = {"weight_map": {"weight": "1.safetensors", "bias": "2.safetensors"}}
    (shards / "model.safetensors.index.json").write_text(json.dumps(index))
    for name, shard in index["weight_map"].items():
        save_file({name: state[name]}, shards / shard)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
