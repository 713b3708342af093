"""The cache of compiled models on disk."""

import os

import numpy as np
import pytest

import ingot
from ingot import _cache, _compiler
from test.python import samples

SCALE = """
g (float[2] x) => (float[2] y) {
  w = Constant <value = float[2] {1, 2}> ()
  y = Mul (x, w)
}"""
X = np.float32([3, 3])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def fetch(onnx_file, monkeypatch):
    """Gives a model's result for X, and whether that took a compilation."""
    calls, compile_file = [], _compiler.compile_file
    monkeypatch.setattr(_compiler, "compile_file", lambda *x: calls.append(compile_file(*x)))

    def fetch(text=SCALE, flags=()):
        calls.clear()
        model = _cache.load_or_compile(_compiler.Source(onnx_file(text), "g"), flags, {})
        return model(X).tolist(), bool(calls)

    return fetch


def test_the_key_holds_all_that_decides_the_artifact(fetch, monkeypatch):
    assert [fetch(), fetch()] == [([3, 6], True), ([3, 6], False)]
    assert fetch(SCALE.replace("Mul", "Add")) == ([4, 5], True)
    assert fetch(SCALE.replace("{1, 2}", "{1, 3}")) == ([3, 9], True)
    assert fetch(flags=["--cpu", "x86-64-v2"]) == ([3, 6], True)
    for part in "_host_cpu", "_compiler_version":
        assert len(getattr(_cache, part)()) > 2
        monkeypatch.setattr(_cache, part, lambda: ["another"])
        assert fetch() == ([3, 6], True)


def test_a_damaged_entry_is_replaced(fetch, cache):
    fetch()
    (entry,) = cache.glob("*.ingot")
    whole = entry.read_bytes()
    weights = np.float32([1, 2]).tobytes()
    for damaged in b"", whole[:-1], whole.replace(weights, bytes(8)):
        entry.write_bytes(damaged)
        assert fetch() == ([3, 6], True)


def test_keeps_to_its_limit_by_removing_what_was_used_longest_ago(fetch, cache, monkeypatch):
    first, second, third = (SCALE.replace("{1, 2}", f"{{{n}, 5}}") for n in (2, 3, 4))
    fetch(first), fetch(second), fetch(first)
    size = sum(path.stat().st_size for path in cache.glob("*.ingot"))
    (cache / "mine.ingot").write_bytes(bytes(size))
    os.utime(cache / "mine.ingot", (0, 0))
    monkeypatch.setenv("INGOT_CACHE_BYTES", str(size + 100))
    assert [fetch(text)[1] for text in (third, first, second)] == [True, False, True]
    assert (cache / "mine.ingot").exists()


def test_wrong_settings(fetch, cache, monkeypatch):
    cache.write_text("")
    with pytest.raises(ingot.SystemFailureError, match="set INGOT_CACHE_DIR"):
        fetch()
    monkeypatch.setenv("INGOT_CACHE_BYTES", "1G")
    with pytest.raises(ingot.InvalidArgumentError, match="must be a number of bytes"):
        fetch()


def test_processes_compile_a_model_once_between_them(cache):
    script = """
        import torch
        from ingot import _compiler
        compile_file = _compiler.compile_file
        _compiler.compile_file = lambda *x: (compile_file(*x), print("compiled"))
        torch.manual_seed(0)
        linear, x = torch.nn.Linear(4, 4), torch.ones(2, 4)
        torch.testing.assert_close(torch.compile(linear, backend="ingot")(x), linear(x))
    """
    processes = [samples.start(script) for _ in range(3)]
    assert sorted(map(samples.finish, processes)) == ["", "", "compiled"]
    assert len(list(cache.glob("*.ingot"))) == 1
