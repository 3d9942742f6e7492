"""Sums over the ranks of an MPI job, with the same bits for any number of ranks. It needs ``mpi4py``.

The work is cut into a fixed number of shards, whose results meet in a fixed tree: neighbours are joined level by level.
Each rank sums the subtrees that lie within its own shards. Then it finishes the tree for one slice of the elements, and
all gather the slices, as in an all-reduce.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI

from ._arrays import Array
from ._errors import MindError

Result = TypeVar("Result")
#: The first shard of a subtree, and the one after its last.
Span = tuple[int, int]
#: The key, shape and type of each array of a result.
Layout = list[tuple[Any, tuple[int, ...], str]]


def sum_shards(compute: Callable[[int], Result], shards: int, comm: MPI.Intracomm = MPI.COMM_WORLD) -> Result:
    """The sum of ``compute(shard)`` for each shard, on every rank. Each is computed by one rank.

    ``compute`` gives what an entry does: an array, or a tuple or a dict of them, all of ``float32`` or ``float64``.
    If it fails on one rank, the others raise ``MindError``.
    """
    if shards < comm.size:
        raise ValueError(f"{comm.size} ranks need at least as many shards, not {shards}")
    bounds = [shards * rank // comm.size for rank in range(comm.size + 1)]
    subtrees = [list(_subtrees((0, shards), own)) for own in itertools.pairwise(bounds)]
    first: list[Result] = []

    def leaf(span: Span) -> Array | None:
        if span[1] - span[0] > 1:
            return None
        result = compute(span[0])
        first[:] = first or [result]
        return _flattened(result, _layout(first[0]))

    try:
        own = [_total(span, leaf) for span in subtrees[comm.rank]]
    except Exception as error:
        comm.allgather(f"rank {comm.rank} has failed: {error}")
        raise
    layout = _layout(first[0])
    for other in comm.allgather(layout):
        if other != layout:
            raise MindError(
                other if isinstance(other, str) else "the ranks' results differ in their keys, shapes or types"
            )
    return _shaped_like(first[0], _finished(own, subtrees, shards, comm))


def _halves(span: Span) -> tuple[Span, Span]:
    first, end = span
    middle = first + (1 << (end - first - 1).bit_length() - 1)
    return (first, middle), (middle, end)


def _subtrees(span: Span, within: Span) -> Iterator[Span]:
    """The largest that lie within some shards."""
    if within[0] <= span[0] and span[1] <= within[1]:
        yield span
    elif within[0] < span[1] and span[0] < within[1]:
        for half in _halves(span):
            yield from _subtrees(half, within)


def _total(span: Span, known: Callable[[Span], Array | None]) -> Array:
    """It adds into the arrays that ``known`` gives."""
    if (total := known(span)) is None:
        total, right = (_total(half, known) for half in _halves(span))
        total += right
    return total


def _finished(own: list[Array], subtrees: list[list[Span]], shards: int, comm: MPI.Intracomm) -> Array:
    whole = np.empty_like(own[0])
    cuts = [len(whole) * rank // comm.size for rank in range(comm.size + 1)]
    slices = [slice(*ends) for ends in itertools.pairwise(cuts)]
    parts = {span: np.empty_like(whole[slices[comm.rank]]) for spans in subtrees for span in spans}
    # A communicator of its own keeps these apart from the caller's messages, which arrive in order.
    private = comm.Dup()
    requests = [private.Irecv(parts[span], rank) for rank, spans in enumerate(subtrees) for span in spans]
    requests += [private.Isend(total[part], rank) for rank, part in enumerate(slices) for total in own]
    MPI.Request.Waitall(requests)
    private.Free()
    total = _total((0, shards), parts.get)
    # Which NaN a sum gives depends on where it lies in a vector.
    total[np.isnan(total)] = np.nan
    comm.Allgatherv(total, [whole, np.diff(cuts).tolist()])
    return whole


def _items(result: Any) -> list[tuple[Any, Array]]:
    items = (
        result.items()
        if isinstance(result, Mapping)
        else enumerate(result)
        if isinstance(result, tuple)
        else [(None, result)]
    )
    return [(key, np.asarray(value)) for key, value in items]


def _layout(result: Any) -> Layout:
    return [(key, array.shape, array.dtype.name) for key, array in _items(result)]


def _flattened(result: Any, layout: Layout) -> Array:
    if _layout(result) != layout:
        raise ValueError("the shards' results differ in their keys, shapes or types")
    if {dtype for *_, dtype in layout} not in ({"float32"}, {"float64"}):
        raise TypeError("a shard's result must be all float32, or all float64")
    return np.concatenate([array.ravel() for _, array in _items(result)])


def _shaped_like(result: Result, elements: Array) -> Result:
    items = _items(result)
    pieces = np.split(elements, np.cumsum([array.size for _, array in items])[:-1])
    arrays = {key: piece.reshape(array.shape)[()] for (key, array), piece in zip(items, pieces, strict=True)}
    shaped: Any = (
        arrays if isinstance(result, Mapping) else tuple(arrays.values()) if isinstance(result, tuple) else arrays[None]
    )
    return shaped  # type: ignore[no-any-return]
