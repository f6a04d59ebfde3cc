"""Hausdorff distances between bags.

Let h(A, B) be the rank-th least of the distances from A's instances to their nearest in B. The
distance is max(h(A, B), h(B, A)): the minimal one for rank 1, the classical one for `MAXIMAL`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.blocks import offsets_of
from daskweak._data.records import stored
from daskweak._engine import Block, Blocks, exchange, fold_pairs, sized
from daskweak._kernels import hausdorff
from daskweak._kernels.matrices import by_slabs, frozen
from daskweak._types import Float64s, Floats, Ints

T = TypeVar("T")

MAXIMAL = 2**62
# So many values of instances stay in the processor's cache, and so many distances are scratch.
_SLAB_VALUES, _SLAB_DISTANCES = 2**16, 2**20
_LEAST_SLAB_ROWS = 512
# Blocks are sized as if comparing a row with so many others took as long as a usual pass.
_ROWS_PER_EFFORT, _MOST_EFFORT = 500, 16


@stored("bag-set")
@sized
@dataclass(frozen=True)
class BagSet:
    """Whole bags in memory."""

    X: Floats
    offsets: Ints

    @staticmethod
    def of(bags: BagRows) -> BagSet:
        """One pass: all of them, on the client."""
        return BagSet(np.concatenate(bags.rows.field("X").gather()), bags.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, which: Ints) -> BagSet:
        sizes = np.diff(self.offsets)[which]
        offsets = offsets_of(sizes)
        rows = np.repeat(self.offsets[which] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return BagSet(self.X.take(rows, axis=0), offsets)

    def scaled(self, scaling: Scaling, dtype: DTypeLike) -> BagSet:
        width = self.X.shape[1]
        return BagSet(by_slabs(scaling, self.X, width, dtype, width), self.offsets)

    def slabs(self, n_others: int) -> Iterator[tuple[int, BagSet]]:
        """Runs of bags to compare with so many others at a time, and where each run starts."""
        n_rows = max(_SLAB_VALUES // self.X.shape[1], _LEAST_SLAB_ROWS)
        by_rows = np.searchsorted(self.offsets, np.arange(0, len(self.X), n_rows))
        by_bags = np.arange(0, len(self), max(_SLAB_DISTANCES // n_others, 1))
        for first, stop in pairwise(np.unique([*by_rows, *by_bags, len(self)])):
            yield int(first), self[np.arange(first, stop)]

    def distances(self, others: BagSet, rank: int) -> Float64s:
        """(these bags, the others). Both have one dtype."""
        ours, theirs = ((frozen(bags.X), frozen(bags.offsets)) for bags in (self, others))
        there = hausdorff.directed(*ours, *theirs, rank).T
        return there if rank == 1 else np.maximum(there, hausdorff.directed(*theirs, *ours, rank))


def scratch_of_comparing(n_others: int, n_features: int) -> int:
    """The `n_derived` that gives a pass over so many other instances enough blocks."""
    return n_features * min(n_others // _ROWS_PER_EFFORT, _MOST_EFFORT)


def whole_bags(bags: BagRows) -> Blocks[BagSet]:
    """A recipe in which each bag lies in the block where it starts. Its bounds count bags."""
    starts = np.unique(np.searchsorted(bags.offsets, bags.rows.bounds)).tolist()
    bounds, spans = bags.offsets[starts].tolist(), bags.rows.spans
    routes = [
        [i for i, (low, high) in enumerate(spans) if low < stop and start < high]
        for start, stop in pairwise(bounds)
    ]
    parts = exchange(_part, bags.rows, bounds, routes=routes, bounds=starts)
    cuts = (bags.offsets[first : stop + 1] - bags.offsets[first] for first, stop in parts.spans)
    return parts.map(_joined, parts.each(cuts))


def compare(function: Callable[..., T], blocks: Blocks[Any], model: Any, *args: Any) -> Blocks[T]:
    """Like `blocks.map(function, model, *args)`, but a worker gets the large model only once."""
    once = blocks.each([[model]]).map(_only)
    return fold_pairs(function, blocks, once, *args, routes=[[0]] * len(blocks))


def _part(block: Block, bounds: Sequence[int], receiver: int) -> Floats:
    start, stop = (max(bound - block.start, 0) for bound in bounds[receiver : receiver + 2])
    return np.asarray(block.X[start:stop])


def _joined(parts: list[Floats], offsets: Ints) -> BagSet:
    return BagSet(np.concatenate(parts), offsets)


def _only(values: list[T]) -> T:
    return values[0]
