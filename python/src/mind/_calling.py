"""Calls C functions with any number of arguments, which ctypes alone cannot."""

import ctypes
import platform
import struct
from collections.abc import Callable, Sequence
from typing import Any

#: What ctypes takes.
MAX_ARGUMENTS = 1024
FLOAT_REGISTERS = 8
#: The registers for integers, and the most doubles in a struct that is still copied onto the stack.
INTEGER_REGISTERS, MAX_STRUCT_WORDS = (8, 4) if platform.machine() == "aarch64" else (6, 1 << 30)


def caller(function: Any, types: Sequence[Any]) -> Callable[..., int]:
    """Gives a C function that returns ``int32_t`` its parameters' types."""
    if len(types) > MAX_ARGUMENTS:
        return _through_structs(function, types)
    function.argtypes = types
    return function  # type: ignore[no-any-return]


def _through_structs(function: Any, types: Sequence[Any]) -> Callable[..., int]:
    """Fills the registers as the ABI does. The other arguments take a word of the stack each, and so do the fields
    of a struct that is passed by value once the registers are full."""
    codes = ["f4x" if ty is ctypes.c_float else "d" if ty is ctypes.c_double else "q" for ty in types]
    integers = [at for at, code in enumerate(codes) if code == "q"][:INTEGER_REGISTERS]
    floats = [at for at, code in enumerate(codes) if code != "q"][:FLOAT_REGISTERS]
    stacked = [at for at in range(len(codes)) if at not in integers and at not in floats]
    words = min(len(stacked), MAX_STRUCT_WORDS)
    count = -(-len(stacked) // words)
    if count + INTEGER_REGISTERS + FLOAT_REGISTERS > MAX_ARGUMENTS:
        raise TypeError(f"{len(types)} arguments are too many for this processor: bind some of them")
    chunk: Any = type("Chunk", (ctypes.Structure,), {"_fields_": [(f"w{i}", ctypes.c_double) for i in range(words)]})
    function.argtypes = [ctypes.c_int64] * INTEGER_REGISTERS + [ctypes.c_double] * FLOAT_REGISTERS + [chunk] * count

    def call(*values: Any) -> int:
        def pack(positions: list[int], size: int) -> bytes:
            return b"".join(struct.pack(f"<{codes[at]}", values[at]) for at in positions).ljust(8 * size, b"\0")

        stack = pack(stacked, words * count)
        status: int = function(
            *struct.unpack(f"<{INTEGER_REGISTERS}q", pack(integers, INTEGER_REGISTERS)),
            *struct.unpack(f"<{FLOAT_REGISTERS}d", pack(floats, FLOAT_REGISTERS)),
            *(chunk.from_buffer_copy(stack, 8 * words * index) for index in range(count)),
        )
        return status

    return call
