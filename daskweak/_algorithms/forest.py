"""A forest of extremely randomised trees, for a table in memory, that validates itself."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from daskweak._data.blocks import offsets_of
from daskweak._data.records import stored
from daskweak._kernels import random_trees
from daskweak._kernels.matrices import frozen, shares_of
from daskweak._types import Float32s, Float64s, Floats, Ints

_N_FOLDS = 8
# More rows make each tree steadier, so fewer trees do.
_MOST_TREES, _LEAST_TREES, _ROWS_OF_ALL_TREES = 512, 128, 2**19
# A node with less than one such share of the rows isn't split, which bounds the forest's size.
_FINEST_SHARES = 200


@stored("forest")
@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, one tree after another; see `_kernels.random_trees`."""

    roots: Ints
    features: Ints
    thresholds: Float32s
    children: Ints
    shares: Float32s  # (n_nodes, n_classes)

    def probabilities(self, X: Floats) -> Float64s:
        X, rows = frozen(X, np.float32), np.arange(len(X))
        votes = np.zeros((len(X), self.shares.shape[1]))
        for root in self.roots:
            random_trees.add_votes(
                X, rows, root, self.features, self.thresholds, self.children, self.shares, votes
            )
        return shares_of(votes)


def grow_forest(
    X: Floats, codes: Ints, weights: Float64s, groups: Ints, rng: np.random.Generator
) -> tuple[Forest, Float64s]:
    """The forest, and each row's probabilities by the trees that never saw its group.

    X must be scaled to suit float32. `groups` are codes, and there are at least two.
    """
    (n, d), n_classes, n_groups = X.shape, int(codes.max()) + 1, int(groups.max()) + 1
    X, columns = frozen(X, np.float32), frozen(X.T, np.float32)
    table = columns, frozen(codes, np.int32), frozen(weights), n_classes
    n_trees = int(np.clip(_ROWS_OF_ALL_TREES // n, _LEAST_TREES, _MOST_TREES))
    n_folds, n_tries = min(_N_FOLDS, n_groups), ceil(sqrt(d))
    least_split = max(n // _FINEST_SHARES, 2)
    grown, votes = [], np.zeros((n, n_classes))
    for _ in range(n_trees // n_folds):
        folds = (rng.permutation(n_groups) % n_folds)[groups]
        for fold in range(n_folds):
            seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            tree = random_trees.grow(*table, seen, n_tries, least_split, int(rng.integers(2**31)))
            random_trees.add_votes(X, unseen, 0, *tree, votes)
            grown.append(tree)
    roots = offsets_of([len(tree[0]) for tree in grown])[:-1]
    return Forest(roots, *map(np.concatenate, zip(*grown, strict=True))), shares_of(votes)
