"""Where constrained k-means starts: at the labelled classes, and where the links agree."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.centers import kmeans, seeding
from daskweak._algorithms.centers.constrained import Bound, Constraints, constrained_lloyd
from daskweak._algorithms.centers.links import Links
from daskweak._engine import Rows, Sample, sample_size
from daskweak._kernels.matrices import sums_by
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Floats

_RIVAL_STARTS, _STEPS, _TOL = 8, 20, 1e-3
_MOST_LINKS = 1024


def _searched(rows: Rows, k: int, rng: Generator) -> tuple[Sample, Float64s]:
    data = seeding.weighted_sample(rows, k, sample_size(rows, seeding.search_size(k), k), rng)
    return data, kmeans.search(data, k, rng)


def beside_seeds(rows: Rows, seeds: Floats, k: int, rng: Generator) -> Float64s:
    """Centres for the clusters that have no seed: those of plain k-means that no seed is nearest.

    Where seeds share a centre, the least useful of the others make room.
    """
    data, centers = _searched(rows, k, rng)
    prototypes = Prototypes(centers, np.float64)
    weights = sums_by(kmeans.Centers(centers).labels(data.X), data.weights, k)
    spare = ~np.isin(np.arange(k), prototypes.labels(seeds))
    between = prototypes.squared_distances(centers)
    np.fill_diagonal(between, np.inf)
    while spare.sum() > k - len(seeds):
        candidates = np.flatnonzero(spare)
        gone = candidates[np.argmin(weights[candidates] * between[candidates].min(axis=1))]
        spare[gone], between[:, gone] = False, np.inf
    return centers[spare]


def agreeing_with_links(rows: Rows, links: Links, k: int, rng: Generator) -> Float64s:
    """The best of several starts on a sample, in which a linked row counts as much as a drawn one.

    So links can choose between partitions that are about as good, however many rows there are.
    """
    constraints = Constraints.of(rows, links.at_most(_MOST_LINKS, rng))
    data, best_unlinked = _searched(rows, k, rng)
    starts = [best_unlinked, *(seeding.plus_plus(data, k, rng) for _ in range(_RIVAL_STARTS))]
    few = replace(data, weights=data.weights * len(data) / rows.n_rows).rows()
    bound = Bound(np.flatnonzero(np.isin(data.numbers, constraints.links.numbers)), pin=False)
    with constrained_lloyd(few, bound, constraints) as solver:
        runs = [solver.start(start, _STEPS) for start in starts]
        solver.converge(runs, _TOL)
        results = zip(runs, solver.totals(runs), strict=True)
        errors = np.array(
            [totals.squared_error(run.centers - run.origin) for run, totals in results]
        )
    return runs[np.argmax(errors <= errors.min() * (1 + _TOL))].centers
