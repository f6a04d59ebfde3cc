"""A score of instances, for concepts that one instance in a hundred may show.

A bag's mean hardly feels such an instance, so the search starts from seeds, as Diverse Density
does: instances to which the positive bags come nearer than the others. Among many noisy features
nearness says little, so each bag's oddest instance joins them. Then the search alternates, as
MI-SVM does, between a kernel ridge regression and each bag's top instance. A bag is always scored
by the regression without its group, or a wrong witness would vouch for itself for ever.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack
from scipy.stats import rankdata

from daskweak._algorithms.bags.bag_rows import Reduction
from daskweak._algorithms.bags.bag_samples import BagSample
from daskweak._algorithms.similarities import KernelModel, Similarities
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.blocks import offsets_of
from daskweak._kernels import ridge, segments
from daskweak._kernels.matrices import slabs
from daskweak._types import Bools, Float64s, Ints

_GAMMA, _RIDGE = 0.7, 0.3  # for instances with a total variance of 1
_N_CANDIDATES, _N_SEEDS = 1800, 12
_MOST_ROUNDS, _SETTLED_SHARE = 10, 0.95
_FIRST_NEGATIVES, _MOST_NEGATIVES = 128, 512
# A seed is judged by about this share of the bags, the nearest.
_NEAR_SHARE = 0.2
# A bag that is nearer to a seed than all but this share of the negative ones is explained, and
# loses so much of its say in the next seed. That leads to the concept's other forms.
_EXPLAINED_SHARE, _FADE = 0.05, 0.4
# After so many rounds, each drops the lower half of a bag's instances, down to the shortlist.
_FULL_ROUNDS, _SHORTLIST = 4, 8


class Regression(NamedTuple):
    rows: Ints  # of the sample
    duals: Float64s


def joint_model(sample: BagSample, scaling: Scaling, found: Sequence[Regression]) -> KernelModel:
    """A score for each regression. They have most of their instances in common."""
    rows = np.unique(np.concatenate([one.rows for one in found]))
    duals = np.zeros((len(rows), len(found)))
    for column, one in enumerate(found):
        duals[np.searchsorted(rows, one.rows), column] = one.duals
    similarities = Similarities.to(sample.X[rows], scaling, _GAMMA)
    return KernelModel(similarities, duals, np.zeros(len(found)))


@dataclass(frozen=True)
class Search:
    """For one class, in any part of a sample of bags."""

    sample: BagSample
    scaling: Scaling
    positive: Bools
    groups: Ints
    oddest: Ints  # a row of each bag
    candidates: Ints  # rows of positive bags
    ranks: Float64s  # (n_bags, n_candidates): from 0 for the nearest bag to 1

    @staticmethod
    def on(
        sample: BagSample,
        scaling: Scaling,
        positive: Bools,
        groups: Ints,
        oddest: Ints,
        rng: Generator,
    ) -> Search:
        """Random instances are candidates, and so is each bag's `oddest` one."""
        drawn = rng.permutation(np.flatnonzero(positive[sample.owners]))[:_N_CANDIDATES]
        candidates = np.union1d(drawn, oddest[positive])
        similarities = Similarities.to(sample.X[candidates], scaling)
        nearest = Reduction.of(similarities.logs, segments.maxima, similarities.scratch)
        nearness = nearest(sample.X, sample.offsets)
        is_own = groups[:, None] == groups[sample.owners[candidates]]
        nearness[is_own] = -np.inf
        ranks = (rankdata(-nearness, axis=0) - 0.5) / np.maximum((~is_own).sum(axis=0), 1)
        ranks[is_own] = np.nan
        return Search(sample, scaling, positive, groups, oddest, candidates, ranks)

    def run(self, training: Bools, rng: Generator) -> Regression:
        """Learn from these bags alone."""
        positive, owners = self.positive[training], self.sample.owners
        rows = np.flatnonzero(training[owners])
        if positive.all() or not positive.any():
            return Regression(rows[:0], np.zeros(0))
        seeds, witnesses = self._seeds(training), self.oddest[training][positive]
        ordinary = rng.permutation(rows[~self._is_positive[rows]])[:_FIRST_NEGATIVES]
        others = _renewed(ordinary, self.oddest[training][~positive])
        for done in range(1, _MOST_ROUNDS + 1):
            scores = self._held_out_scores(np.append(others, np.union1d(witnesses, seeds)), rows)
            cuts = offsets_of(np.bincount(owners[rows], minlength=len(training))[training])
            tops = segments.argmax(scores[:, None], cuts)[:, 0]
            ours, theirs = tops[positive], tops[~positive]
            # A top instance that would be ordinary in a negative bag is more likely a miss.
            bar = min(np.median(scores[theirs]), np.median(scores[ours]))
            former, witnesses = witnesses, rows[ours[scores[ours] >= bar]]
            others = _renewed(others, rows[theirs])
            if done > 1 and np.isin(witnesses, former).mean() >= _SETTLED_SHARE:
                break
            if done >= _FULL_ROUNDS:
                rows = rows[_better_halves(scores, cuts)]
        points = np.append(others, witnesses)
        return Regression(points, self._regress(points)[1] @ self._is_positive[points])

    @cached_property
    def _is_positive(self) -> Bools:
        return self.positive[self.sample.owners]

    @cached_property
    def _closeness(self) -> Float64s:
        """A candidate's own group, whose rank is NaN, gets the mean."""
        return np.nan_to_num(np.exp(-self.ranks / _NEAR_SHARE), nan=_NEAR_SHARE)

    def _seeds(self, training: Bools) -> Ints:
        """Greedily, the candidates whose closeness best correlates with the bags' labels."""
        columns = np.flatnonzero(training[self.sample.owners[self.candidates]])
        closeness, positive = self._closeness[training][:, columns], self.positive[training]
        spreads, says = closeness.std(axis=0) + 1e-12, np.ones(len(positive))
        chosen: list[int] = []
        for _ in range(min(_N_SEEDS, len(columns))):
            merits = says * (positive - np.average(positive, weights=says)) @ closeness / spreads
            merits[chosen] = -np.inf
            chosen.append(int(merits.argmax()))
            ranks = np.nan_to_num(self.ranks[training, columns[chosen[-1]]], nan=0.5)
            nearer = np.searchsorted(np.sort(ranks[~positive]), ranks) / np.sum(~positive)
            says[positive] *= 1 - _FADE * np.exp(-nearer[positive] / _EXPLAINED_SHARE)
        return self.candidates[columns[chosen]]

    def _regress(self, points: Ints) -> tuple[Similarities, Float64s]:
        """The kernel of these rows, and (K + λI)⁻¹."""
        similarities = Similarities.to(self.sample.X[points], self.scaling, _GAMMA)
        gram = similarities(self.sample.X[points].astype(np.float64)) + _RIDGE * np.eye(len(points))
        upper = lapack.dpotri(lapack.dpotrf(gram.T, overwrite_a=True)[0], overwrite_c=True)[0]
        return similarities, np.ascontiguousarray(upper + np.triu(upper, 1).T)

    def _held_out_scores(self, points: Ints, rows: Ints) -> Float64s:
        X, groups = self.sample.X, self.groups[self.sample.owners]
        similarities, inverse = self._regress(points)
        duals = ridge.without_groups(
            inverse, inverse @ self._is_positive[points], groups[points], groups.max() + 1
        ).astype(X.dtype)
        parts = (rows[slab] for slab in slabs(len(rows), similarities.scratch))
        return np.concatenate(
            [ridge.row_products(similarities(X[part]), duals, groups[part]) for part in parts]
        )


def _renewed(negatives: Ints, hardest: Ints) -> Ints:
    """The oldest make room for these."""
    return np.append(negatives[~np.isin(negatives, hardest)], hardest)[-_MOST_NEGATIVES:]


def _better_halves(scores: Float64s, cuts: Ints) -> Bools:
    sizes = np.diff(cuts)
    runs = np.repeat(np.arange(len(sizes)), sizes)
    kept = np.empty(len(scores), bool)
    quotas = np.maximum(sizes // 2, _SHORTLIST)
    kept[np.lexsort((-scores, runs))] = np.arange(len(scores)) < (cuts[:-1] + quotas)[runs]
    return kept
