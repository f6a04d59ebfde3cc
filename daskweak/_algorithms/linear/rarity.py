"""Penalties that keep a linear model from leaning on columns that few rows use.

Standardising inflates a rare column, such as a word or one level of a category, until each of its
rows can be fitted at no cost. Thousands of such columns overfit, and leave a problem so nearly
unpenalised that it takes hundreds of iterations.

Rarity is measured about the mean, not by counting zeros, so that it depends on neither a column's
units, nor its origin, nor whether it is stored sparsely.
"""

import numpy as np

from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._engine import Block, Rows
from daskweak._kernels.columns import deviations_dense, deviations_sparse
from daskweak._types import Float64s

# (mean absolute deviation / standard deviation)² is 0.64 for a normal column, 0.54 for an
# exponential one, and 4p(1 − p) for one that marks the share p of the rows.
_LEAST_COMMON = 0.5


def rarity_penalties(rows: Rows, columns: ColumnMoments) -> Float64s:
    """One pass: a factor for the penalty of each standardised column; all 1 if none is rare."""
    deviations = rows.reduce(_deviations, columns.means) / columns.weight
    evenness = (deviations * columns.scaling().factors) ** 2
    # The variance to leave each column: a rare one's values stay about 3, however few they are.
    variances = np.where(evenness > 0, np.minimum(evenness / _LEAST_COMMON, 1), 1.0)
    # Rare columns together may give a row the squared length 1, as tf-idf does. The second factor
    # fades a column out as it becomes common, so that nothing jumps at the threshold.
    rare_length = float(variances @ (1 - variances))
    return max(rare_length, 1) / variances


def _deviations(block: Block, means: Float64s) -> Float64s:
    X, weights = block.X, block.weighted(np.ones(len(block)))
    if isinstance(X, np.ndarray):
        return deviations_dense(X, weights, means)
    return deviations_sparse(X.data, X.indices, X.indptr, weights, means)
