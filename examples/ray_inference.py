"""Batch inference with Ray Data: classifies the demo's digits on two workers.

Ray pickles the compiled model, so the workers need the `ingot` package but no file.
"""

import argparse
import contextlib
import os
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import digits
import ingot

WORKERS = 2
Batch = dict[str, NDArray[Any]]


class Classifier:
    """Ray makes one on each worker, and calls it for each of that worker's batches."""

    def __init__(self, model: ingot.Model) -> None:
        self.model = model

    def __call__(self, batch: Batch) -> Batch:
        rows = batch["row"]
        return {
            "row": rows,
            "scores": self.model(batch["image"]),
            "worker": np.full(len(rows), os.getpid()),
        }


def classify(model: ingot.Model, images: NDArray[np.float32]) -> Batch:
    """Gives the rows in the order in which they were finished."""
    import ray

    items = [{"row": row, "image": image} for row, image in enumerate(images)]
    results = ray.data.from_items(items, override_num_blocks=16).map_batches(
        Classifier,
        fn_constructor_args=(model,),
        compute=ray.data.ActorPoolStrategy(size=WORKERS),
        batch_size=64,
        num_cpus=1,
    )
    batches = list(results.iter_batches(batch_size=None))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


@contextlib.contextmanager
def local_cluster() -> Iterator[None]:
    """A cluster that listens on loopback, and talks to no other host."""
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as folder:
        # Even with statistics off, Ray asks the clouds' metadata services where it is running,
        # unless it finds this file in the home folder.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(
            PYTHONUSERBASE=site.getuserbase(),
            HOME=folder,
            RAY_USAGE_STATS_ENABLED="0",
            # Despite its name, this keeps Ray to loopback on Linux too. It is read on import.
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        )
        import ray

        ray.init(
            address="local",
            num_cpus=WORKERS,
            include_dashboard=False,
            object_store_memory=128 << 20,
            _temp_dir=folder,
        )
        try:
            yield
        finally:
            ray.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, help="write the rows to this .npz file")
    output = parser.parse_args().output

    # Each worker has one core. For unlike machines, add cpu="x86-64-v3".
    model = ingot.compile(digits.MODEL, threads=1)
    _, (images, labels) = digits.load()
    with local_cluster():
        result = classify(model, images)

    right = np.mean(result["scores"].argmax(axis=1) == labels[result["row"]])
    workers = len(set(result["worker"]))
    print(f"{len(result['row'])} rows from {workers} workers, {right:.1%} right")
    if output:
        np.savez(output, allow_pickle=False, **result)


if __name__ == "__main__":
    main()
