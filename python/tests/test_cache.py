import gc
import os
from pathlib import Path

import pytest

import mind
from mind import _cache, _compiler


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MIND_CACHE_DIR", str(tmp_path))
    return tmp_path


def constant(value, **keywords):
    return mind.compile(f"pub fn f() -> i64 {{ {value} }}", **keywords)


def test_the_entry_unused_for_longest_goes_first(folder, monkeypatch):
    monkeypatch.setattr(_cache, "MAX_ENTRIES", 2)
    (folder / "mine.so").write_text("not the cache's")
    abandoned = folder / f"{_cache.SCRATCH_PREFIX}x"
    abandoned.mkdir()
    os.utime(abandoned, (0, 0))
    libraries = [constant(value) for value in (1, 2, 1, 3)]
    assert set(folder.iterdir()) == {folder / "mine.so", Path(libraries[0]), Path(libraries[3])}
    monkeypatch.setenv("MIND_CACHE_MB", "0")
    newest = constant(4)
    assert set(folder.iterdir()) == {folder / "mine.so", Path(newest)}
    assert [library() for library in libraries] == [1, 2, 1, 3]


def test_a_damaged_entry_is_built_again():
    first = constant(5)
    whole = Path(first).read_bytes()
    for damaged in (b"", whole[:-1], whole[:4096] + bytes(len(whole) - 4096)):
        Path(first).write_bytes(damaged)
        assert first() == constant(5)() == 5
        assert Path(first).read_bytes() == whole


def test_libraries_keep_no_descriptor_and_are_unloaded():
    def mapped():
        gc.collect()
        return Path("/proc/self/maps").read_text().count("memfd:mind")

    before, descriptors = mapped(), len(os.listdir("/proc/self/fd"))
    functions = [constant(value).f for value in (6, 7)]
    assert mapped() > before
    assert [function() for function in functions] == [6, 7]
    assert len(os.listdir("/proc/self/fd")) == descriptors
    del functions
    assert mapped() == before


@pytest.mark.parametrize("cpu", [None, "native"])
def test_each_kind_of_processor_has_its_own_entry(folder, monkeypatch, cpu):
    monkeypatch.setattr(_compiler, "CPU_INFO", folder / "cpuinfo")
    entries = []
    for model, flags, clock in [(1, "avx2", 1), (1, "avx2", 2), (2, "avx2", 1), (1, "avx2 avx512f", 1)]:
        (folder / "cpuinfo").write_text(f"model\t: {model}\ncpu MHz\t: {clock}\nflags\t: {flags}\n")
        entries.append(Path(constant(8, cpu=cpu)))
    assert entries[0] == entries[1]
    assert len(set(entries)) == 3
