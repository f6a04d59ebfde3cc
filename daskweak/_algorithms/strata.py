"""Bounded samples of the rows that have a class, which miss no class."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np

from daskweak._engine import Block, Blocks, Rows, Sample, sample
from daskweak._types import Bools, Float64s

# Enough of a rare class to learn from, and too few to shift the shares of the others.
_LEAST_OF_A_CLASS = 100
# A priority that no row left to chance can reach.
_CERTAIN = 1e200


def counted(block: Block) -> Bools:
    """The rows with a code of at least 0 and a positive weight."""
    return block.weighted((np.asarray(block.y) >= 0).astype(np.float64)) > 0


def _by_stratum(block: Block, preferred: Bools | None, n_classes: int) -> Block:
    strata = np.asarray(block.y) + (0 if preferred is None else n_classes * preferred)
    return replace(block, y=np.where(counted(block), strata, 2 * n_classes))


def _tally(block: Block, n_classes: int) -> Float64s:
    strata, size = np.asarray(block.y), 2 * n_classes + 1
    tallies = [np.bincount(strata, weights, size)[:-1] for weights in (None, block.weights)]
    return np.reshape(tallies, (2, 2, n_classes)).astype(np.float64)


def _of_stratum(values: Float64s, block: Block) -> Float64s:
    return values.take(np.asarray(block.y))


@dataclass(frozen=True)
class Strata:
    """The `counted` rows by class, and by whether they are preferred."""

    rows: Rows  # with each row's stratum for y
    counts: Float64s  # (2, n_classes): the other rows, then the preferred ones
    weights: Float64s

    @staticmethod
    def of(rows: Rows, n_classes: int, preferred: Blocks[Bools] | None = None) -> Strata:
        """One pass."""
        rows = rows.of(rows.map(_by_stratum, preferred, n_classes))
        return Strata(rows, *rows.reduce(_tally, n_classes))

    def __len__(self) -> int:
        return int(self.counts.sum())

    def sample(self, size: int, seed: int) -> Sample:
        """One pass: all rows if they are at most `size`, else about so many, with weights.

        Preferred rows get all the room they need, if that leaves the others a quarter of it.
        """
        others, preferred = sizes = self.counts.sum(axis=1)
        for_preferred = min(preferred, max(0.75 * size, size - others))
        rates = np.array([size - for_preferred, for_preferred]) / np.maximum(sizes, 1)
        chances = np.clip(_LEAST_OF_A_CLASS / np.maximum(self.counts, 1), rates[:, None], None)
        expected = float((np.minimum(chances, 1) * self.counts).sum())
        by_weight = chances * self.counts / np.where(self.counts > 0, self.weights, 1)
        importance = np.append(np.where(chances < 1, by_weight, _CERTAIN), 0)
        least_mean = expected / self.rows.total_weight if expected < len(self) else 0
        found = sample(
            self.rows, ceil(expected), seed, partial(_of_stratum, importance), least_mean
        )
        return replace(found, y=np.asarray(found.y) % self.counts.shape[1])
