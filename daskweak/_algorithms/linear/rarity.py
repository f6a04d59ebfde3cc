"""Penalties that keep a linear model from leaning on columns that few rows use.

Standardising inflates a rare column, such as a word or one level of a category, until each of its
rows can be fitted at no cost. Thousands of such columns overfit, and leave a problem so nearly
unpenalised that it takes hundreds of iterations.

A column is rare if most rows have the same value in it. That need not be 0, so rarity depends on
neither a column's units, nor its origin, nor whether it is stored sparsely.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._engine import Block, Rows
from daskweak._kernels.majorities import dissent_dense, dissent_sparse, vote_dense, vote_sparse
from daskweak._types import Float64s, Ints

# A column is common once this share of the rows differs from its usual value.
_COMMON = 0.15


@dataclass(frozen=True)
class Vote:
    """Boyer and Moore's: if most rows agree in a column, `values` has what they agree on."""

    values: Float64s
    leads: Float64s  # at least the weight of those rows, less that of the others

    @staticmethod
    def of(block: Block) -> Vote:
        X, weights = block.X, block.weighted(np.ones(len(block)))
        if isinstance(X, np.ndarray):
            return Vote(*vote_dense(X, weights))
        d = X.shape[1]
        values, leads, zeros = vote_sparse(X.data, X.indices, X.indptr, d, weights)
        return Vote(values, leads) + Vote(np.zeros(d), zeros)

    def __add__(self, other: Vote) -> Vote:
        against = np.where(self.values == other.values, -other.leads, other.leads)
        leads = self.leads - against
        return Vote(np.where(leads >= 0, self.values, other.values), np.abs(leads))


def rarity_penalties(rows: Rows, vote: Vote, weight: float) -> Float64s | float:
    """A factor for the penalty of each standardised column. A pass or two, if any may be rare."""
    if vote.leads.max() < (1 - 2 * _COMMON) * weight:
        return 1.0
    shares = rows.reduce(_dissent, vote.values) / weight
    # The variance to leave each column: a rare one's values then don't grow as they get fewer.
    variances = np.where(shares > 0, np.minimum(shares / _COMMON, 1), 1.0)
    # Rare columns together may give a row the squared length 1, as tf-idf does. The second factor
    # fades a column out as it becomes common, so that nothing jumps at the threshold.
    rare_length = float(variances @ (1 - variances))
    penalties = max(rare_length, 1) / variances
    # A measurement that tells the classes apart must not be held back with the many rare columns.
    # The commonest words do so a little, and the square leaves them where they are.
    if rare_length > 1 and len(measured := np.flatnonzero(shares > 0.5)):
        penalties[measured] = rare_length ** (1 - _explained(rows, measured) ** 2)
    return penalties


def _explained(rows: Rows, columns: Ints) -> Float64s | float:
    """One pass: the share of each column's variance that lies between the labelled classes."""
    classes = list(rows.reduce(_moments_by_class, columns, merge=_join_classes).values())
    if len(classes) < 2 or (whole := reduce(add, classes)).weight <= len(classes):
        return 0.0
    # Each class's mean explains one row's worth by chance.
    within = sum(own.scatter for own in classes) / (whole.weight - len(classes))
    overall = whole.scatter / (whole.weight - 1)
    return 1 - np.divide(within, overall, out=np.ones(len(columns)), where=within < overall)


def _moments_by_class(block: Block, columns: Ints) -> dict[int, ColumnMoments]:
    X, y, weights = block.X[:, columns], np.asarray(block.y), block.weighted(np.ones(len(block)))
    return {
        code: ColumnMoments.of(replace(block, X=X[y == code], weights=weights[y == code]))
        for code in np.unique(y[(y >= 0) & (weights > 0)]).tolist()
    }


def _join_classes(
    left: dict[int, ColumnMoments], right: dict[int, ColumnMoments]
) -> dict[int, ColumnMoments]:
    return left | right | {code: left[code] + right[code] for code in left.keys() & right.keys()}


def _dissent(block: Block, values: Float64s) -> Float64s:
    X, weights = block.X, block.weighted(np.ones(len(block)))
    if isinstance(X, np.ndarray):
        return dissent_dense(X, weights, values)
    return dissent_sparse(X.data, X.indices, X.indptr, weights, values)
