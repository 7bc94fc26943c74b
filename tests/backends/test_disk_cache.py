import errno
import os
import subprocess
import sys

import platformdirs
import pytest
from backends.replay import accepts

import maskwright as mw
from maskwright.backends.disk_cache import DiskCache


def compile_choice(vocabulary, **options):
    constraint = mw.Compiler(vocabulary, "outlines", **options).compile(mw.Choice(["ab", "b"]))
    assert accepts(constraint, "ab") and not accepts(constraint, "ba")


def test_a_second_compiler_reads_the_index(small_vocabulary, tmp_path):
    compile_choice(small_vocabulary, disk_cache=tmp_path)
    [entry] = tmp_path.iterdir()
    written = entry.stat().st_ino
    compile_choice(small_vocabulary, disk_cache=tmp_path)
    assert entry.stat().st_ino == written


def test_another_vocabulary_does_not_share_it(tmp_path):
    compile_choice(mw.Vocabulary([b"a", b"b", None], [2]), disk_cache=tmp_path)
    compile_choice(mw.Vocabulary([b"b", b"a", None], [2]), disk_cache=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: bytes(len(data)),
        lambda data: data + b"garbage",
    ],
)
def test_a_damaged_entry_is_rebuilt(small_vocabulary, tmp_path, damage):
    compile_choice(small_vocabulary, disk_cache=tmp_path)
    [entry] = tmp_path.iterdir()
    damaged = damage(entry.read_bytes())
    entry.write_bytes(damaged)
    compile_choice(small_vocabulary, disk_cache=tmp_path)
    assert entry.read_bytes() != damaged


def test_an_entry_for_another_key_or_from_another_version_is_not_used(tmp_path):
    cache = DiskCache(tmp_path, 1000)
    cache.write(b"version 1", b"old")
    [stale] = tmp_path.iterdir()
    assert cache.read(b"version 2") is None
    cache.write(b"version 2", b"new")
    [current] = set(tmp_path.iterdir()) - {stale}
    stale.replace(current)
    assert cache.read(b"version 2") is None


def test_a_huge_file_or_a_folder_in_an_entrys_place_costs_a_rebuild(small_vocabulary, tmp_path):
    compile_choice(small_vocabulary, disk_cache=tmp_path)
    [entry] = tmp_path.iterdir()
    os.truncate(entry, 1 << 40)  # sparse
    compile_choice(small_vocabulary, disk_cache=tmp_path, disk_cache_bytes=1 << 20)
    assert entry.stat().st_size < 1 << 20
    entry.unlink()
    entry.mkdir()
    compile_choice(small_vocabulary, disk_cache=tmp_path)
    assert list(tmp_path.iterdir()) == [entry]


def test_on_a_full_disk_a_process_compiles_and_masks_and_leaves_no_file(tmp_path):
    """The limit on a file's size stops root too, and would stop a cache of Numba's for the mask kernel."""
    script = """
import resource, numpy, maskwright as mw
resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))
vocabulary = mw.Vocabulary([b"a", b"b", None], [2])
mask, logits = vocabulary.allocate_bitmask(1), numpy.zeros((1, 3), numpy.float32)
mw.Compiler(vocabulary, "outlines").compile(mw.Regex("b")).matcher().fill_bitmask(mask)
mw.apply_bitmask(logits, mask)
print(logits.tolist())
"""
    environment = os.environ | dict.fromkeys(["MASKWRIGHT_CACHE_DIR", "NUMBA_CACHE_DIR"], str(tmp_path))
    done = subprocess.run([sys.executable, "-B", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout == "[[-inf, 0.0, -inf]]\n", done.stderr
    assert "cannot write to the disk cache" in done.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_user_without_a_home_goes_without(small_vocabulary, monkeypatch, tmp_path):
    for name in ("MASKWRIGHT_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    compile_choice(small_vocabulary)
    assert not list(tmp_path.iterdir())


def test_turned_off_it_touches_nothing(small_vocabulary, tmp_path, monkeypatch):
    monkeypatch.setenv("MASKWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    compile_choice(small_vocabulary, disk_cache=False)
    assert not list(tmp_path.iterdir())
    compile_choice(small_vocabulary)
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_the_default_is_the_users_cache_folder(monkeypatch):
    monkeypatch.delenv("MASKWRIGHT_CACHE_DIR")
    assert DiskCache(True, 1).folder == platformdirs.user_cache_path("maskwright")


def test_a_folder_that_cannot_be_made_only_warns(small_vocabulary, tmp_path, caplog):
    (tmp_path / "file").touch()
    compile_choice(small_vocabulary, disk_cache=tmp_path / "file" / "cache")
    assert "cannot write to the disk cache" in caplog.text


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failed_write_leaves_the_old_entry_and_no_other_file(tmp_path, monkeypatch, code):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    cache = DiskCache(tmp_path, 1000)
    cache.write(b"key", b"old")
    monkeypatch.setattr(os, "replace", fail)
    monkeypatch.setattr(os, "utime", fail)
    cache.write(b"key", b"new")
    assert cache.read(b"key") == b"old" and len(list(tmp_path.iterdir())) == 1


def test_the_least_recently_used_go_first_and_other_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_bytes(bytes(5000))
    cache = DiskCache(tmp_path, 1000)
    cache.write(b"a", bytes(400))
    cache.write(b"b", bytes(400))
    for entry in tmp_path.iterdir():
        os.utime(entry, (1, 1))
    assert cache.read(b"a")
    cache.write(b"c", bytes(400))
    cache.write(b"too large", bytes(1000))
    assert [key for key in (b"a", b"b", b"c", b"too large") if cache.read(key)] == [b"a", b"c"]
    assert (tmp_path / "notes.txt").exists()
