"""An entry's parameters and results, as its library describes them."""

import difflib
import fnmatch
import functools
import json
import operator
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._arrays import Array, convert, fields, is_tensor, leaves
from ._errors import ShapeError
from ._keys import Tree, Unread, segments

#: An extent: a number, ``{"dim": index}`` or ``{"op": name, "args": [a, b]}``. In a result it may also be ``None``.
Dim = int | dict[str, Any]

MAX_LISTED = 8

OPERATORS: dict[str, tuple[str, Callable[[int, int], int]]] = {
    "add": ("({} + {})", operator.add),
    "sub": ("({} - {})", operator.sub),
    "mul": ("({} * {})", operator.mul),
    "div": ("({} / {})", lambda a, b: a // b if b else 0),
    "max": ("max({}, {})", max),
}


@dataclass(frozen=True)
class Port:
    """One tensor or scalar, by its path: ``x``, ``net.w1``."""

    name: str
    dtype: str
    shape: list[Dim]

    @functools.cached_property
    def depends_on_data(self) -> bool:
        return any(map(_is_open, self.shape))


#: A last parameter that callers may leave out.
SEED = Port("random_seed", "i64", [])


class Signature:
    def __init__(self, description: bytes, ignore_keys: Sequence[str]) -> None:
        parsed = json.loads(description)
        self.name: str = parsed["name"]
        self.dims: list[str] = parsed["dims"]
        self.params = [Port(port["name"], port["dtype"], port["shape"]) for port in parsed["params"]]
        self.results = [Port(port["name"], port["dtype"], port["shape"]) for port in parsed["results"]]
        self._parameters = list(dict.fromkeys(port.name.partition(".")[0] for port in self.params))
        self._tree = Tree.of(port.name for port in self.params)
        self._ignore_keys = ignore_keys
        self._paths = {port.name for port in self.params}
        self._has_seed = self.params[-1:] == [SEED]
        self._required = [port.name for port in self.params[: len(self.params) - self._has_seed]]

    def has_parameter(self, name: str) -> bool:
        return name in self._tree.fields

    def __str__(self) -> str:
        params, results = (", ".join(map(self._describe, ports)) for ports in (self.params, self.results))
        return f"{self.name}({params}) -> ({results})"

    def arrays(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Array]:
        """One array for each port."""
        # The inputs of a model may have dots in their names, and are given whole.
        tensors = dict(zip(self._required, args, strict=False)) | dict(kwargs)
        is_flat = len(tensors) == len(args) + len(kwargs) and self._paths >= tensors.keys() >= set(self._required)
        if not is_flat or not all(name in self._tree.fields or is_tensor(tensors[name]) for name in self._required):
            tensors = self._tensors(args, kwargs)
        if self._has_seed and SEED.name not in tensors:
            tensors[SEED.name] = int.from_bytes(os.urandom(8), "big", signed=True)
        return [convert(tensors[port.name], port.dtype, port.name) for port in self.params]

    def _tensors(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Takes structs apart."""
        if len(args) > len(self._parameters):
            raise TypeError(f"{self.name}() takes {len(self._parameters)} arguments, but got {len(args)}")
        given = dict(zip(self._parameters, args, strict=False))
        tensors: dict[str, Any] = {}
        for name, value in kwargs.items():
            if "." in name and name in self._paths:
                tensors[name] = value
                continue
            if name not in self._parameters:
                raise TypeError(f"{self.name}() has no parameter `{name}`{did_you_mean(name, self._parameters)}")
            if name in given:
                raise TypeError(f"{self.name}() got two values for `{name}`")
            given[name] = value
        unread: list[tuple[str, Unread]] = []
        for name, value in given.items():
            unread += self._gather(self._tree.fields[name], name, value, tensors)
        for path in self._required:
            if path not in tensors:
                raise TypeError(f"{self.name}() needs a value for `{path}`")
        if stray := self._list(unread, Unread.STRAY):
            raise TypeError(
                f"{self.name}() does not read {stray}: add what is missing to the struct, "
                "or give `compile` or `load` a glob as `ignore_keys`"
            )
        if parts := self._list(unread, Unread.PART_OF_ELEMENT):
            warnings.warn(f"{self.name}() skips {parts}, which the layers of the program lack", stacklevel=4)
        return tensors

    def _gather(self, node: Tree, key: str, value: Any, tensors: dict[str, Any]) -> Iterator[tuple[str, Unread]]:
        """Puts the tensors of ``value``, whose own key is ``key``, under their paths, and yields the other keys."""
        if not node.fields:
            if node.path in tensors:
                raise TypeError(f"{self.name}() got two values for `{node.path}`")
            tensors[node.path] = value
            return
        for field, part in fields(value, by_position="0" in node.fields):
            reached, rest = node.follow(field)
            if not rest:
                yield from self._gather(reached, f"{key}.{field}", part, tensors)
                continue
            is_numbers = isinstance(part, tuple) and all(isinstance(item, (int, float)) for item in part)
            for inner, leaf in [("", part)] if is_numbers else leaves("", part):
                if not isinstance(leaf, str):
                    yield f"{key}.{field}{inner}", reached.judge(rest + segments(inner))

    def _list(self, unread: Sequence[tuple[str, Unread]], wanted: Unread) -> str:
        """A glob may leave out the parameter's name, as a checkpoint's keys do."""

        def is_ignored(key: str) -> bool:
            spellings = (key, key.partition(".")[2])
            return any(fnmatch.fnmatchcase(spelling, glob) for glob in self._ignore_keys for spelling in spellings)

        keys = [f"`{key}`" for key, kind in unread if kind is wanted and not is_ignored(key)]
        return ", ".join(keys[:MAX_LISTED]) + (f" and {len(keys) - MAX_LISTED} more" if keys[MAX_LISTED:] else "")

    def sizes(self, arrays: Sequence[Array]) -> list[int]:
        """The dynamic dimensions. Compiled code sees only these and pointers, so every extent is checked here."""
        axes = []
        for port, array in zip(self.params, arrays, strict=True):
            if array.ndim != len(port.shape):
                raise self._mismatch(port, array, "")
            axes += [(port, array, dim, extent) for dim, extent in zip(port.shape, array.shape, strict=True)]
        known: dict[int, int] = {}
        origins: dict[int, str] = {}
        while len(known) < len(self.dims):
            before = len(known)
            for port, _, dim, extent in axes:
                if (index := solve(dim, extent, known)) is not None:
                    origins[index] = port.name
            if len(known) == before:
                unknown = next(name for index, name in enumerate(self.dims) if index not in known)
                raise ShapeError(f"{self.name}(): no argument's shape gives `{unknown}`; pin it with `dims`")
        for port, array, dim, extent in axes:
            if evaluate(dim, known) != extent:
                reasons = (f"; `{self.dims[i]}` is {known[i]}, from `{origins[i]}`" for i in indices(dim))
                raise self._mismatch(port, array, "".join(reasons))
        return [known[index] for index in range(len(self.dims))]

    def _mismatch(self, port: Port, array: Array, reason: str) -> ShapeError:
        wanted = ", ".join(map(self._show, port.shape))
        return ShapeError(f"{self.name}(): `{port.name}` needs shape [{wanted}], but has {list(array.shape)}{reason}")

    def _describe(self, port: Port) -> str:
        shape = f"[{', '.join(map(self._show, port.shape))}]" if port.shape else ""
        return f"{port.name}: {port.dtype}{shape}"

    def _show(self, dim: Dim | None) -> str:
        if dim is None:
            return "?"
        if isinstance(dim, int):
            return str(dim)
        if "dim" in dim:
            return self.dims[int(dim["dim"])]
        return OPERATORS[dim["op"]][0].format(*map(self._show, dim["args"]))


def _is_open(dim: Dim | None) -> bool:
    return dim is None or (isinstance(dim, dict) and any(map(_is_open, dim.get("args", ()))))


def evaluate(dim: Dim, known: Mapping[int, int]) -> int | None:
    if isinstance(dim, int):
        return dim
    if "dim" in dim:
        return known.get(dim["dim"])
    a, b = (evaluate(arg, known) for arg in dim["args"])
    return None if a is None or b is None else OPERATORS[dim["op"]][1](a, b)


def solve(dim: Dim, extent: int, known: dict[int, int]) -> int | None:
    """Finds the one unknown dimension in ``dim``, and gives its index. The caller checks the answer."""
    if isinstance(dim, int) or evaluate(dim, known) is not None:
        return None
    if "dim" in dim:
        known[dim["dim"]] = max(extent, 0)
        return int(dim["dim"])
    left, right = dim["args"]
    a, b = evaluate(left, known), evaluate(right, known)
    unknown, other = (left, b) if a is None else (right, a)
    if other is None:
        return None
    match dim["op"]:
        case "add":
            return solve(unknown, extent - other, known)
        case "sub":
            return solve(unknown, extent + other if a is None else other - extent, known)
        case "mul" if other:
            return solve(unknown, extent // other, known)
    return None


def indices(dim: Dim) -> list[int]:
    if isinstance(dim, int):
        return []
    return [dim["dim"]] if "dim" in dim else [index for arg in dim["args"] for index in indices(arg)]


def did_you_mean(name: str, candidates: Sequence[str]) -> str:
    return "".join(f"; did you mean `{match}`?" for match in difflib.get_close_matches(name, candidates, n=1))
