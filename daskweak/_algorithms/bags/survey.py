"""A sample of bags that keeps their rare instances, and the scale on which to compare them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.bag_samples import BagSample, choose_bags, take_bags
from daskweak._algorithms.similarities import Similarities
from daskweak._algorithms.standardizing import ColumnMoments, Scaling
from daskweak._engine import Block, new_seed
from daskweak._kernels import segments
from daskweak._kernels.matrices import by_slabs, slabs
from daskweak._types import Float64s, Floats, Ints, Matrix

_MOST_BAGS, _MOST_ROWS, _MOST_VALUES = 600, 2**16, 2**25
# Too few to include many of a rare kind, so an instance far from these is of one.
_N_ORDINARY = 64
# One wild cell would decide a fourth moment, so what lies far beyond these tails is clipped; but
# not in a column that is mostly one value, whose tails are all that it has.
_WILD, _QUANTILE_ROWS = 0.002, 8192


@dataclass(frozen=True)
class Survey:
    sample: BagSample
    scaling: Scaling  # to a total variance of 1
    oddest: Ints  # the row of each bag that is least like ordinary instances

    @staticmethod
    def of(bags: BagRows, codes: Ints, standardize: bool, rng: Generator) -> Survey:
        """One pass. If bags must be thinned, a second one adds their oddest instances."""
        n_rows = max(min(_MOST_ROWS, _MOST_VALUES // bags.rows.n_features), 4 * _MOST_BAGS)
        numbers = choose_bags(bags.sizes, n_rows, new_seed(rng), codes, _MOST_BAGS)
        is_thinned = bags.sizes[numbers].sum() > n_rows
        sample = take_bags(bags, numbers, 3 * n_rows // 4 if is_thinned else n_rows, new_seed(rng))
        scaling = _scaling(sample.X, standardize)
        oddness = partial(_oddness, Similarities.to(_draw(sample, _N_ORDINARY, rng), scaling))
        if is_thinned:
            sample = sample.joined(take_bags(bags, numbers, n_rows // 4, new_seed(rng), oddness))
        oddest = segments.argmax(oddness(sample.X)[:, None], sample.offsets)[:, 0]
        return Survey(sample, scaling, oddest)

    def draw(self, size: int, rng: Generator) -> Floats:
        return _draw(self.sample, size, rng)


def _draw(sample: BagSample, size: int, rng: Generator) -> Floats:
    """At most so many instances, with the same chance for every bag."""
    priorities = rng.random(len(sample.X)) * sample.sizes[sample.owners]
    return sample.X[np.sort(np.argsort(priorities)[:size])]


def _scaling(X: Floats, standardize: bool) -> Scaling:
    """Divide by √(E z⁴ / E z²), which is the standard deviation but for columns that are mostly 0.

    For those it is about their range, so that a rarely used pixel doesn't outweigh all others.
    """
    some = X[:: len(X) // _QUANTILE_ROWS + 1]
    low, lower, upper, high = np.quantile(some, [_WILD, 0.25, 0.75, 1 - _WILD], axis=0)
    reach = (high - low) / 2
    X = np.where(lower < upper, np.clip(X, low - reach, high + reach), X).astype(X.dtype)
    unit = ColumnMoments.of(Block(0, X, None, None)).scaling()
    varies = unit.factors > 0
    if not varies.any():
        return unit
    if standardize:
        fourths = sum((np.square(unit(X[slab]) ** 2)).sum(axis=0) for slab in slabs(*X.shape))
        spreads = np.sqrt(len(X) / np.where(varies, fourths, np.inf))
    else:
        spreads = np.divide(1, unit.factors, out=np.zeros(len(varies)), where=varies)
    return Scaling(unit.origin, unit.factors * (spreads / np.linalg.norm(spreads)))


def _oddness(ordinary: Similarities, X: Matrix) -> Float64s:
    """The squared distance to the nearest of them."""

    def of_slab(slab: Floats) -> Floats:
        return -ordinary.logs(slab).max(axis=1, keepdims=True)

    return by_slabs(of_slab, X, 1, np.float64, ordinary.scratch)[:, 0]
