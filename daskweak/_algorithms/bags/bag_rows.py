"""Instances as blocks of rows that know their bags. A bag may span any number of blocks."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from daskweak._data.blocks import offsets_of
from daskweak._engine import Block, Blocks, Rows
from daskweak._kernels import segments
from daskweak._kernels.matrices import slabs
from daskweak._types import Float64s, Ints, Matrix, Values

OfRuns: TypeAlias = Callable[[Any, Ints], Values]
"""From rows and the cuts between runs of them, a row for each run. `segments.sums` is one."""


class Pieces(NamedTuple):
    """The parts of bags in one block."""

    bags: slice
    cuts: Ints  # each piece's first row in the block, then the block's length

    @staticmethod
    def between(offsets: Ints, start: int, stop: int) -> Pieces:
        first, last = np.searchsorted(offsets, [start, stop - 1], side="right") - 1
        cuts = np.clip(offsets[first : last + 2], start, stop) - start
        return Pieces(slice(first, last + 1), cuts)

    def spread(self, values: Values) -> Values:
        """One value for each piece, as one for each row."""
        return np.repeat(values, np.diff(self.cuts))


def _first_pieces(offsets: Ints, bounds: Sequence[int]) -> Ints:
    """With the rows also cut at `bounds`: each bag's first piece, then the number of pieces."""
    return np.searchsorted(np.union1d(offsets, bounds), offsets)


@dataclass(frozen=True)
class Reduction:
    """A row of values for each bag, whichever way its instances are cut into pieces."""

    of_pieces: OfRuns  # takes instances
    merge: OfRuns  # takes the results for neighbouring pieces
    scratch: int = 0  # values that `of_pieces` needs for each instance; it then gets slabs

    @staticmethod
    def of(function: Callable[[Matrix], Values], merge: OfRuns, scratch: int = 0) -> Reduction:
        """The `segments.sums`, `minima` or `maxima` of `function`, (n,) or (n, k), of instances."""
        return Reduction(partial(_of_values, function, merge), merge, scratch)

    def __call__(self, X: Matrix, cuts: Ints) -> Values:
        """For instances in memory."""
        starts = [slab.start for slab in slabs(X.shape[0], self.scratch)] if self.scratch else [0]
        if len(starts) == 1:
            return self.of_pieces(X, cuts)
        parts = [
            self.of_pieces(X[start:stop], Pieces.between(cuts, start, stop).cuts)
            for start, stop in pairwise([*starts, X.shape[0]])
        ]
        return self.merge(np.concatenate(parts), _first_pieces(cuts, starts))


def _of_values(
    function: Callable[[Matrix], Values], merge: OfRuns, X: Matrix, cuts: Ints
) -> Values:
    return merge(np.ascontiguousarray(function(X)).reshape(X.shape[0], -1), cuts)


def _reduce_block(block: Block, pieces: Pieces, reduction: Reduction) -> Values:
    return reduction(block.X, pieces.cuts)


def _merge_chunk(merge: OfRuns, parts: Values, counts: Ints) -> Values:
    return parts if len(parts) == len(counts) else merge(parts, offsets_of(counts[:, 0]))


class Peaks(NamedTuple):
    """Each bag's highest score in each column, and the first row that has it; both (n_bags, k)."""

    scores: Float64s
    rows: Ints


def _peaks(scores: Float64s, rows: Ints, cuts: Ints) -> Peaks:
    best = segments.argmax(scores, cuts)
    return Peaks(np.take_along_axis(scores, best, 0), np.take_along_axis(rows, best, 0))


def _block_peaks(block: Block, pieces: Pieces, score: Callable[[Matrix], Float64s]) -> list[Peaks]:
    scores = score(block.X).reshape(len(block), -1)
    return [_peaks(scores, block.start + np.arange(len(block))[:, None], pieces.cuts)]


def _weighted(block: Block, pieces: Pieces, weights: Float64s) -> Block:
    return replace(block, weights=pieces.spread(weights))


@dataclass(frozen=True, eq=False)
class BagRows:
    """Only values with one entry for each bag travel between the client and the blocks."""

    rows: Rows
    offsets: Ints  # bag j is the rows from offsets[j] to offsets[j + 1]

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def _pieces(self) -> list[Pieces]:
        return [Pieces.between(self.offsets, *span) for span in self.rows.spans]

    @cached_property
    def _first_pieces(self) -> Ints:
        return _first_pieces(self.offsets, self.rows.bounds)

    @property
    def pieces(self) -> Blocks[Pieces]:
        """An aligned argument for passes over `rows`."""
        return self.rows.each(self._pieces)

    def over(self, rows: Rows) -> BagRows:
        """The same bags in other rows with the same blocks, sharing the tables of pieces."""
        bags = BagRows(rows, self.offsets)
        vars(bags).update(_pieces=self._pieces, _first_pieces=self._first_pieces)
        return bags

    def hold_if_fits(self) -> BagRows:
        return BagRows(self.rows.hold_if_fits(), self.offsets)

    def each(self, values: Values) -> Blocks[Values]:
        """One value for each bag, as an aligned argument with one for each of a block's pieces."""
        return self.rows.each(values[pieces.bags] for pieces in self._pieces)

    def relabel(self, function: Callable[..., Block], *args: Any) -> Rows:
        """A recipe for `function(block, pieces, *args)`: the same rows with other y or weights.

        `total_weight` is not brought up to date.
        """
        return self.rows.of(self.rows.map(function, self.pieces, *args))

    def weighted(self, weights: Float64s) -> Rows:
        """A recipe in which every row has its bag's weight."""
        rows = self.relabel(_weighted, self.each(weights))
        return replace(rows, total_weight=float(weights @ self.sizes))

    def peaks(self, score: Callable[[Matrix], Float64s]) -> Peaks:
        """One pass: the best rows of each bag, by `score` (n,) or (n, k) of a block's X."""
        parts = self.rows.reduce(_block_peaks, self.pieces, score)
        # The pieces of a bag are neighbours, so the same reduction merges them.
        scores, rows = map(np.concatenate, zip(*parts, strict=True))
        del parts
        return _peaks(scores, rows, self._first_pieces)

    def reduce(
        self, reduction: Reduction, finish: Callable[[Values], Values] = np.asarray
    ) -> Values:
        """One pass: `finish` of a row for each bag, on the client.

        Each block's rows are dropped as they go into the table, which so is there only once.
        """
        parts = deque(self.rows.map(_reduce_block, self.pieces, reduction).gather())
        last = parts[0][:1]
        like = finish(last)
        table, n_begun = np.empty((len(self), *like.shape[1:]), like.dtype), 0
        for pieces in self._pieces:
            part = parts.popleft()
            if pieces.bags.start < n_begun:
                joined = reduction.merge(np.concatenate([last, part[:1]]), np.array([0, 2]))
                part = np.concatenate([joined, part[1:]])
            table[pieces.bags], last, n_begun = finish(part), part[-1:], pieces.bags.stop
        return table

    def to_array(self, reduction: Reduction, dtype: DTypeLike, width: int) -> da.Array:
        """`reduce` as a recipe (n_bags, width), with a chunk for each block in which bags start."""
        bounds = offsets_of([len(pieces.cuts) - 1 for pieces in self._pieces]).tolist()
        parts = self.rows.map(_reduce_block, self.pieces, reduction)
        of_pieces = replace(parts, bounds=bounds).to_array(dtype, width)
        if bounds[-1] == len(self):
            return of_pieces
        first_bags = np.unique(np.searchsorted(self._first_pieces, bounds))
        heights = tuple(np.diff(first_bags).tolist())
        counts = da.from_array(np.diff(self._first_pieces)[:, None], (heights, 1))
        return da.map_blocks(
            partial(_merge_chunk, reduction.merge),
            of_pieces.rechunk({0: tuple(np.diff(self._first_pieces[first_bags]).tolist())}),
            counts,
            chunks=(heights, (width,)),
            meta=np.empty((0, width), dtype),
        )

    def sums(self, function: Callable[[Matrix], Values], scratch: int = 0) -> Float64s:
        """One pass: each bag's sums (n_bags, k) of `function`, as in `Reduction.of`."""
        return self.reduce(Reduction.of(function, segments.sums, scratch))

    def minima(self, function: Callable[[Matrix], Values], scratch: int = 0) -> Values:
        """One pass, like `sums`."""
        return self.reduce(Reduction.of(function, segments.minima, scratch))

    def maxima(self, function: Callable[[Matrix], Values], scratch: int = 0) -> Values:
        """One pass, like `sums`."""
        return self.reduce(Reduction.of(function, segments.maxima, scratch))
