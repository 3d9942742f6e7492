"""The memory of results: a new array, one that the caller gives as ``out``, or one that the library allocates."""

import ctypes
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import DTYPES, Array, is_tensor, leaves, shared
from ._errors import ShapeError
from ._signature import Port, did_you_mean


class Allocated:
    """A result that the library allocates. NumPy keeps this object for as long as an array uses that memory."""

    def __init__(self, port: Port) -> None:
        self._dtype = DTYPES[port.dtype]
        self._address, self._shape = ctypes.c_void_p(), (ctypes.c_int64 * len(port.shape))()

    def arguments(self) -> list[int]:
        return [ctypes.addressof(self._address), ctypes.addressof(self._shape)]

    def adopt(self, free: Callable[[int], None]) -> Array:
        """After a call that has succeeded."""
        address = self._address.value or 0
        weakref.finalize(self, free, address).atexit = False
        self.__array_interface__ = {"shape": tuple(self._shape), "typestr": self._dtype.str, "data": (address, False)}
        return np.asarray(self).view(self._dtype)


def destinations(ports: Sequence[Port], out: Any) -> list[Any]:
    """What ``out`` has for each result, or ``None``."""
    if isinstance(out, (tuple, list)):
        if len(out) != len(ports):
            raise TypeError(f"`out` needs an array or `None` for each of {len(ports)} results, but has {len(out)}")
        return list(out)
    if not isinstance(out, Mapping):
        return [out, *[None] * (len(ports) - 1)] if ports else destinations(ports, [out])
    given = dict(leaf for key, value in out.items() for leaf in leaves(key, value))
    found = [given.pop(port.name, None) for port in ports]
    for name in given:
        raise TypeError(f"there is no result `{name}`{did_you_mean(name, [port.name for port in ports])}")
    return found


def writable(value: Any, port: Port, shape: Sequence[int]) -> Array:
    """The value's own memory, since a result that went into a copy would be lost."""
    needs = f"`out` for `{port.name}` needs"
    if port.depends_on_data:
        raise TypeError(f"`out` cannot hold `{port.name}`, whose shape depends on the data")
    if not is_tensor(value):
        raise TypeError(f"{needs} an array, but got {type(value).__name__}")
    array = shared(value)
    if array.dtype != DTYPES[port.dtype]:
        raise TypeError(f"{needs} elements of type {port.dtype}, but has {array.dtype}")
    if array.shape != tuple(shape):
        raise ShapeError(f"{needs} shape {list(shape)}, but has {list(array.shape)}")
    if not (array.flags.writeable and array.flags.c_contiguous and array.flags.aligned):
        raise ValueError(f"{needs} an array that is writable, aligned and C-contiguous")
    return array
