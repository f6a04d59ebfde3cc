"""A bounded, even share of a graph's rows, through which values reach rows outside of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskweak._algorithms.graphs.extensions import Interpolation
from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.neighbors.index import Index
from daskweak._algorithms.neighbors.search import EXACT_UP_TO, Grouped
from daskweak._engine import Block, Blocks, Sample, sample_size, stack
from daskweak._types import Bools, Float64s, Ints

_MOST_ANCHORS = 100_000


def _anchors(block: Block, values: Float64s, usable: Bools | None, stride: int) -> list[Sample]:
    rows = (np.arange(len(block)) if usable is None else np.flatnonzero(usable))[::stride]
    return [Sample.of(Block(block.start, block.X, values), rows)]


class _Ties(NamedTuple):
    """For each component, how near it comes to an anchor, and the value there."""

    names: Ints
    squared: Float64s
    values: Float64s

    def closest(self) -> "_Ties":
        order = np.lexsort((self.squared, self.names))
        firsts = order[np.unique(self.names[order], return_index=True)[1]]
        return _Ties(self.names[firsts], self.squared[firsts], self.values[firsts])

    def merge(self, other: "_Ties") -> "_Ties":
        return _Ties._make(map(stack, self, other)).closest()


def _ties(block: Block, names: Ints, solved: Bools, anchors: Interpolation) -> _Ties:
    rows = np.flatnonzero(~solved)
    lists = anchors.index.nearest(block.X[rows], anchors.n_neighbors)
    return _Ties(names[rows], lists.squared[:, 0], anchors.at(lists)).closest()


def _tied(values: Float64s, names: Ints, solved: Bools, ties: _Ties) -> Float64s:
    values = values.copy()
    values[~solved] = ties.values[np.searchsorted(ties.names, names[~solved])]
    return values


@dataclass(frozen=True)
class Places:
    """Where a graph's rows lie."""

    grouped: Grouped
    space: Space
    n_neighbors: int

    def interpolation(
        self, values: Blocks[Float64s], usable: Blocks[Bools] | None = None
    ) -> Interpolation:
        """One pass. The rows are sorted by cell, so a stride gives an even share, indexed."""
        rows, cells = self.grouped.rows, self.grouped.cells
        n_usable = rows.n_rows if usable is None else usable.reduce(np.count_nonzero)
        size = sample_size(rows, _MOST_ANCHORS if len(cells) > 1 else EXACT_UP_TO)
        anchors = Sample.join(rows.reduce(_anchors, values, usable, -(-n_usable // size)))
        cell_starts = np.searchsorted(anchors.numbers, self.grouped.regrouping.key_starts)
        index = Index(anchors.X, cell_starts, cells)
        return Interpolation(self.space, index, np.asarray(anchors.y), self.n_neighbors, True)

    def tie(
        self, values: Blocks[Float64s], names: Blocks[Ints], solved: Blocks[Bools]
    ) -> Blocks[Float64s]:
        """Give each component that isn't `solved` the value where it is nearest to one that is."""
        anchors = self.interpolation(values, solved)
        ties = self.grouped.rows.reduce(_ties, names, solved, anchors, merge=_Ties.merge)
        return values.map(_tied, names, solved, ties).hold()
