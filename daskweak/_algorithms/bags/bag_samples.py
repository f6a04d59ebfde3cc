"""Bringing a bounded number of whole bags to the client."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskweak._algorithms.bags.bag_rows import BagRows, Pieces
from daskweak._data.blocks import offsets_of
from daskweak._engine import Block, Sample, open_rows
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Float64s, Floats, Ints, Matrix

# Fewer bags than this teach too little, so large ones are thinned rather than left out.
_LEAST_BAGS = 200


@dataclass(frozen=True)
class BagSample:
    """Bags in the client's memory, in their order in the data."""

    numbers: Ints  # their positions among all bags
    X: Floats
    offsets: Ints

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Ints:
        """Each row's bag, as a position in the sample."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def joined(self, other: BagSample) -> BagSample:
        """The instances of both samples, which are of the same bags."""
        order = np.argsort(np.append(self.owners, other.owners), kind="stable")
        X = np.concatenate([self.X, other.X])[order]
        return BagSample(self.numbers, X, self.offsets + other.offsets)

    def bag_rows(self, effort: float = 1) -> BagRows:
        """As held blocks on this machine, for the algorithms that run on all bags."""
        return BagRows(open_rows(self.X, local=True, effort=effort).hold(), self.offsets)


def choose_bags(
    sizes: Ints, n_rows: int, seed: int, classes: Ints | None = None, most_bags: int | None = None
) -> Ints:
    """Ascending positions of random bags that have about `n_rows` instances, or else of 200.

    The classes, which are codes, take turns, so a rare one is kept whole. Code -1 is left out.
    """
    classes = np.zeros(len(sizes), np.int64) if classes is None else classes
    order = np.lexsort((row_uniforms(seed, 0, len(sizes)), classes))
    order = order[classes[order] >= 0]
    turns = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    order = order[np.argsort(turns, kind="stable")]
    # One giant, which will be thinned anyway, shouldn't take the room of all that come after it.
    needs = np.minimum(sizes[order], max(n_rows // _LEAST_BAGS, 1))
    n_bags = max(np.searchsorted(np.cumsum(needs), n_rows, side="right"), 2 * (classes.max() + 1))
    return np.sort(order[: min(n_bags, most_bags or n_bags)])


def take_bags(
    bags: BagRows,
    numbers: Ints,
    n_rows: int,
    seed: int,
    priority: Callable[[Matrix], Float64s] | None = None,
) -> BagSample:
    """One pass: these bags, with the largest thinned to one size so that all fit in `n_rows`.

    A thinned bag keeps its instances of the highest `priority`, by default random ones.
    """
    quotas = np.zeros(len(bags), np.int64)
    quotas[numbers] = np.minimum(bags.sizes[numbers], _largest_size(bags.sizes[numbers], n_rows))
    found = bags.rows.reduce(
        _of_block,
        bags.pieces,
        bags.each(quotas),
        bags.each(bags.sizes),
        seed,
        priority,
        merge=_best,
    )
    return BagSample(numbers, found.rows.X, offsets_of(quotas[numbers]))


def sample_bags(
    bags: BagRows, n_rows: int, seed: int, classes: Ints | None = None, most_bags: int | None = None
) -> BagSample:
    """One pass: random bags with at most `n_rows` instances in all; all bags if they fit.

    The draw depends on the seed and the bags' sizes, not on the blocks. See `choose_bags`.
    """
    return take_bags(bags, choose_bags(bags.sizes, n_rows, seed, classes, most_bags), n_rows, seed)


def _largest_size(sizes: Ints, n_rows: int) -> int:
    """The highest limit on a bag's size that leaves at most `n_rows` instances; at least 1."""
    ascending = np.sort(sizes)
    limits = (n_rows - offsets_of(ascending)[:-1]) // np.arange(len(sizes), 0, -1)
    return max(int(limits.max()), 1)


@dataclass(frozen=True)
class _Candidates:
    """Instances in their order in the data, each with its bag and that bag's quota."""

    rows: Sample
    bags: Ints
    quotas: Ints
    priorities: Float64s


def _within_quota(bags: Ints, quotas: Ints, priorities: Float64s) -> Ints:
    """The positions, ascending, of each bag's highest priorities."""
    starts = np.flatnonzero(np.diff(bags, prepend=-1))
    stops, kept = np.append(starts[1:], len(bags)), np.ones(len(bags), bool)
    for run in np.flatnonzero(stops - starts > quotas[starts]):
        start, stop = starts[run], stops[run]
        ranked = np.argsort(-priorities[start:stop], kind="stable")
        kept[start + ranked[quotas[start] :]] = False
    return np.flatnonzero(kept)


def _of_block(
    block: Block,
    pieces: Pieces,
    quotas: Ints,
    sizes: Ints,
    seed: int,
    priority: Callable[[Matrix], Float64s] | None,
) -> _Candidates:
    rows = np.flatnonzero(pieces.spread(quotas > 0))
    if priority is not None and ((quotas > 0) & (quotas < sizes)).any():
        priorities = priority(block.X)[rows]
    else:
        priorities = row_uniforms(seed, block.start, len(block))[rows]
    bags = pieces.spread(np.arange(pieces.bags.start, pieces.bags.stop))[rows]
    quotas = pieces.spread(quotas)[rows]
    kept = _within_quota(bags, quotas, priorities)
    return _Candidates(Sample.of(block, rows[kept]), bags[kept], quotas[kept], priorities[kept])


def _best(left: _Candidates, right: _Candidates) -> _Candidates:
    bags, quotas, priorities = (
        np.concatenate([getattr(left, name), getattr(right, name)])
        for name in ("bags", "quotas", "priorities")
    )
    kept, rows = _within_quota(bags, quotas, priorities), Sample.join([left.rows, right.rows])
    return _Candidates(rows[kept], bags[kept], quotas[kept], priorities[kept])
