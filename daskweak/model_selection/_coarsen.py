from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from daskweak._algorithms.contingency import cross_tabulate
from daskweak._base import inputs, labels
from daskweak._base.labelled import count_rows
from daskweak._base.parameters import NOT_NEGATIVE, check_parameters, integer
from daskweak.model_selection._sizes import labels_of, resized, size_parameter

Goal = Callable[[Any], float]

# Every number of clusters is tried up to here; beyond, and for radii, the steps are this wide.
_EVERY_UP_TO, _GROWTH = 32, 1.2
_MOST_RADII = 100


def coarsen(
    estimator: Any,
    X: Any,
    y: Any = None,
    goal: Goal | None = None,
    tol: float = 0.05,
    *,
    max_clusters: int = 256,
    unlabelled: Any = "auto",
) -> Any:
    """Taxonomy with a supergoal: the fewest clusters that still serve a later task.

    A hierarchy is fitted once and cut at each level. An estimator with a `radius` is fitted with
    that radius and growing ones. Any other is fitted with each number of clusters. Numbers beyond
    32 are tried in steps of a fifth, and the last step is bisected.

    Parameters
    ----------
    estimator : a clusterer
        It is cloned. Its own number of clusters is not used.
    X : whatever the estimator takes
    y : array (n_samples,) or None
        Classes, for the default goal: the share of labelled rows that are not of the commonest
        class in their cluster. The estimator never sees them.
    goal : callable or None
        Instead of y: takes the rows' labels, lazy if X is, and returns a loss.
    tol : float
        The greatest loss that will do. If no clustering reaches it, that is a `ValueError`.
    max_clusters : int
        Where the search over numbers of clusters gives up.
    unlabelled : "auto", None or a label
        What marks a row of y as having no class, as in `daskweak.semi_supervised`.

    Returns
    -------
    labels : array (n_samples,)
        Lazy for dask input.
    """
    allowed = {"tol": NOT_NEGATIVE, "max_clusters": integer(1)}
    check_parameters("coarsen", {"tol": tol, "max_clusters": max_clusters}, allowed)
    if (y is None) == (goal is None) or not (goal is None or callable(goal)):
        raise ValueError(
            "coarsen needs either y, the classes that the clusters must keep apart, or goal, a "
            "function from labels to a loss. Give one of the two."
        )
    n_rows = count_rows(X)
    if goal is None:
        y = inputs.as_column(y, "y", n_rows)
        codes = labels.encode(y, labels.find_labelled_classes(y, unlabelled))
        goal = partial(_majority_error, codes)
    judge = _Judge(goal, tol)
    if getattr(estimator, "radius", None) is not None:
        found, remedy = _by_radius(estimator, X, judge), "lower radius"
    else:
        most = min(max_clusters, n_rows)
        found, remedy = _by_number(_partitions(estimator, X), most, judge), "max_clusters"
    if found is None:
        raise ValueError(
            f"No clustering has a loss within tol={tol:g}; the least was {judge.least:.4g}. "
            f"Raise tol, or {remedy}."
        )
    return found


class _Judge:
    """Whether labels will do. It remembers the least loss."""

    def __init__(self, goal: Goal, tol: float) -> None:
        self._goal, self._tol, self.least = goal, tol, np.inf

    def __call__(self, clusters: Any) -> bool:
        loss = float(self._goal(clusters))
        self.least = min(self.least, loss)
        return loss <= self._tol


def _majority_error(codes: Any, clusters: Any) -> float:
    table = cross_tabulate(inputs.with_known_chunks(clusters), codes)
    counts = table.counts * (table.right[table.column] != labels.UNLABELLED)
    majorities = np.zeros(len(table.left), np.int64)
    np.maximum.at(majorities, table.row, counts)
    return float((counts.sum() - majorities.sum()) / counts.sum())


def _partitions(estimator: Any, X: Any) -> Callable[[int], Any]:
    """The labels for any number of clusters."""
    parameter = size_parameter(estimator, "coarsen")
    if hasattr(estimator, "cut"):
        cut: Callable[[int], Any] = resized(estimator, parameter, 1).fit(X).cut
        return cut
    return lambda k: labels_of(resized(estimator, parameter, k).fit(X), X)


def _ladder(most: int) -> Iterator[int]:
    k = 1
    while k < most:
        yield k
        k = k + 1 if k < _EVERY_UP_TO else round(k * _GROWTH)
    yield most


def _by_number(partition: Callable[[int], Any], most: int, judge: _Judge) -> Any:
    too_few = 0
    for enough in _ladder(most):
        if judge(found := partition(enough)):
            break
        too_few = enough
    else:
        return None
    while (middle := (too_few + enough) // 2) > too_few:
        if judge(trial := partition(middle)):
            enough, found = middle, trial
        else:
            too_few = middle
    return found


def _by_radius(estimator: Any, X: Any, judge: _Judge) -> Any:
    """The number of spheres doesn't always fall as they grow, so every radius is tried."""
    fewest, found = np.inf, None
    for radius in estimator.radius * _GROWTH ** np.arange(_MOST_RADII):
        model = clone(estimator).set_params(radius=float(radius), n_clusters=None).fit(X)
        if model.n_clusters_ < fewest and judge(model.labels_):
            fewest, found = model.n_clusters_, model.labels_
        if model.n_clusters_ == 1:
            break
    return found
