"""The cached language model answers as py3langid's own does, whatever state the cache is in."""

import py3langid
import pytest

from lexstream.pipelines.text import language_model as module

TEXT = "Nariadenie o ochrane spotrebiteľov"


def ranking():
    return module.language_model.__wrapped__().rank(TEXT)


def test_it_is_unpacked_once_and_again_if_a_file_is_cut_short(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = py3langid.rank(TEXT)
    assert ranking() == expected
    (moves,) = tmp_path.rglob("moves.npy")
    moves.write_bytes(moves.read_bytes()[:1_000])
    assert ranking() == expected

    monkeypatch.setattr(module, "load_model", lambda path: pytest.fail("It was unpacked again."))
    assert ranking() == expected


def test_it_works_where_nothing_can_be_cached(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert ranking()[0][0] == "sk"
