from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.cluster import hierarchy

from daskweak._base.parameters import NONE, check_parameters, integer
from daskweak._types import Float64s, Ints
from daskweak.plot._axes import given_or_new
from daskweak.plot._palette import GREY, colour
from daskweak.plot._text import as_written, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALLOWED = {"n_clusters": NONE | integer(1), "max_leaves": integer(2)}


def dendrogram(
    model: Any,
    *,
    n_clusters: int | None = None,
    max_leaves: int = 30,
    names: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the top of a hierarchy. A branch that is folded up has its rows in brackets.

    Parameters
    ----------
    model : a fitted model with `linkage_matrix_`, or a SciPy linkage matrix
    n_clusters : int or None
        Where to cut it, for the colours and the dashed line. By default where the model did.
    max_leaves : int
    names : one for each leaf of the whole hierarchy, or None for their numbers
    ax : matplotlib Axes, or None for a new figure
    """
    check_parameters("plot.dendrogram", locals(), _ALLOWED)
    merges = _merges(model)
    n = len(merges) + 1
    k = n_clusters or getattr(model, "n_clusters_", 1)
    if k > n:
        raise ValueError(f"n_clusters={k}, but the hierarchy has only {n} leaves. Lower it.")
    if names is not None and len(names) != n:
        raise ValueError(f"There are {len(names)} names for {n} leaves. Give one for each.")

    top, ax = merges[-(max_leaves - 1) :], given_or_new(ax)
    leaves = _draw(ax, top, first=2 * n - 1 - len(top), first_above_cut=2 * n - k)
    is_exact = getattr(model, "exact_", True)
    sizes = np.append(np.ones(n), merges[:, 3]) if is_exact else _rows(merges, model.leaf_sizes_)
    known = list(names) if names is not None else range(n if is_exact else 0)
    texts = [shortened(known[i]) if i < len(known) else f"({sizes[i]:,.0f})" for i in leaves]
    ax.set_xticks(range(len(leaves)), texts, rotation=90, fontsize="small")
    as_written(*ax.get_xticklabels())
    if 1 < k <= len(top) + 1:
        below = merges[-k, 2] if k < n else 0
        ax.axhline((below + merges[1 - k, 2]) / 2, color="black", linestyle="--", linewidth=0.8)
    ax.set_ylim(bottom=0)
    ax.set_ylabel("distance")
    return ax


def _merges(model: Any) -> Float64s:
    merges = getattr(model, "linkage_matrix_", model)
    if np.ndim(merges) != 2:
        raise ValueError(
            f"This {type(model).__name__} has no linkage_matrix_. Give a fitted "
            "AgglomerativeClustering, or a SciPy linkage matrix."
        )
    if len(merges) == 0:
        raise ValueError("The hierarchy has a single leaf, so there is nothing to draw.")
    merges = np.asarray(merges, np.float64)
    hierarchy.is_valid_linkage(merges, throw=True)
    return merges


def _rows(merges: Float64s, leaf_sizes: Float64s) -> Float64s:
    """Below each node, where a leaf stands for several."""
    sizes = np.append(leaf_sizes, np.empty(len(merges)))
    for node, (left, right) in enumerate(merges[:, :2].astype(int), len(leaf_sizes)):
        sizes[node] = sizes[left] + sizes[right]
    return sizes


def _draw(ax: Axes, top: Float64s, first: int, first_above_cut: int) -> Ints:
    """Draw the merges that made the nodes from `first` on. Returns their leaves, from the left."""
    children = dict(enumerate(top[:, :2].astype(int).tolist(), first))
    leaves, clusters, n_clusters = [], {}, 0
    waiting: list[tuple[int, int | None]] = [(max(children), None)]
    while waiting:
        node, cluster = waiting.pop()
        if cluster is None and node < first_above_cut:
            cluster, n_clusters = n_clusters, n_clusters + 1
        clusters[node] = cluster
        if node in children:
            waiting += [(child, cluster) for child in reversed(children[node])]
        else:
            leaves.append(node)

    places = {leaf: (float(x), 0.0) for x, leaf in enumerate(leaves)}
    for (node, pair), height in zip(children.items(), top[:, 2], strict=True):
        (left, left_foot), (right, right_foot) = places[pair[0]], places[pair[1]]
        places[node], cluster = ((left + right) / 2, height), clusters[node]
        shade = GREY if cluster is None else colour(cluster)
        ax.plot([left, left, right, right], [left_foot, height, height, right_foot], color=shade)
    return np.array(leaves)
