"""Bytes that are slow to compute, kept between processes."""

import hashlib
import logging
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Final

import platformdirs

_DIGEST_BYTES: Final = 32
_SUFFIX: Final = ".entry"
_PARTIAL_SUFFIX: Final = ".partial" + _SUFFIX  # what a killed writer leaves is evicted like any old entry
_logger: Final = logging.getLogger(__name__)


class DiskCache:
    """A folder of files, each a checksum and a payload. The least recently used go first.

    It only saves time: a missing, damaged, read-only or full cache reads as a miss. A key must name everything that
    the payload depends on, library versions included, so that a stale entry is never asked for.
    """

    def __init__(self, folder: bool | str | os.PathLike[str], max_bytes: int) -> None:
        self.folder = _usual_folder() if folder is True else None if folder is False else Path(folder)
        self.max_bytes = max_bytes

    def read(self, key: bytes) -> bytes | None:
        if self.folder is None:
            return None
        path = self.folder / _file_name(key)
        try:
            with path.open("rb") as file:
                checksum, payload = file.read(_DIGEST_BYTES), file.read(min(path.stat().st_size, self.max_bytes))
        except OSError:
            return None
        if checksum != _checksum(key, payload):
            return None
        with suppress(OSError):
            os.utime(path)
        return payload

    def write(self, key: bytes, payload: bytes) -> None:
        file_bytes = _DIGEST_BYTES + len(payload)
        if self.folder is None or file_bytes > self.max_bytes:
            return
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _evict(self.folder, self.max_bytes - file_bytes)
            _write_atomically(self.folder / _file_name(key), _checksum(key, payload), payload)
        except OSError as error:
            _logger.warning("cannot write to the disk cache in %s: %s", self.folder, error)


def _usual_folder() -> Path | None:
    try:
        return Path(os.environ.get("MASKWRIGHT_CACHE_DIR") or platformdirs.user_cache_path("maskwright"))
    except RuntimeError as error:  # a container's user often has no home
        _logger.warning("there is no disk cache: %s", error)
        return None


def _file_name(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest() + _SUFFIX


def _checksum(key: bytes, payload: bytes) -> bytes:
    digest = hashlib.sha256(hashlib.sha256(key).digest())
    digest.update(payload)
    return digest.digest()


def _write_atomically(path: Path, *parts: bytes) -> None:
    descriptor, partial = tempfile.mkstemp(_PARTIAL_SUFFIX, dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.writelines(parts)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _evict(folder: Path, keep_bytes: int) -> None:
    entries: list[tuple[int, int, Path]] = []
    for path in folder.glob("*" + _SUFFIX):
        with suppress(FileNotFoundError):  # another process evicted it
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, file_bytes, path in sorted(entries, reverse=True):
        total += file_bytes
        if total > keep_bytes:
            path.unlink(missing_ok=True)
