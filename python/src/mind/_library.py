"""Calls into a library that ``mindc --emit=shared`` made."""

import ctypes
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import DTYPES, Array, passed_as
from ._bfloat16 import widened
from ._calling import caller
from ._errors import MindError, RunError
from ._image import SUFFIXES, Image, open_image
from ._results import Allocated, destinations, writable
from ._signature import Signature, did_you_mean


class Function:
    """One entry of a library. A call releases the GIL, and several threads may call at once."""

    def __init__(self, image: Image, symbol: str, ignore_keys: Sequence[str]) -> None:
        self._made_of = image, symbol, ignore_keys
        call, describe, result_shapes, self._last_error = (image.code[symbol + suffix] for suffix in SUFFIXES)
        describe.restype = self._last_error.restype = ctypes.c_char_p
        self._signature = signature = Signature(describe(), ignore_keys)
        self._is_struct = not all(re.fullmatch(r"out\d+", port.name) for port in signature.results)
        dims = [ctypes.c_int64] * len(signature.dims)
        self._scalars = [None if port.shape else passed_as(DTYPES[port.dtype]) for port in signature.params]
        params = [ctypes.c_void_p if dtype is None else np.ctypeslib.as_ctypes_type(dtype) for dtype in self._scalars]
        pointers = sum(1 + port.depends_on_data for port in signature.results)
        self._call = caller(call, [*dims, *params, *[ctypes.c_void_p] * pointers])
        self._result_shapes = caller(result_shapes, [*dims, ctypes.c_void_p])
        self._free = _freeing(image, f"{symbol}_free")
        #: The shapes of the last call's arguments, with the dimensions and the results' shapes that follow from them.
        self._last_shapes: tuple[object, list[int], list[list[int]]] = (None, [], [])

    def __repr__(self) -> str:
        return f"<mind.Function {self._signature}>"

    def __reduce__(self) -> tuple[type["Function"], tuple[Image, str, Sequence[str]]]:
        return Function, self._made_of

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Gives an array, a NumPy scalar, a tuple of them, ``None``, or for a struct a dict by field path.

        ``out`` has arrays for results to go into: one for the first, a tuple with ``None`` for those that are to be
        new, or a dict by name. One that is also an argument is updated in place.
        """
        signature, ports = self._signature, self._signature.results
        out = None if signature.has_parameter("out") else kwargs.pop("out", None)
        arrays = signature.arrays(args, kwargs)
        sizes, shapes = self._shapes(arrays)
        given = [None] * len(ports) if out is None else destinations(ports, out)
        results: list[Array | Allocated] = []
        passed = zip(arrays, self._scalars, strict=True)
        words = [array.ctypes.data if dtype is None else array.view(dtype).item() for array, dtype in passed]
        for port, shape, value in zip(ports, shapes, given, strict=True):
            if value is None and port.depends_on_data:
                results.append(allocated := Allocated(port))
                words += allocated.arguments()
            else:
                array = np.empty(shape, DTYPES[port.dtype]) if value is None else writable(value, port, shape)
                results.append(array)
                words.append(array.ctypes.data)
        self._check(self._call(*sizes, *words))
        made = (result.adopt(self._free) if isinstance(result, Allocated) else result for result in results)
        values = [_presented(new) if own is None else own for own, new in zip(given, made, strict=True)]
        if self._is_struct:
            return {port.name: value for port, value in zip(ports, values, strict=True)}
        return tuple(values) if len(values) > 1 else next(iter(values), None)

    def _shapes(self, arrays: Sequence[Array]) -> tuple[list[int], list[list[int]]]:
        key = [array.shape for array in arrays]
        last, sizes, shapes = self._last_shapes
        if key != last:
            ports, sizes = self._signature.results, self._signature.sizes(arrays)
            extents = (ctypes.c_int64 * sum(len(port.shape) for port in ports))()
            self._check(self._result_shapes(*sizes, ctypes.addressof(extents)))
            remaining = iter(extents)
            shapes = [[next(remaining) for _ in port.shape] for port in ports]
            self._last_shapes = key, sizes, shapes
        return sizes, shapes

    def _check(self, status: int) -> None:
        if status:
            raise RunError(status, self._last_error().decode(errors="replace"))


def _presented(result: Array) -> Any:
    return widened(result) if result.ndim else widened(result)[()]


def _freeing(image: Image, symbol: str) -> Callable[[int], None]:
    """It keeps the library loaded for as long as a result needs it."""

    def free(address: int) -> None:
        image.code[symbol](ctypes.c_void_p(address))

    return free


class Library:
    """The entries of a compiled program, as ``library.name`` or ``library["name"]``.

    A library with one entry can be called itself. ``os.fspath(library)`` is its file. A pickle holds the machine
    code, so it loads where there is neither that file nor a compiler.
    """

    def __init__(self, path: Path | None, image: Image, ignore_keys: Sequence[str]) -> None:
        self._path, self._image, self._ignore_keys = path, image, ignore_keys
        functions = [Function(image, symbol, ignore_keys) for symbol in sorted(image.entries)]
        # A symbol starts with the library's prefix, which only the entry's own name shows.
        self._functions = {function._signature.name: function for function in functions}

    def __repr__(self) -> str:
        return f"<mind.Library with {', '.join(self)}>"

    def __fspath__(self) -> str:
        if self._path is None:
            raise TypeError("a library that comes from a pickle has no file")
        return str(self._path)

    def __reduce__(self) -> tuple[type["Library"], tuple[None, Image, Sequence[str]]]:
        return Library, (None, self._image, self._ignore_keys)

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


def load(path: str | os.PathLike[str], *, ignore_keys: str | Sequence[str] = ()) -> Library:
    """Loads a library that ``mindc --emit=shared`` made. That needs no compiler.

    ``ignore_keys`` has globs for the keys that an argument may have, though the program does not read them.
    """
    os.stat(path)  # A missing file is an `OSError`, as it is for `open`.
    try:
        image = open_image(path)
    except (ValueError, OSError) as error:
        raise MindError(f"cannot load {os.fspath(path)}: {error}") from None
    return Library(Path(path).absolute(), image, one_or_many(ignore_keys))


def one_or_many(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
