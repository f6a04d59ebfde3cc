"""Instances as blocks of rows that know their bags. A bag may span any number of blocks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from daskweak._engine import Block, Blocks, Rows
from daskweak._kernels import segments
from daskweak._types import Float64s, Ints, Matrix, Values


class Pieces(NamedTuple):
    """The parts of bags in one block."""

    bags: slice
    cuts: Ints  # each piece's first row in the block, then the block's length

    def spread(self, values: Values) -> Values:
        """One value for each piece, as one for each row."""
        return np.repeat(values, np.diff(self.cuts))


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

    @cached_property
    def _pieces(self) -> list[Pieces]:
        def of_block(start: int, stop: int) -> Pieces:
            first, last = np.searchsorted(self.offsets, [start, stop - 1], side="right") - 1
            cuts = np.clip(self.offsets[first : last + 2], start, stop) - start
            return Pieces(slice(first, last + 1), cuts)

        return [of_block(*span) for span in self.rows.spans]

    def each(self, values: Values) -> Blocks[Values]:
        """One value for each bag, as an aligned argument with one for each of a block's pieces."""
        return self.rows.each(values[pieces.bags] for pieces in self._pieces)

    def relabel(self, function: Callable[..., Block], *args: Any) -> Rows:
        """A recipe for `function(block, pieces, *args)`: the same rows with other y or weights.

        `total_weight` is not brought up to date.
        """
        return self.rows.of(self.rows.map(function, self.rows.each(self._pieces), *args))

    def weighted(self, weights: Float64s) -> Rows:
        """A recipe in which every row has its bag's weight."""
        rows = self.relabel(_weighted, self.each(weights))
        return replace(rows, total_weight=float(weights @ self.sizes))

    def peaks(self, score: Callable[[Matrix], Float64s]) -> Peaks:
        """One pass: the best rows of each bag, by `score` (n,) or (n, k) of a block's X."""
        parts = self.rows.reduce(_block_peaks, self.rows.each(self._pieces), score)
        # The pieces of a bag are neighbours, so the same reduction merges them.
        piece_starts = np.union1d(self.offsets, self.rows.bounds)
        scores, rows = map(np.concatenate, zip(*parts, strict=True))
        return _peaks(scores, rows, np.searchsorted(piece_starts, self.offsets))
