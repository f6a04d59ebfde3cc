"""What embeddings learn from the training instances: landmarks, centres or a mixture."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.embeddings import Fisher, Vlad
from daskweak._algorithms.centers import kmeans
from daskweak._algorithms.centers.seeding import spread_centers
from daskweak._algorithms.mixtures import em
from daskweak._algorithms.mixtures.covariances import COVARIANCE_TYPES
from daskweak._algorithms.mixtures.starts import Starts
from daskweak._algorithms.standardizing import Scaling
from daskweak._engine import Sample, new_seed, sample, sample_size
from daskweak._types import Float64s

_ROWS_PER_CENTER, _LEAST_ROWS = 128, 8192
_FEW_CENTERS = 16
_EM_STEPS, _EM_TOL = 50, 1e-2
# Of a standardised feature's variance. A thinner component's gradients would drown the others'.
_LEAST_VARIANCE = 1e-2


def draw_instances(
    bags: BagRows, size: int, rng: Generator, weights: Float64s | float = 1
) -> Sample:
    """One pass. A bag's chance doesn't grow with its size, or the largest would decide all."""
    return sample(bags.weighted(weights / bags.sizes), size, new_seed(rng))


def draw_scaled(
    bags: BagRows, scaling: Scaling, n_centers: int, rng: Generator, weights: Float64s | float = 1
) -> Sample:
    """One pass: enough scaled instances to place so many centres."""
    wanted = max(_ROWS_PER_CENTER * n_centers, _LEAST_ROWS)
    drawn = draw_instances(bags, sample_size(bags.rows, wanted, n_centers), rng, weights)
    return replace(drawn, X=scaling(drawn.X))


def unscaled(points: Float64s, scaling: Scaling) -> Float64s:
    """In the units of the instances."""
    return scaling.origin + points / np.where(scaling.factors > 0, scaling.factors, 1)


def cluster(drawn: Sample, k: int, rng: Generator) -> Float64s:
    """k-means centres, quickly: among many, one in the wrong place hardly matters."""
    return kmeans.search(drawn, k, rng) if k <= _FEW_CENTERS else spread_centers(drawn, k, rng)


def fit_vlad(bags: BagRows, scaling: Scaling, k: int, rng: Generator) -> Vlad:
    """One pass."""
    return Vlad(scaling, kmeans.search(draw_scaled(bags, scaling, k, rng), k, rng))


def fit_fisher(bags: BagRows, scaling: Scaling, k: int, rng: Generator) -> Fisher:
    """One pass."""
    drawn = draw_scaled(bags, scaling, k, rng)
    rows, floor = drawn.rows(), _LEAST_VARIANCE * (float(np.var(drawn.X, axis=0).mean()) or 1)
    runs = Starts(k, COVARIANCE_TYPES["diag"], floor).runs(rows, 1, _EM_STEPS, _EM_TOL, rng)
    mixture = em.converge(rows, runs, _EM_TOL).mixture
    return Fisher(scaling, mixture.weights, mixture.means, mixture.factors)
