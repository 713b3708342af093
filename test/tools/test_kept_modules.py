"""A kept module stands in only for exactly the same compilation."""

import pytest

from conformance import modules


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Whether asking for a module really compiles it."""
    monkeypatch.delenv("INGOT_TEST_CACHE", raising=False)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ingot").write_text("first")
    source, output = tmp_path / "model", tmp_path / "output"

    def compiles(text="a", options=(), printed=""):
        calls = []
        source.write_text(text)
        modules._folder.cache_clear()

        def afresh():
            calls.append(output.write_text(text))
            return printed

        assert modules.compile_once(tmp_path / "bin", [source], options, output, afresh) == printed
        assert output.read_text() == text
        return bool(calls)

    return compiles


def test_any_change_compiles_again(compiles, tmp_path, monkeypatch):
    assert [compiles(), compiles("b"), compiles()] == [True, True, False]
    assert compiles(options=["-O0"])
    (tmp_path / "bin/ingot").write_text("second")
    assert [compiles(), compiles()] == [True, False]
    assert len(list((tmp_path / "test-modules").iterdir())) == 1
    monkeypatch.setenv("CUDA_HOME", "/another")
    assert [compiles(), compiles()] == [True, False]
    monkeypatch.setenv("INGOT_TEST_CACHE", "0")
    assert compiles()


def test_warnings_are_never_lost(compiles):
    assert [compiles(printed="warning"), compiles(printed="warning")] == [True, True]
