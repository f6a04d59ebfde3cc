"""A bounded sample of labelled rows, laid out in two dimensions for whatever draws it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskweak._engine import Block, Rows, Sample, new_seed, open_rows, sample, sample_size
from daskweak._kernels.matrices import dense
from daskweak._types import Float64s, Ints, Matrix
from daskweak.metrics._labels import Clusters


@dataclass(frozen=True, slots=True)
class Scatter:
    points: Float64s  # (m, 2), shuffled, so that no cluster always lies on top
    codes: Ints  # (m,), positions among the clusters' names
    titles: list[str]  # of the two axes
    project: Callable[[Matrix], Any] | None  # None for one column, where each cluster has a line

    @staticmethod
    def of(
        X: Any,
        names: list[str],
        found: Clusters,
        max_points: int,
        rng: np.random.Generator,
        least: int = 30,
    ) -> Scatter:
        """One pass. A small cluster gets about `least` points, if there is room, so it shows."""
        shown = _sample(open_rows(X, found.codes), found.sizes, max_points, least, new_seed(rng))
        shown = shown[rng.permutation(len(shown))]
        codes = np.asarray(shown.y)
        if len(names) == 1:
            points = np.column_stack([dense(shown.X), codes + rng.uniform(-0.3, 0.3, len(codes))])
            return Scatter(points, codes, [*names, "cluster"], None)
        project, titles = _projection(shown.X, names)
        return Scatter(project(shown.X), codes, titles, project)


def _by_cluster(values: Float64s, block: Block) -> Float64s:
    return values[np.asarray(block.y)]


def _sample(rows: Rows, sizes: Ints, max_points: int, least: int, seed: int) -> Sample:
    size = sample_size(rows, max_points)
    quota = min(least, size / len(sizes))
    importance = np.maximum(quota / sizes * rows.n_rows / size, 1)
    return sample(rows, size, seed, partial(_by_cluster, importance))


def _projection(X: Matrix, names: list[str]) -> tuple[Callable[[Matrix], Any], list[str]]:
    if X.shape[1] == 2 or X.shape[0] < 3 or not np.any(dense(X.max(axis=0) - X.min(axis=0))):
        return lambda rows: dense(rows[:, :2]), names[:2]
    from sklearn.decomposition import PCA  # Slow to import, and every command imports this file.

    solver = "randomized" if isinstance(X, np.ndarray) else "arpack"
    pca = PCA(2, svd_solver=solver, random_state=0).fit(X.astype(np.float64))
    shares = enumerate(pca.explained_variance_ratio_, 1)
    return pca.transform, [f"component {i} ({share:.0%} of the variance)" for i, share in shares]
