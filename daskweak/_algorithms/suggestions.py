"""Which rows of a sample are most worth a label.

The least certain rows alone crowd along one border, or are outliers, and can teach less than random
ones. So a wide share of uncertain rows is clustered, and each cluster offers its most typical row.
"""

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.centers import kmeans
from daskweak._engine import Sample
from daskweak._kernels.matrices import first_copies, sums_by
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

_UNCERTAIN_SHARE = 0.3
_LEAST_ROWS_PER_SUGGESTION = 2


def worth_labelling(data: Sample, margins: Float64s, n: int, rng: Generator) -> Ints:
    """The numbers of n rows, those that stand for the most doubt first."""
    order = np.argsort(margins, kind="stable")
    distinct = order[first_copies(data.X[order])]
    size = max(int(_UNCERTAIN_SHARE * len(distinct)), _LEAST_ROWS_PER_SUGGESTION * n)
    uncertain = np.sort(distinct[:size])
    doubts = margins.max() - margins[uncertain]
    typical = _typical_rows(data[uncertain], doubts, min(n, len(distinct)), rng)
    # Copies come last: a second label for the same point says nothing new.
    ranked = np.concatenate([typical, data.numbers[distinct], data.numbers[order]])
    return ranked[np.sort(np.unique(ranked, return_index=True)[1])][:n]


def _typical_rows(data: Sample, doubts: Float64s, k: int, rng: Generator) -> Ints:
    centers = Prototypes(kmeans.search(data, k, rng), data.X.dtype)
    clusters = centers.labels(data.X)
    by_cluster = np.lexsort((centers.errors(data.X), clusters))
    found, firsts = np.unique(clusters[by_cluster], return_index=True)
    by_doubt = np.argsort(-sums_by(clusters, doubts)[found], kind="stable")
    return data.numbers[by_cluster[firsts[by_doubt]]]
