"""FOREL without a radius: a ladder of radii is tried on a sample."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.centers import kmeans
from daskweak._algorithms.taxonomy.spheres import Ground, Spheres
from daskweak._engine import require_memory
from daskweak._kernels.matrices import squared_norms, sums_by
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

_MOST_FOUND = 256
_STEP = 0.9
_HELD = (0.7, 0.8, 0.9, 0.95, 0.99, 1)
# Radii are too small once the taxa hold less than this share of the rows.
_LEAST_HELD, _LEAST_COUNTED = 0.6, 0.8
# That never happens where most rows are copies of a few.
_MOST_USEFUL_STEPS = 60
# Costs this close are as good as equal, and then the spheres should hold as much as they can.
_SAME_COST = 2e-3
_STEADY_PRICE = 1.5
# Less than this is a clump of outliers.
_LEAST_FOUND_SHARE, _LEAST_GIVEN_SHARE, _LEAST_ROWS = 0.005, 0.001, 4
_LEAST_PLATEAU = 4


def _mean(ground: Ground) -> Float64s:
    return np.average(ground.X, axis=0, weights=ground.weights, keepdims=True)


def _ladder(ground: Ground) -> Iterator[float]:
    """Falling reaches, from one at which a sphere about any row holds them all."""
    reach = 4.01 * float(squared_norms(ground.X - _mean(ground)).max()) or 1.0
    while reach > np.finfo(np.float64).tiny:
        yield reach
        reach *= _STEP**2


def _most_candidates(k: int) -> int:
    return 3 * k + 8


def require_room(n_rows: int, k: int) -> None:
    """For a search of k spheres, which compares all pairs of its candidates, before any pass."""
    m = min(_most_candidates(k), n_rows)
    remedy = "Lower n_clusters, give a radius instead, or use KMeans."
    require_memory(f"The distances between {m:,} candidate spheres", 16 * m * m, remedy)


def _needed(spheres: Spheres, weights: Float64s, k: int) -> Float64s:
    """k of the centres, heaviest first. One by one, the cheapest to move joins its nearest."""
    # Rounded, so that ties go to the first whatever the data's units.
    between = spheres.metric.between(spheres.centers, spheres.centers) / spheres.radius
    between, weights = between.round(9), weights.copy()
    np.fill_diagonal(between, np.inf)
    nearest = between.argmin(axis=1)
    for _ in range(len(spheres) - k):
        kept = np.flatnonzero(weights)
        gone = kept[np.argmin(weights[kept] * between[kept, nearest[kept]])]
        weights[nearest[gone]] += weights[gone]
        weights[gone], between[:, gone] = 0, np.inf
        nearest[nearest == gone] = between[nearest == gone].argmin(axis=1)
    return spheres.centers[np.argsort(-weights, kind="stable")[:k]]


class _Run(NamedTuple):
    spheres: Spheres
    held: float  # the share of the rows
    least: float  # the weight in the lightest sphere
    cost: float

    @staticmethod
    def of(ground: Ground, reach: float, order: Ints, k: int, starts: Float64s) -> _Run:
        spheres, weights = ground.cover(reach, order, k, starts)
        held = round(weights.sum() / ground.weights.sum(), 9)
        return _Run(spheres, held, float(weights.min()), ground.totals(spheres).cost)


def _from_rows(
    ground: Ground, k: int, reaches: Iterable[float], n_init: int, rng: Generator
) -> list[_Run]:
    """Each run covers the rows, and lets the k most needed of its spheres settle again."""
    runs: list[_Run] = []
    for reach in reaches:
        for order in (ground.order(rng) for _ in range(n_init)):
            spheres, weights = ground.cover(reach, order, _most_candidates(k))
            if len(spheres) >= k:
                runs.append(_Run.of(ground, reach, order, k, _needed(spheres, weights, k)))
        too_small = runs and all(run.held < _LEAST_HELD or run.cost == 0 for run in runs[-n_init:])
        if too_small or len(runs) >= _MOST_USEFUL_STEPS * n_init:
            break
    return runs


def _reaches_for(ground: Ground, centers: Float64s) -> Float64s:
    """Those at which spheres about these centres would hold most of the rows, up to all."""
    gaps = Prototypes(centers, np.float64).errors(ground.X)
    reaches = np.quantile(gaps, _HELD, weights=ground.weights, method="inverted_cdf")
    return np.unique(reaches[reaches > 0]) * 1.001


def _steady(ground: Ground, runs: list[_Run]) -> list[_Run]:
    """The cheapest of the runs whose spheres all pass SKAT, and hold more than outliers.

    Halving a large cluster can save more than finding a small one, but the halves are unstable.
    """
    enough, steady = _least_taxon(ground, _LEAST_GIVEN_SHARE), []
    runs = sorted(runs, key=lambda run: run.cost)
    limit = _STEADY_PRICE * runs[0].cost
    for run in runs:
        if run.cost > limit:
            break
        if run.least >= enough and len(set(ground.skat(run.spheres))) == len(run.spheres):
            steady.append(run)
            limit = min(limit, run.cost * (1 + _SAME_COST))
    return steady


def _least_taxon(ground: Ground, share: float) -> float:
    total = float(ground.weights.sum())
    return max(share * total, _LEAST_ROWS * min(total / len(ground), 1))


def best_spheres(
    ground: Ground, k: int, reach: float | None, n_init: int, rng: Generator
) -> Spheres:
    """k spheres with the least cost, at this reach or at any; fewer only if no run gives k.

    Runs start from rows, and also from k-means: in many dimensions, a sphere that reaches from one
    row of a cluster to another holds the other clusters too.
    """
    k, order = min(k, len(ground)), ground.order(rng)
    runs = _from_rows(ground, k, _ladder(ground) if reach is None else [reach], n_init, rng)
    starts = [kmeans.search(ground.sample, k, rng, ground.metric.space.spherical)]
    starts += [min(runs, key=lambda run: run.cost).spheres.centers] if runs else []
    for centers in starts:
        reaches = _reaches_for(ground, centers).tolist() if reach is None else [reach]
        runs += [_Run.of(ground, each, order, k, centers) for each in reaches]
    most = max(len(run.spheres) for run in runs)
    runs = [run for run in runs if len(run.spheres) == most]
    runs = [run for run in runs if run.held >= _LEAST_HELD] or runs
    runs = _steady(ground, runs) or runs
    least = min(run.cost for run in runs)
    # In many dimensions, clusters explain little of the cost, and a little more is a lot.
    explained = ground.totals(replace(runs[0].spheres, centers=_mean(ground))).cost - least
    good = [run for run in runs if run.cost <= least + _SAME_COST * np.clip(explained, 0, least)]
    return min(good, key=lambda run: (-run.held, run.spheres.reach)).spheres


def lasting_count(ground: Ground, rng: Generator) -> int | None:
    """A number of stable taxa that lasts while the radius shrinks, if one does.

    It is the greatest whose plateau is at least half as long as the longest.
    """
    total, counts, n_full = ground.weights.sum(), [], 0
    least = _least_taxon(ground, _LEAST_FOUND_SHARE)
    for reach in _ladder(ground):
        spheres, weights = ground.cover(reach, ground.order(rng), _MOST_FOUND)
        taxa, n_full = (
            sums_by(ground.skat(spheres), weights),
            n_full + (len(spheres) == _MOST_FOUND),
        )
        if taxa[taxa >= least].sum() < _LEAST_COUNTED * total or n_full > _MOST_USEFUL_STEPS:
            break
        counts.append(int(np.count_nonzero(taxa >= least)))
        if len(spheres) == len(ground):
            # Smaller spheres would hold the same rows.
            counts += counts[-1:] * (_LEAST_PLATEAU - 1)
            break
    plateaus = [(count, len(list(run))) for count, run in groupby(counts) if count > 1]
    enough = max([_LEAST_PLATEAU, *(length / 2 for _, length in plateaus)])
    return max((count for count, length in plateaus if length >= enough), default=None)
