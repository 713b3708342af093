"""Threads, the GIL and fork."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from test.python import samples

SQUARE = "g (float[n, n] x) => (float[n, n] y) { y = MatMul (x, x) }"


def test_threads_share_a_model(lookup):
    def work(seed):
        random = np.random.default_rng(seed)
        for length in random.integers(0, 20_000, 50):
            ids, bias = random.integers(0, 4, length), random.random(length, np.float32)
            np.testing.assert_array_equal(lookup(ids, bias)[0], np.float32(ids * 10) + bias)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_python_goes_on_during_a_run_and_finds_the_context_taken(onnx_file):
    """A context is taken only inside the extension, so with the GIL held nobody could see that."""
    context = ingot.compile(onnx_file(SQUARE), threads=1).context()
    x, seen = np.ones((512, 512), np.float32), threading.Event()

    def work():
        for _ in range(2000):
            if not seen.is_set():
                context(x)

    worker = threading.Thread(target=work)
    worker.start()
    with pytest.raises(ingot.InvalidArgumentError, match="in another thread's call"):
        while worker.is_alive():
            context.reset()
    seen.set()
    worker.join()


def test_children_run_and_compile_after_a_fork_amid_calls(onnx_file):
    """The parent also has to exit cleanly, with a daemon thread in a call."""
    script = """
        import os, sys, threading, numpy, ingot
        model = ingot.compile(sys.argv[1], threads=2)
        context = model.context()
        x = numpy.ones((200, 200), numpy.float32)
        context(x)

        def work():
            while True:
                model(x)

        threading.Thread(target=work, daemon=True).start()
        for child in range(8):
            if not (pid := os.fork()):
                callers = [model, context] if child else [ingot.compile(sys.argv[1])]
                os._exit(0 if all((each(x) == 200).all() for each in callers) else 1)
            print(os.waitpid(pid, 0)[1], end="", flush=True)
    """
    assert samples.run(script, onnx_file(SQUARE)) == "0" * 8
