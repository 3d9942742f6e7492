"""The folder of compiled libraries. An entry is named ``KEY-DIGEST.so``, after what went in and what came out."""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

from ._errors import MindError
from ._image import Image, open_image

DEFAULT_MEGABYTES = 2048
MAX_ENTRIES = 1000
DIGEST_DIGITS = 32
ENTRY = re.compile(r"[0-9a-f]{64}-[0-9a-f]{16,}\.so")
SCRATCH_PREFIX = "mind-scratch-"
#: A scratch folder of this age was left by a process that was killed.
STALE_SECONDS = 24 * 60 * 60


class Cache:
    """Other processes may add and remove entries at any time."""

    def __init__(self) -> None:
        megabytes = os.environ.get("MIND_CACHE_MB") or str(DEFAULT_MEGABYTES)
        if not megabytes.isdecimal():
            raise MindError(f"MIND_CACHE_MB must be a whole number of megabytes, not `{megabytes}`")
        self._max_bytes = int(megabytes) << 20
        default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mind")
        self._folder = Path(os.environ.get("MIND_CACHE_DIR") or default).absolute()
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=self._folder)

    def find(self, key: str) -> tuple[Path, Image] | None:
        for path in self._folder.glob(f"{key}-*.so"):
            try:
                if sha256(path)[:DIGEST_DIGITS] != path.stem.partition("-")[2]:
                    raise ValueError("it is damaged")
                image = open_image(path)
            except (ValueError, OSError):
                path.unlink(missing_ok=True)
            else:
                _mark_used(path)
                return path, image
        return None

    def add(self, key: str, built: Path) -> tuple[Path, Image]:
        image = open_image(built)
        path = built.replace(self._folder / f"{key}-{sha256(built)[:DIGEST_DIGITS]}.so")
        _mark_used(path)
        self._trim(path)
        return path, image

    def _trim(self, newest: Path) -> None:
        """Removes what has gone unused for longest, and never a file that is not the cache's own."""
        entries = []
        for path in self._folder.iterdir():
            with contextlib.suppress(OSError):
                if ENTRY.fullmatch(path.name):
                    status = path.stat()
                    entries.append((path == newest, status.st_atime_ns, status.st_size, path))
                elif path.name.startswith(SCRATCH_PREFIX) and time.time() - path.stat().st_mtime > STALE_SECONDS:
                    shutil.rmtree(path)
        total = 0
        for count, (is_newest, _, size, path) in enumerate(sorted(entries, reverse=True)):
            total += size
            if not is_newest and (total > self._max_bytes or count >= MAX_ENTRIES):
                with contextlib.suppress(OSError):
                    path.unlink()


def _mark_used(path: Path) -> None:
    """Most file systems are mounted not to record each read."""
    with contextlib.suppress(OSError):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
