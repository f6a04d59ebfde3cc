from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from daskweak._types import Float64s
from daskweak.plot._axes import given_or_new
from daskweak.plot._palette import GREY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Values that span more than this factor get a logarithmic axis.
_WIDE_RANGE = 30
_MOST_MARKERS = 60
# What `history_` holds in a model that has such an attribute.
_HISTORIES = {"inertia_": "squared shift of the centres", "lower_bounds_": "mean log-likelihood"}


def k_curve(curve: Any, *, ax: Axes | None = None) -> Axes:
    """Show a result of `choose_k`: the score of each number of clusters, with the best ringed."""
    if not all(hasattr(curve, name) for name in ("ks", "scores", "best")):
        raise ValueError(f"k_curve takes a result of choose_k, not a {type(curve).__name__}.")
    ax, ks, scores = given_or_new(ax), np.asarray(curve.ks), np.asarray(curve.scores, np.float64)
    _line(ax, ks, scores)
    ax.set(xlabel="number of clusters", ylabel=curve.functional)
    ax.set_title("No clear k" if curve.best is None else f"Best k: {curve.best}")
    if curve.best is not None:
        ax.axvline(curve.best, color=GREY, linestyle=":", zorder=0)
        ax.scatter(curve.best, scores[ks == curve.best], 160, "none", edgecolors="black")
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Show a fitted model's `history_`, which its documentation explains, by iteration.

    A pipeline stands for its last step.
    """
    model = model[-1] if hasattr(model, "steps") else model
    name = type(model).__name__
    if not hasattr(model, "history_"):
        raise ValueError(f"This {name} has no history_. Give a fitted model that iterates.")
    ax, history = given_or_new(ax), np.asarray(model.history_, np.float64)
    _line(ax, np.arange(1, len(history) + 1), history)
    ax.set_title(f"{name}: {outcome_of(model)}")
    ax.set(xlabel="iteration", ylabel=meaning_of_history(model))
    return ax


def outcome_of(model: Any) -> str:
    """How a fit with a `history_` ended, such as "converged in 7 iterations"."""
    outcomes = {True: "converged in", False: "not converged after", None: "ran for"}
    outcome, n = outcomes[getattr(model, "converged_", None)], len(model.history_)
    return f"{outcome} {n} iteration{'s' * (n != 1)}"


def meaning_of_history(model: Any) -> str:
    return next((text for sign, text in _HISTORIES.items() if hasattr(model, sign)), "objective")


def log_floor(values: Float64s) -> float | None:
    """The power of ten where a logarithmic axis should start, or None if a linear one suits."""
    finite = values[np.isfinite(values)]
    positive = finite[finite > 0]
    if len(positive) and finite.min() >= 0 and positive.max() > _WIDE_RANGE * positive.min():
        return float(10 ** np.floor(np.log10(positive.min())))
    return None


def _line(ax: Axes, steps: Any, values: Float64s) -> None:
    ax.plot(steps, values, marker="o" if len(steps) <= _MOST_MARKERS else "", markersize=4)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if (floor := log_floor(values)) is None:
        return
    if 0 in values:  # An exact fixed point, which a logarithmic axis would leave out.
        ax.set_yscale("symlog", linthresh=floor)
    else:
        ax.set_yscale("log")
