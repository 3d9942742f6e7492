"""Loads a private copy of a shared library, so that nothing done to its file reaches the running code."""

import ctypes
import hashlib
import os
import weakref

from . import _elf

_libc = ctypes.CDLL(None, use_errno=True)
_libc.dlclose.argtypes = [ctypes.c_void_p]
MFD_CLOEXEC = 1
DIGEST_DIGITS = 32
#: Of the symbols that each entry has.
SUFFIXES = ("", "_signature", "_result_shapes", "_last_error")


class Image:
    """A loaded library, which is unloaded with its last user."""

    def __init__(self, descriptor: int, digest: str, entries: set[str]) -> None:
        self.digest = digest
        self.entries = entries
        # The loader knows a library by its path, and descriptors are reused. So the path spells out the digest.
        detour = "".join("/." if bit == "1" else "//" for bit in f"{int(digest, 16):b}")
        self.code = ctypes.CDLL(f"/proc/self/fd{detour}/{descriptor}")
        # At exit, other threads may still be in a call.
        weakref.finalize(self, _libc.dlclose, self.code._handle).atexit = False


_loaded: weakref.WeakValueDictionary[str, Image] = weakref.WeakValueDictionary()


def open_image(path: str | os.PathLike[str], expected: str | None = None) -> Image:
    """Raises ``ValueError`` unless the file is a whole library of ``mindc``'s, with the ``expected`` digest if any."""
    # `os.memfd_create` is missing from Pythons that were built against an old glibc.
    if (descriptor := _libc.memfd_create(b"mind", MFD_CLOEXEC)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with open(descriptor, "r+b") as copy, open(path, "rb") as file:
        hasher = hashlib.sha256()
        while block := file.read(1 << 20):
            hasher.update(block)
            copy.write(block)
        copy.flush()
        digest = hasher.hexdigest()[:DIGEST_DIGITS]
        if expected not in (None, digest):
            raise ValueError("it is damaged")
        if image := _loaded.get(digest):
            return image
        symbols = set(_elf.symbols(descriptor))
        entries = {symbol for symbol in symbols if all(symbol + suffix in symbols for suffix in SUFFIXES)}
        if not entries:
            raise ValueError("it is not a library from `mindc --emit=shared`")
        image = _loaded[digest] = Image(descriptor, digest, entries)
        return image
