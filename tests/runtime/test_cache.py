import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from boxgraft.errors import BoxgraftError
from boxgraft.runtime import cache


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("BOXGRAFT_CACHE", str(tmp_path))


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b[:-1] + b"?", lambda b: b""])
def test_a_damaged_entry_reads_as_absent(tmp_path, damage):
    cache.write("a", b"content")
    assert cache.read("a") == b"content"
    [path] = tmp_path.glob("*/a")
    path.write_bytes(damage(path.read_bytes()))
    assert cache.read("a") is None


def test_the_entries_unused_for_longest_go_first(monkeypatch, tmp_path):
    monkeypatch.setenv("BOXGRAFT_CACHE_GB", "0.0000035")
    for age, name in enumerate("abc"):
        cache.write(name, bytes(1000))
        os.utime(next(tmp_path.glob(f"*/{name}")), (age, age))
    cache.read("a")
    cache.write("d", bytes(1000))
    assert [name for name in "abcd" if cache.read(name)] == ["a", "c", "d"]
    assert cache.size() <= cache.limit()


def test_clearing_spares_whatever_else_is_in_the_folder(tmp_path):
    (tmp_path / "mine.txt").write_text("kept")
    cache.write("a", b"content")
    cache.clear()
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_work_goes_on_where_nothing_can_be_written(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BOXGRAFT_CACHE", str(tmp_path / "file"))
    cache.write("a", b"content")
    assert cache.read("a") is None


def test_a_reader_sees_whole_entries_while_other_processes_write():
    contents = [bytes([n]) * 200_000 for n in range(40)]
    cache.write("shared", contents[0])
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        writes = [pool.submit(cache.write, "shared", content) for content in contents]
        while not all(write.done() for write in writes):
            assert cache.read("shared") in contents
    assert [write.exception() for write in writes] == [None] * 40


def test_a_bad_limit_is_named(monkeypatch):
    monkeypatch.setenv("BOXGRAFT_CACHE_GB", "lots")
    with pytest.raises(BoxgraftError, match="BOXGRAFT_CACHE_GB"):
        cache.limit()
