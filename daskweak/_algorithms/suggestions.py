"""Which rows of a sample are most worth a label.

The least certain rows crowd along one border, or are outliers. Worse, they are mostly of a few
classes, which a classifier then takes to be the common ones. So each predicted class gets its share
of the suggestions, and all but its surest rows are clustered, for the most typical of each cluster.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import sparse

from daskweak._algorithms.centers import kmeans
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._engine import Block, Sample
from daskweak._kernels.matrices import first_copies, frozen, margins, sums_by
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints, Matrix

_UNCERTAIN_SHARE = 0.75
_ROUNDING = 1e-12


def worth_labelling(data: Sample, scores: Float64s, n: int, rng: Generator) -> Ints:
    """The numbers of n rows, given class scores. Those that stand for most doubt are first."""
    leads = margins(scores)
    doubts, order = leads.max() - leads, np.argsort(leads, kind="stable")
    distinct = order[first_copies(data.X[order])]
    classes = scores[distinct].argmax(axis=1)
    sizes = np.bincount(classes)
    # Too few to go round are better spent where the doubt is.
    claims = sizes if n >= len(sizes) else sums_by(classes, doubts[distinct])
    typical: list[tuple[float, int]] = []
    for code, quota in enumerate(np.minimum(_apportioned(claims, n), sizes)):
        if quota:
            size = max(int(_UNCERTAIN_SHARE * sizes[code]), quota)
            rows = np.sort(distinct[classes == code][:size])
            places = replace(data[rows], X=_side_by_side(data.X[rows], scores[rows]))
            typical += _typical_rows(places, doubts[rows], quota, rng)
    best = np.array([number for _, number in sorted(typical, reverse=True)], int)
    # Copies come last: a second label for the same point says nothing new.
    ranked = np.concatenate([best, data.numbers[distinct], data.numbers[order]])
    return ranked[np.sort(np.unique(ranked, return_index=True)[1])][:n]


def _apportioned(claims: Float64s | Ints, n: int) -> Ints:
    """n seats, by Sainte-Laguë's rule."""
    quotients = claims[:, None] / (np.arange(n) + 0.5)
    winners = np.argsort(-quotients, axis=None, kind="stable")[:n] // n
    return np.bincount(winners, minlength=len(claims))


def _side_by_side(X: Matrix, scores: Float64s) -> Matrix:
    """Rows with their scores, which count as much, so that no cluster mixes two kinds of doubt."""
    own, theirs = (ColumnMoments.of(Block(0, part)).scatter.sum() for part in (X, scores))
    factor = np.sqrt(own / theirs) if theirs > _ROUNDING * np.vdot(scores, scores) else 0
    scaled = (factor * (scores - scores.mean(axis=0))).astype(X.dtype)
    if isinstance(X, np.ndarray):
        return frozen(np.hstack([X, scaled]))
    return sparse.hstack([X, sparse.csr_array(scaled)], format="csr")


def _typical_rows(
    data: Sample, doubts: Float64s, k: int, rng: Generator
) -> list[tuple[float, int]]:
    """For each of k clusters, its total doubt and the number of the row nearest its centre."""
    centers = Prototypes(kmeans.search(data, k, rng), data.X.dtype)
    clusters = centers.labels(data.X)
    by_cluster = np.lexsort((centers.errors(data.X), clusters))
    found, firsts = np.unique(clusters[by_cluster], return_index=True)
    numbers = data.numbers[by_cluster[firsts]]
    return list(zip(sums_by(clusters, doubts)[found], numbers, strict=True))
