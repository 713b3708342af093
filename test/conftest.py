"""What makes every test cheaper. This runs before NumPy is imported."""

import gc
import os

# The tests already fill all cores, on which idle BLAS threads would spin.
for variable in "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
    os.environ.setdefault(variable, "1")


def pytest_collection_finish():
    """Otherwise each full collection walks every module and every case again."""
    gc.freeze()
