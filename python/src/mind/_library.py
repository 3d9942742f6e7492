"""Calls into a library that ``mindc --emit=shared`` made."""

import ctypes
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from . import _elf
from ._arrays import DTYPES
from ._errors import MindError, RunError
from ._signature import Signature, did_you_mean

SUFFIXES = ("", "_signature", "_result_shapes", "_last_error")

#: By device and inode. Libraries stay loaded, as their threads may be running.
_loaded: dict[tuple[int, int], ctypes.CDLL] = {}


class Function:
    """One entry of a library. A call releases the GIL, and several threads may call at once."""

    def __init__(self, library: ctypes.CDLL, name: str) -> None:
        self._call, describe, self._result_shapes, self._last_error = (library[f"mind_{name}{s}"] for s in SUFFIXES)
        describe.restype = self._last_error.restype = ctypes.c_char_p
        self._signature = signature = Signature(describe())
        self._is_struct = not all(re.fullmatch(r"out\d+", port.name) for port in signature.results)
        dims = [ctypes.c_int64] * len(signature.dims)
        params = [
            ctypes.c_void_p if p.shape else np.ctypeslib.as_ctypes_type(DTYPES[p.dtype]) for p in signature.params
        ]
        self._call.argtypes = [*dims, *params, *[ctypes.c_void_p] * len(signature.results)]
        self._result_shapes.argtypes = [*dims, ctypes.c_void_p]

    def __repr__(self) -> str:
        return f"<mind.Function {self._signature}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Gives an array, a NumPy scalar, a tuple of them, ``None``, or for a struct a dict by field path."""
        signature = self._signature
        arrays = signature.arrays(args, kwargs)
        sizes = signature.sizes(arrays)
        extents = (ctypes.c_int64 * sum(len(port.shape) for port in signature.results))()
        self._check(self._result_shapes(*sizes, extents))
        remaining = iter(extents)
        results = [np.empty([next(remaining) for _ in port.shape], DTYPES[port.dtype]) for port in signature.results]
        params = [array.ctypes.data if array.ndim else array.item() for array in arrays]
        self._check(self._call(*sizes, *params, *[result.ctypes.data for result in results]))
        values = [result if result.ndim else result[()] for result in results]
        if self._is_struct:
            return {port.name: value for port, value in zip(signature.results, values, strict=True)}
        return tuple(values) if len(values) > 1 else next(iter(values), None)

    def _check(self, status: int) -> None:
        if status:
            raise RunError(status, self._last_error().decode(errors="replace"))


class Library:
    """The entries of a compiled program, as ``library.name`` or ``library["name"]``.

    A library with one entry can be called itself. ``os.fspath(library)`` is its file.
    """

    def __init__(self, path: Path, functions: dict[str, Function]) -> None:
        self._path = path
        self._functions = functions

    def __repr__(self) -> str:
        return f"<mind.Library with {', '.join(self)}>"

    def __fspath__(self) -> str:
        return str(self._path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __getitem__(self, name: str) -> Function:
        return self._functions[name]

    def __getattr__(self, name: str) -> Function:
        functions: dict[str, Function] = vars(self).get("_functions", {})
        if name not in functions:
            raise AttributeError(f"the library has no entry `{name}`{did_you_mean(name, list(functions))}")
        return functions[name]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if len(self._functions) != 1:
            raise TypeError(f"say which entry to call: {', '.join(self)}")
        return self[next(iter(self))](*args, **kwargs)


def load(path: str | os.PathLike[str]) -> Library:
    """Loads a library that ``mindc --emit=shared`` made. That needs no compiler."""
    with open(path, "rb") as file:
        try:
            symbols = set(_elf.symbols(file.fileno()))
            stems = [symbol for symbol in symbols if all(symbol + suffix in symbols for suffix in SUFFIXES)]
            if not stems:
                raise ValueError("it is not a library from `mindc --emit=shared`")
            library = _open(file.fileno())
        except (ValueError, OSError) as error:
            raise MindError(f"cannot load {os.fspath(path)}: {error}") from None
    names = sorted(stem.removeprefix("mind_") for stem in stems)
    return Library(Path(path).absolute(), {name: Function(library, name) for name in names})


def _open(descriptor: int) -> ctypes.CDLL:
    """Loads by descriptor: given a path that it has seen, the loader would return the old code of a rebuilt file."""
    status = os.fstat(descriptor)
    identity = (status.st_dev, status.st_ino)
    if identity not in _loaded:
        _loaded[identity] = ctypes.CDLL(f"/proc/self/fd/{os.dup(descriptor)}")
    return _loaded[identity]
