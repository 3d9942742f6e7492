"""Loads a shared library: a small one as a private copy, so that nothing done to its file reaches the running code."""

import ctypes
import hashlib
import mmap
import os
import weakref
from collections import deque
from collections.abc import Callable
from typing import BinaryIO

from . import _elf

_libc = ctypes.CDLL(None, use_errno=True)
_libc.dlclose.argtypes = [ctypes.c_void_p]
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.mmap.restype = ctypes.c_ssize_t
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
MFD_CLOEXEC = 1
#: A larger library is mapped where it lies, since copying its weights would take longer than a call.
MAX_COPIED_BYTES = 8 << 20
#: Of the symbols that each entry has.
SUFFIXES = ("", "_signature", "_result_shapes", "_last_error")


class Image:
    """A loaded library, which is unloaded with its last user."""

    def __init__(self, descriptor: int) -> None:
        symbols = set(_elf.symbols(descriptor))
        self.entries = {symbol for symbol in symbols if all(symbol + suffix in symbols for suffix in SUFFIXES)}
        if not self.entries:
            raise ValueError("it is not a library from `mindc --emit=shared`")
        # The loader knows a library by its path, and descriptors are reused. So the path spells out a random number.
        detour = "".join("/." if bit == "1" else "//" for bit in f"{int.from_bytes(os.urandom(12), 'big'):b}")
        self.code = ctypes.CDLL(f"/proc/self/fd{detour}/{descriptor}")
        # At exit, other threads may still be in a call.
        weakref.finalize(self, _libc.dlclose, self.code._handle).atexit = False
        # For pickles. It outlasts the file's name, as a descriptor would, of which a process has few.
        size = os.fstat(descriptor).st_size
        address = _checked(_libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_PRIVATE, descriptor, 0))
        self._contents = (ctypes.c_char * size).from_address(address)
        weakref.finalize(self, _libc.munmap, address, size).atexit = False

    def __reduce__(self) -> tuple[Callable[[bytes], "Image"], tuple[bytes]]:
        return _unpickled, (bytes(self._contents),)


_by_digest: weakref.WeakValueDictionary[bytes, Image] = weakref.WeakValueDictionary()
#: A worker is sent the same library with task after task.
_recent: deque[Image] = deque(maxlen=4)


def _unpickled(contents: bytes) -> Image:
    digest = hashlib.sha256(contents).digest()
    if not (image := _by_digest.get(digest)):
        with _memory_file() as copy:
            copy.write(contents)
            copy.flush()
            image = _by_digest[digest] = Image(copy.fileno())
        _recent.append(image)
    return image


def _checked(result: int) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _memory_file() -> BinaryIO:
    # `os.memfd_create` is missing from Pythons that were built against an old glibc.
    return open(_checked(_libc.memfd_create(b"mind", MFD_CLOEXEC)), "r+b")


def open_image(path: str | os.PathLike[str]) -> Image:
    """Raises ``ValueError`` unless the file is a whole library of ``mindc``'s."""
    with open(path, "rb") as file:
        is_large = os.fstat(file.fileno()).st_size > MAX_COPIED_BYTES
        if is_large and not os.fstatvfs(file.fileno()).f_flag & os.ST_NOEXEC:
            return Image(file.fileno())
        with _memory_file() as copy:
            while os.sendfile(copy.fileno(), file.fileno(), None, MAX_COPIED_BYTES):
                pass
            return Image(copy.fileno())
