"""Rows whose given labels are joined by pseudo-labels. A given label is never changed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from daskweak._algorithms.pseudo_labels.jury import Member, Pupil
from daskweak._algorithms.strata import Strata
from daskweak._engine import Block, Blocks, Rows, Sample, sample_size
from daskweak._types import Bools, Float64s, Ints

# Pseudo-labels from more rows than this for each given label change the model no further.
_POOL_ROWS_PER_LABEL = 100
_SMALLEST_POOL, _LARGEST_POOL = 2**13, 50_000


def is_labelled(block: Block) -> Bools:
    return np.asarray(block.y) >= 0


def with_codes(block: Block, codes: Ints) -> Block:
    return replace(block, y=codes)


def with_picks(block: Block, numbers: Ints, picks: Ints) -> Block:
    """With the codes `picks` for the rows that have these numbers."""
    here = (numbers >= block.start) & (numbers < block.start + len(block))
    codes = np.array(block.y)
    codes[numbers[here] - block.start] = picks[here]
    return with_codes(block, codes)


def refit(pupil: Pupil, given: Rows, taught: Blocks[Block], start: Member | None) -> Member:
    """Fit to the `taught` rows. A learner that must sample them takes the `given` labels first."""
    return pupil.fit(given.of(taught), start=start, preferred=given.map(is_labelled))


def _unlabelled_as_a_class(block: Block, n_classes: int) -> Block:
    return with_codes(block, np.asarray(block.y) % (n_classes + 1))


@dataclass(frozen=True)
class Pool:
    """A bounded sample for the rounds of a method, weighted to stand for all rows."""

    labelled: Sample
    unlabelled: Sample

    @staticmethod
    def of(rows: Rows, n_classes: int, seed: int) -> Pool:
        """Two passes. It has every labelled row, unless they would crowd out the others."""
        marked = rows.of(rows.map(_unlabelled_as_a_class, n_classes))
        strata = Strata.of(marked, n_classes + 1, rows.map(is_labelled))
        wanted = _POOL_ROWS_PER_LABEL * int(strata.counts[1].sum())
        size = sample_size(rows, min(max(wanted, _SMALLEST_POOL), _LARGEST_POOL))
        found = strata.sample(size, seed)
        labelled = np.asarray(found.y) < n_classes
        return Pool(found[labelled], found[~labelled])

    def __len__(self) -> int:
        return len(self.labelled) + len(self.unlabelled)

    def rows(self, picked: Sequence[int] | Ints, codes: Ints, weights: Float64s) -> Rows:
        """The labelled rows, and the unlabelled ones at these positions with pseudo-labels."""
        taught = replace(self.unlabelled[np.asarray(picked, int)], y=codes, weights=weights)
        return Sample.join([self.labelled, taught]).rows()
