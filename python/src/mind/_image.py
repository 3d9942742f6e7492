"""Loads a shared library: a small one as a private copy, so that nothing done to its file reaches the running code."""

import ctypes
import os
import weakref

from . import _elf

_libc = ctypes.CDLL(None, use_errno=True)
_libc.dlclose.argtypes = [ctypes.c_void_p]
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


def open_image(path: str | os.PathLike[str]) -> Image:
    """Raises ``ValueError`` unless the file is a whole library of ``mindc``'s."""
    with open(path, "rb") as file:
        is_large = os.fstat(file.fileno()).st_size > MAX_COPIED_BYTES
        if is_large and not os.fstatvfs(file.fileno()).f_flag & os.ST_NOEXEC:
            return Image(file.fileno())
        # `os.memfd_create` is missing from Pythons that were built against an old glibc.
        if (descriptor := _libc.memfd_create(b"mind", MFD_CLOEXEC)) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        with open(descriptor, "r+b"):
            while os.sendfile(descriptor, file.fileno(), None, MAX_COPIED_BYTES):
                pass
            return Image(descriptor)
