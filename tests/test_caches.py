"""A cache only ever saves time: a damaged one is made again, and none at all will do."""

import os
import subprocess
import sys

import pytest

from systola.cache import KEPT_ENTRIES, cached


@pytest.fixture
def made(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    calls = []

    def get(recipe):
        assert cached("kind", recipe, lambda: calls.append(recipe) or b"content") == b"content"
        return len(calls)

    return get


def test_a_damaged_entry_is_made_again(made, tmp_path):
    assert (made("a"), made("a")) == (1, 1)
    [entry] = tmp_path.glob("cache/*/kind/*")
    entry.write_bytes(entry.read_bytes()[:-1])
    assert (made("a"), made("a")) == (2, 2)


def test_no_folder_is_needed(made, tmp_path):
    (tmp_path / "cache").touch()
    assert (made("a"), made("a")) == (1, 2)


def test_the_cache_is_bounded(made, tmp_path):
    for recipe in range(KEPT_ENTRIES + 5):
        made(recipe)
    assert len(list(tmp_path.glob("cache/*/kind/*"))) == KEPT_ENTRIES


def test_compiled_code_survives_a_damaged_cache_or_none(tmp_path):
    (tmp_path / "double.py").write_text(
        "from systola.kernels.caching import jit\n@jit\ndef double(x):\n    return 2 * x\n"
        "assert double(21) == 42\nprint(sum(double.stats.cache_hits.values()))"
    )

    def hits(**variables):
        command = [sys.executable, tmp_path / "double.py"]
        return int(subprocess.check_output(command, env=os.environ | variables))

    hits()
    for kind in ("nbi", "nbc"):
        [path] = tmp_path.glob(f"__pycache__/*.{kind}")
        path.write_bytes(path.read_bytes()[:60])
        assert (hits(), hits()) == (0, 1)
    (tmp_path / "__pycache__").rename(tmp_path / "gone")
    (tmp_path / "__pycache__").touch()
    assert hits(XDG_CACHE_HOME=str(tmp_path / "double.py")) == 0
