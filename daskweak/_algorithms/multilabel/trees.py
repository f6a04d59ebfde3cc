"""A decision tree for each label: one tree over (row, label) whose root asks for the label."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskweak._data.records import stored
from daskweak._kernels import binned_trees
from daskweak._kernels.matrices import frozen
from daskweak._types import Bools, Float64s, Floats, Ints


def _edges(column: Floats) -> Float64s:
    """Midway between neighbouring values: all if they are few, else at even shares of the rows."""
    ordered = np.sort(column).astype(np.float64)
    gaps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(gaps) >= binned_trees.N_BINS:
        quantiles = np.arange(1, binned_trees.N_BINS) * len(column) // binned_trees.N_BINS
        gaps = np.unique(gaps.take(np.searchsorted(gaps, quantiles), mode="clip"))
    edges = np.full(binned_trees.N_BINS, np.inf)
    edges[: len(gaps)] = ordered[gaps] / 2 + ordered[gaps + 1] / 2
    return edges


@stored("label-trees")
@dataclass(frozen=True)
class LabelTrees:
    columns: Ints  # (n_labels, n_nodes)
    thresholds: Float64s  # (n_labels, n_nodes): greater values go right
    votes: Ints  # (n_labels, n_nodes + 1)

    @staticmethod
    def grow(depth: int, X: Floats, Y: Bools, weights: Float64s) -> LabelTrees:
        """By the Gini impurity, with a weight for each entry of Y."""
        edges = np.array([_edges(column) for column in X.T])
        bins = binned_trees.binned(frozen(X), edges)
        grown = [
            binned_trees.grow(bins, y, own, depth)
            for y, own in zip(frozen(Y.T), frozen(weights.T), strict=True)
        ]
        columns, cuts, votes = map(np.array, zip(*grown, strict=True))
        return LabelTrees(columns, edges[columns, cuts], votes)

    def __call__(self, X: Floats) -> Float64s:
        """(n, n_labels) of -1 and 1."""
        # Compiled code trusts the indices, which may come from a file.
        n_labels, n_nodes = self.columns.shape
        depth = n_nodes.bit_length()
        is_whole = (self.thresholds.shape, self.votes.shape) == (
            (n_labels, 2**depth - 1),
            (n_labels, n_nodes + 1),
        ) and n_nodes == 2**depth - 1
        if not is_whole or not 0 <= self.columns.min() <= self.columns.max() < X.shape[1]:
            raise ValueError("The model's trees are damaged. Fit it again.")
        return binned_trees.vote(frozen(X), self.columns, self.thresholds, self.votes, depth)
