"""Starting centres for k-means, found on a weighted sample in the client's memory."""

from functools import partial

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.centers.lloyd import refine
from daskweak._engine import Block, Rows, Sample, new_seed, sample
from daskweak._kernels.matrices import dense
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

# With this many rows a cluster, a sample's optimum lies in the basin of the whole data's.
ROWS_PER_CLUSTER = 128
_LEAST_ROWS = 4096
_PILOT_ROWS_PER_CLUSTER = 16
_SPREADING_ROWS_PER_CENTER = 4


def search_size(k: int) -> int:
    return max(ROWS_PER_CLUSTER * k, _LEAST_ROWS)


def _sensitivity(rough: Prototypes, mean_error: float, block: Block) -> Float64s:
    return 1 + rough.errors(block.X) / mean_error


def weighted_sample(rows: Rows, k: int, size: int, rng: Generator) -> Sample:
    """About `size` rows that stand for all, small distant clusters included. Two passes.

    Half of a row's chance is uniform, half grows with its squared distance from k rough centres.
    """
    if rows.n_rows <= size:
        return sample(rows, size, new_seed(rng))
    pilot = sample(rows, min(size, max(_PILOT_ROWS_PER_CLUSTER * k, 1024)), new_seed(rng))
    rough = Prototypes(plus_plus(pilot, k, rng), rows.dtype)
    # Where the pilot is covered exactly, any other row is news; a tiny mean makes it certain.
    mean_error = max(
        np.average(rough.errors(pilot.X), weights=pilot.weights), 1e-20 / rough.scale**2
    )
    return sample(rows, size, new_seed(rng), partial(_sensitivity, rough, mean_error), 1.5)


def draw(mass: Float64s, size: int, rng: Generator) -> Ints:
    """Positions, with repeats, in proportion to `mass`."""
    cumulative = np.cumsum(mass)
    return np.searchsorted(cumulative, (1 - rng.random(size)) * cumulative[-1])


def random_rows(data: Sample, k: int, rng: Generator) -> Float64s:
    """k rows, drawn by weight; different ones if there are enough."""
    chances = data.weights / data.weights.sum()
    chosen = rng.choice(len(data), k, replace=k > len(data), p=chances)
    return dense(data.X[chosen]).astype(np.float64)


def plus_plus(data: Sample, k: int, rng: Generator) -> Float64s:
    """k-means++ (Arthur and Vassilvitskii, 2007), many centres for each scan of the sample.

    Candidates are drawn by their squared distances as of the last scan, and each is accepted with
    the share of that distance which the centres accepted since have left it. That rejection step
    makes the draw exactly that of one centre at a time.
    """
    centers = random_rows(data, 1, rng)
    errors = Prototypes(centers, data.X.dtype).errors(data.X)
    while len(centers) < k and errors.any():
        drawn = draw(data.weights * errors, min(len(centers) + 4, 256), rng)
        points = dense(data.X[drawn]).astype(np.float64)
        between = Prototypes(points, np.float64).squared_distances(points)
        hurdles, left = rng.random(len(drawn)) * errors[drawn], errors[drawn]
        accepted: list[int] = []
        for i in range(len(drawn)):
            if left[i] > hurdles[i] and len(centers) + len(accepted) < k:
                accepted.append(i)
                np.minimum(left, between[i], out=left)
        centers = np.vstack([centers, points[accepted]])
        np.minimum(errors, Prototypes(points[accepted], data.X.dtype).errors(data.X), out=errors)
    # With fewer distinct rows than k, the centres repeat.
    return centers[np.arange(k) % len(centers)]


def spread_centers(data: Sample, k: int, rng: Generator, n_steps: int = 3) -> Float64s:
    """k points that cover the sample evenly, for landmarks and cells. No optimum is sought."""
    few = data[np.sort(rng.permutation(len(data))[: _SPREADING_ROWS_PER_CENTER * k])]
    return refine(data.rows(effort=k / 16), plus_plus(few, k, rng), n_steps, tol=0)
