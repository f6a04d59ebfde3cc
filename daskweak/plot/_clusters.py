from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.decomposition import PCA

from daskweak._base import inputs
from daskweak._base.parameters import (
    BOOLEAN,
    RANDOM_STATE,
    check_parameters,
    checked_array,
    generator,
    integer,
)
from daskweak._engine import Block, Rows, Sample, new_seed, open_rows, sample, sample_size, session
from daskweak._kernels.matrices import dense
from daskweak._types import Float64s, Ints, Matrix
from daskweak.metrics._labels import Clusters
from daskweak.plot._axes import given_or_new
from daskweak.plot._palette import GREY, colour
from daskweak.plot._text import as_written, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALLOWED = {"max_points": integer(1), "legend": BOOLEAN, "random_state": RANDOM_STATE}
_LEAST_OF_A_CLUSTER, _MOST_IN_LEGEND = 30, 15
# Axes whose ranges differ by more than this factor are taken to be in different units.
_ALIKE_RANGES = 5


def clusters(
    X: Any,
    labels: Any,
    *,
    columns: Sequence[Any] | None = None,
    centers: Any = None,
    max_points: int = 10_000,
    legend: bool = True,
    random_state: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """Show a sample of the rows in two dimensions, coloured by their labels.

    Small clusters get more than their share of the sample, so that they show. It takes a pass over
    the labels, and one over both.

    Parameters
    ----------
    X : array or frame (n_samples, n_features)
    labels : array (n_samples,)
        Any values but missing ones. The label -1 is grey.
    columns : two names or positions, or None
        What to draw. By default X's two columns, or the sample's two principal components. Of a
        single column, each cluster gets a line.
    centers : array (k, n_features), or None
        Points to mark, such as `cluster_centers_`.
    max_points : int
    legend : bool
        Whether to list the 15 largest clusters, with their sizes in all rows.
    random_state : int, RandomState or None
    ax : matplotlib Axes, or None for a new figure
    """
    check_parameters("plot.clusters", locals(), _ALLOWED)
    rng = generator(random_state)
    with session("plot.clusters"):
        X, names, centers = _selected(X, columns, centers)
        found = Clusters.of(labels, X.shape[0])
        shown = _sample(open_rows(X, found.codes), found.sizes, max_points, new_seed(rng))
    shown = shown[rng.permutation(len(shown))]  # so that no cluster always lies on top
    codes, ax = np.asarray(shown.y), given_or_new(ax)
    if len(names) == 1:
        points = np.column_stack([dense(shown.X), codes + rng.uniform(-0.3, 0.3, len(codes))])
        names = [*names, "cluster"]
        ax.set_yticks([])
        for center in [] if centers is None else centers.ravel():
            ax.axvline(center, color="black", linewidth=0.8)
    else:
        project, names = _projection(shown.X, names)
        points = project(shown.X)
        if centers is not None:
            x, y = project(centers).T
            ax.scatter(x, y, 70, "black", marker="X", edgecolors="white", zorder=3)
        if np.ptp(points, axis=0).max() < _ALIKE_RANGES * np.ptp(points, axis=0).min():
            ax.set_aspect("equal", adjustable="datalim")
    palette, counts = _palette(found), np.bincount(codes)
    # The fewer points a cluster has, the larger they are.
    areas = np.clip(10_000 / (np.count_nonzero(counts) * counts[codes]), 3, 20)
    colours, many = [palette[code] for code in codes], len(codes) > 2000
    ax.scatter(points[:, 0], points[:, 1], areas, colours, linewidths=0, rasterized=many)
    as_written(ax.set_xlabel(names[0]), ax.set_ylabel(names[1]))
    if len(shown) < X.shape[0]:
        ax.set_title(f"{len(shown):,} of {X.shape[0]:,} rows")
    if legend:
        _legend(ax, found, palette)
    return ax


def _selected(X: Any, columns: Any, centers: Any) -> tuple[Any, list[str], Float64s | None]:
    """X, its columns' names and the centres, in the columns to draw."""
    as_matrix = partial(inputs.as_whole_matrix, owner="plot.clusters", accept_sparse=True)
    is_frame = hasattr(X, "iloc") and hasattr(X, "columns")
    X = X if is_frame else as_matrix(X)
    names = list(X.columns) if is_frame else [f"column {i}" for i in range(X.shape[1])]
    if centers is not None:
        centers = checked_array("centers", centers, (len(centers), len(names)))
    if columns is not None:
        chosen = _positions(columns, names)
        X, names = X.iloc[:, chosen] if is_frame else X[:, chosen], [names[i] for i in chosen]
        centers = None if centers is None else centers[:, chosen]
    return as_matrix(X), list(map(shortened, names)), centers


def _positions(columns: Any, names: list[Any]) -> list[int]:
    known = {i: i for i in range(len(names))} | {name: i for i, name in enumerate(names)}
    if isinstance(columns, str | int) or len(columns) != 2 or not set(columns) <= known.keys():
        raise ValueError(
            f"columns={columns!r} must be two of X's columns, by name or by position from 0 to "
            f"{len(names) - 1}."
        )
    return [known[column] for column in columns]


def _by_cluster(values: Float64s, block: Block) -> Float64s:
    return values[np.asarray(block.y)]


def _sample(rows: Rows, sizes: Ints, max_points: int, seed: int) -> Sample:
    size = sample_size(rows, max_points)
    least = min(_LEAST_OF_A_CLUSTER, size / len(sizes))
    importance = np.maximum(least / sizes * rows.n_rows / size, 1)
    return sample(rows, size, seed, partial(_by_cluster, importance))


def _projection(X: Matrix, names: list[str]) -> tuple[Callable[[Matrix], Any], list[str]]:
    if X.shape[1] == 2 or X.shape[0] < 3 or not np.any(dense(X.max(axis=0) - X.min(axis=0))):
        return lambda rows: dense(rows[:, :2]), names[:2]
    solver = "randomized" if isinstance(X, np.ndarray) else "arpack"
    pca = PCA(2, svd_solver=solver, random_state=0).fit(X.astype(np.float64))
    shares = enumerate(pca.explained_variance_ratio_, 1)
    return pca.transform, [f"component {i} ({share:.0%} of the variance)" for i, share in shares]


def _palette(found: Clusters) -> list[Any]:
    is_noise = np.array([str(name) in ("-1", "-1.0") for name in found.names])
    numbers = np.cumsum(~is_noise) - 1
    return [GREY if noise else colour(n) for noise, n in zip(is_noise, numbers, strict=True)]


def _legend(ax: Axes, found: Clusters, palette: list[Any]) -> None:
    from matplotlib.lines import Line2D

    k = len(found.sizes)
    listed = np.sort(np.argsort(-found.sizes, kind="stable")[:_MOST_IN_LEGEND])
    box = ax.legend(
        [Line2D([], [], color=palette[i], marker="o", linestyle="") for i in listed],
        [f"{shortened(found.names[i])} ({found.sizes[i]:,})" for i in listed],
        title="cluster (rows)" if len(listed) == k else f"largest of {k:,} (rows)",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    as_written(*box.get_texts())
