"""Bringing a bounded number of rows to the client."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import log2

import numpy as np

from daskweak._engine.layout import stack
from daskweak._engine.rows import Block, Rows, open_rows
from daskweak._engine.sizes import require_memory
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Float64s, Ints, Matrix, Values

# Costly passes come with large summaries, which more blocks would multiply.
_MOST_EFFORT = 4
_SAMPLE_BYTES = 64 * 2**20


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def require_sample_room(rows: Rows, size: int, parameter: str) -> None:
    """For a sample whose size the user's `parameter` sets, before any pass."""
    size = min(size, rows.n_rows)
    # Merging holds up to twice the rows, each with its number, weight and priority.
    nbytes = 2 * size * (rows.nbytes // rows.n_rows + 32)
    require_memory(f"A sample of {size:,} rows", nbytes, f"Lower {parameter}.")


def sample_size(rows: Rows, wanted: int, needed: int = 1) -> int:
    """`wanted` rows, or as many as the client should hold, but never fewer than `needed`."""
    # A power of two, since the size of sparse rows is estimated, differently for other chunks.
    affordable: int = 2 ** round(log2(max(_SAMPLE_BYTES * rows.n_rows / max(rows.nbytes, 1), 1)))
    return max(min(wanted, affordable), needed)


@dataclass(frozen=True)
class Sample:
    """Rows in the client's memory, in their order in the data."""

    numbers: Ints
    X: Matrix
    y: Values | None
    weights: Float64s  # how much of the data each row stands for

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: Values) -> Sample:
        y = None if self.y is None else self.y[which]
        return Sample(self.numbers[which], self.X[which], y, self.weights[which])

    @staticmethod
    def of(block: Block, rows: Ints) -> Sample:
        """The rows at these positions within the block."""
        weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
        y = None if block.y is None else block.y[rows]
        return Sample(block.start + rows.astype(np.int64), block.X[rows], y, weights)

    @staticmethod
    def join(parts: list[Sample]) -> Sample:
        numbers, X, weights = (
            stack(*(getattr(part, name) for part in parts)) for name in ("numbers", "X", "weights")
        )
        y = None if parts[0].y is None else stack(*(part.y for part in parts))
        return Sample(numbers, X, y, weights)

    def rows(self, effort: float = 1) -> Rows:
        """The sample as held blocks on this machine, for the algorithms that run on all rows."""
        effort = min(effort, _MOST_EFFORT)
        return open_rows(self.X, self.y, self.weights, local=True, effort=effort).hold()


def _take_block(block: Block, numbers: Ints) -> list[Sample]:
    low, high = np.searchsorted(numbers, [block.start, block.start + len(block)])
    return [Sample.of(block, numbers[low:high] - block.start)]


def take(rows: Rows, numbers: Ints) -> Sample:
    """One pass: the rows with these ascending numbers."""
    return Sample.join(rows.reduce(_take_block, numbers))


@dataclass(frozen=True)
class _Candidates:
    parts: list[Sample]
    importance: Float64s
    priority: Float64s

    def top(self, size: int) -> _Candidates:
        kept = _highest(self.priority, size)
        return _Candidates(
            [Sample.join(self.parts)[kept]], self.importance[kept], self.priority[kept]
        )


def _highest(values: Float64s, size: int) -> Ints:
    if len(values) <= size:
        return np.arange(len(values))
    return np.sort(np.argpartition(values, -size)[-size:])


def _block_candidates(
    block: Block, size: int, seed: int, floor: float, importance: Callable[[Block], Float64s] | None
) -> _Candidates:
    mass = block.weighted(np.ones(len(block)) if importance is None else importance(block))
    priority = mass / row_uniforms(seed, block.start, len(block))
    kept = np.flatnonzero(priority > floor)
    kept = kept[_highest(priority[kept], size)]
    return _Candidates([Sample.of(block, kept)], mass[kept], priority[kept])


def _merge_candidates(size: int, left: _Candidates, right: _Candidates) -> _Candidates:
    both = _Candidates(
        left.parts + right.parts,
        np.concatenate([left.importance, right.importance]),
        np.concatenate([left.priority, right.priority]),
    )
    return both.top(size) if len(both.priority) > 2 * size else both


def sample(
    rows: Rows,
    size: int,
    seed: int,
    importance: Callable[[Block], Float64s] | None = None,
    least_mean: float = 1,
) -> Sample:
    """One pass: at most `size` distinct rows, weighted so that sums over them are unbiased.

    A row's chance is proportional to its weight times `importance`, whose weighted mean must be at
    least about `least_mean`. The draw depends on the seed and the row's number, not on the blocks.
    This is priority sampling (Duffield, Lund and Thorup, 2007).
    """
    # Rows below the floor would hardly make the cut, and need not leave their block.
    expected = 1.2 * size + 50
    floor = 0 if rows.n_rows <= expected else rows.total_weight * least_mean / expected
    found = rows.reduce(
        _block_candidates,
        size + 1,
        seed,
        floor,
        importance,
        merge=partial(_merge_candidates, size + 1),
    )
    if len(found.priority) < size and floor > 0:
        # A few rows hold most of the weight, so the floor was too high.
        return sample(rows, size, seed, importance, least_mean=0)
    threshold = floor
    if len(found.priority) > size:
        threshold = float(np.partition(found.priority, -size - 1)[-size - 1])
    found = found.top(size)
    [chosen] = found.parts
    return replace(chosen, weights=chosen.weights * np.maximum(threshold / found.importance, 1))
