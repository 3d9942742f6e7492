"""From Python values to arrays that compiled code can read."""

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _bfloat16
from ._bfloat16 import BFLOAT16

Array = NDArray[Any]

DTYPES: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "u8": np.dtype(np.uint8),
    "bool": np.dtype(np.bool_),
    "f16": np.dtype(np.float16),
    "bf16": BFLOAT16,
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "u16": np.dtype(np.uint16),
    "u32": np.dtype(np.uint32),
    "u64": np.dtype(np.uint64),
}


def as_array(value: Any) -> Array:
    """A view of the value where it has one to offer, through DLPack or the buffer protocol."""
    # To name `np.ma` would import it, which takes longer than loading a library.
    if "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray) and np.ma.getmaskarray(value).any():
        raise ValueError("a masked array has holes: fill them first")
    if isinstance(value, np.ndarray):
        return shared(value)
    # PyTorch keeps a negation or a conjugation as a flag, which DLPack does not pass on.
    for resolve in ("detach", "resolve_conj", "resolve_neg"):
        if hasattr(value, resolve):
            value = getattr(value, resolve)()
    if getattr(value, "_is_zerotensor", bool)():
        value = value.clone()
    if str(getattr(value, "dtype", "")).startswith("torch.float8"):
        value = value.float()
    return shared(value)


def shared(value: Any) -> Array:
    if (halves := _bfloat16.view(value)) is not None:
        return halves
    is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
    return np.from_dlpack(value) if is_foreign else np.asarray(value)


def passed_as(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type of a scalar in a call: C gets the bits of a 16-bit float, and any word may have a sign."""
    return np.dtype(np.uint16 if dtype in (np.float16, BFLOAT16) else np.int64 if dtype == np.uint64 else dtype)


def is_tensor(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "__dlpack__")


def convert(value: Any, dtype: str, name: str) -> Array:
    """Row-major, aligned elements of ``dtype``: the value's own memory if it is already so."""
    array, wanted = as_array(value), DTYPES[dtype]
    if array.dtype != wanted:
        array = _bfloat16.widened(array)
    if array.dtype != wanted:
        if array.dtype.kind not in "biuf":
            raise TypeError(f"`{name}` needs numbers of type {dtype}, but got {array.dtype}")
        with np.errstate(all="ignore"):
            converted = _bfloat16.rounded(array) if dtype == "bf16" else array.astype(wanted, order="C")
            if wanted.kind in "fV":
                lost = np.isinf(_bfloat16.widened(converted)) & np.isfinite(array)
            else:
                lost = (converted.astype(array.dtype) != array) | ((converted < 0) != (array < 0))
        if lost.any():
            raise ValueError(f"`{name}` needs {dtype}, which cannot hold {array[lost].flat[0]}")
        array = converted
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy(order="C")


def fields(value: Any, by_position: bool = False) -> Iterator[tuple[str, Any]]:
    """The parts of a value that stands for a struct, a tuple or an array of structs."""
    if isinstance(value, Mapping):
        yield from ((str(key), part) for key, part in value.items())
    elif dataclasses.is_dataclass(value):
        yield from ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    elif hasattr(value, "_fields") and not by_position:
        yield from zip(value._fields, value, strict=True)
    elif isinstance(value, (tuple, list)):
        yield from ((str(index), part) for index, part in enumerate(value))


def leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """With no signature to go by, a list is a tensor unless it holds structs, and a tuple is a tuple."""
    if isinstance(value, Mapping) or (next(fields(value), None) and not _is_nested_list(value)):
        for field, part in fields(value):
            yield from leaves(f"{path}.{field}", part)
    elif value is not None:
        yield path, value


def _is_nested_list(value: Any) -> bool:
    return isinstance(value, list) and all(field.isdigit() for field, _ in fields(value[0]))
