from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from daskweak._base import inputs
from daskweak._base.parameters import (
    BOOLEAN,
    RANDOM_STATE,
    check_parameters,
    checked_array,
    generator,
    integer,
)
from daskweak._engine import session
from daskweak._types import Float64s
from daskweak.metrics._labels import Clusters
from daskweak.plot._axes import given_or_new
from daskweak.plot._palette import palette
from daskweak.plot._scatter import Scatter
from daskweak.plot._text import as_written, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALLOWED = {"max_points": integer(1), "legend": BOOLEAN, "random_state": RANDOM_STATE}
_MOST_IN_LEGEND = 15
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
        shown = Scatter.of(X, names, found, max_points, rng)
    points, codes, ax = shown.points, shown.codes, given_or_new(ax)
    if shown.project is None:
        ax.set_yticks([])
        for center in [] if centers is None else centers.ravel():
            ax.axvline(center, color="black", linewidth=0.8)
    else:
        if centers is not None:
            x, y = shown.project(centers).T
            ax.scatter(x, y, 70, "black", marker="X", edgecolors="white", zorder=3)
        if np.ptp(points, axis=0).max() < _ALIKE_RANGES * np.ptp(points, axis=0).min():
            ax.set_aspect("equal", adjustable="datalim")
    shades, counts = palette(found.names), np.bincount(codes)
    # The fewer points a cluster has, the larger they are.
    areas = np.clip(10_000 / (np.count_nonzero(counts) * counts[codes]), 3, 20)
    colours, many = [shades[code] for code in codes], len(codes) > 2000
    ax.scatter(points[:, 0], points[:, 1], areas, colours, linewidths=0, rasterized=many)
    as_written(ax.set_xlabel(shown.titles[0]), ax.set_ylabel(shown.titles[1]))
    if len(codes) < X.shape[0]:
        ax.set_title(f"{len(codes):,} of {X.shape[0]:,} rows")
    if legend:
        _legend(ax, found, shades)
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


def _legend(ax: Axes, found: Clusters, shades: list[str]) -> None:
    from matplotlib.lines import Line2D

    k = len(found.sizes)
    listed = np.sort(np.argsort(-found.sizes, kind="stable")[:_MOST_IN_LEGEND])
    box = ax.legend(
        [Line2D([], [], color=shades[i], marker="o", linestyle="") for i in listed],
        [f"{shortened(found.names[i])} ({found.sizes[i]:,})" for i in listed],
        title="cluster (rows)" if len(listed) == k else f"largest of {k:,} (rows)",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    as_written(*box.get_texts())
