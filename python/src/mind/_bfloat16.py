"""``bf16``, which NumPy lacks."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: A record of the bits, so that nothing takes them for an integer.
BFLOAT16 = np.dtype([("bf16", np.uint16)])


def view(value: Any) -> NDArray[Any] | None:
    """The value's own memory, if it is a tensor of this type from PyTorch, JAX or ``ml_dtypes``."""
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype):
        return np.asarray(value).view(BFLOAT16) if dtype.kind == "V" and dtype.name == "bfloat16" else None
    if str(dtype) == "torch.bfloat16":
        return np.from_dlpack(value.view(sys.modules["torch"].int16)).view(BFLOAT16)
    return None


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """As ``float32`` if it has this type."""
    if array.dtype != BFLOAT16:
        return array
    bits = array.view(np.uint16).astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)


def rounded(array: NDArray[Any]) -> NDArray[Any]:
    """To nearest even. The step to ``float32`` rounds to odd, so that the two are as good as one."""
    exact = array.reshape(-1)
    if exact.dtype.kind in "iu" and exact.dtype.itemsize == 8:
        odd = (exact | ((exact & 0x7FF) + 0x7FF)) >> 11 << 11
        exact = np.where(np.abs(exact.astype(np.float64)) < 2.0**53, exact, odd)
    if exact.dtype.kind != "f":
        exact = exact.astype(np.float64)
    single = exact.astype(np.float32)
    bits = (single.view(np.uint32) - (np.abs(single) > np.abs(exact))) | (single != exact)
    bits = np.where(np.isnan(single), 0x7FC0, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)
    return bits.astype(np.uint16).view(BFLOAT16).reshape(array.shape)


def save(file: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """As a ``.safetensors`` file."""
    entries, end = {}, 0
    for key, array in arrays.items():
        entries[key] = {"dtype": "BF16", "shape": array.shape, "data_offsets": [end, end + array.nbytes]}
        end += array.nbytes
    header = json.dumps(entries).encode()
    with file.open("wb") as out:
        out.write(len(header).to_bytes(8, "little") + header)
        for array in arrays.values():
            array.view(np.uint16).tofile(out)
