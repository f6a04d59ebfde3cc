from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from daskweak._data.bags import Bags
from daskweak._types import Float64s, Ints
from daskweak.plot._axes import given_or_new
from daskweak.plot._text import as_written

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS, _MOST_RINGS = 50_000, 10


def instance_scores(
    model: Any,
    bags: Any,
    bag: int = 0,
    *,
    coords: Any = None,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Show which instances make a bag positive: red is for it, and blue against.

    The ten best instances that score above 0 are ringed. Only this bag is read.

    Parameters
    ----------
    model : a fitted bag classifier with `instance_scores`
    bags : Bags, or a list of arrays
    bag : int
        The position of the bag to show.
    coords : str, pair of str, array (bag's size, 2), or None
        Where the instances lie, or the name in `bags.extras` of that or of each axis. By default
        the extra "coords"; without one, the scores are plotted in the instances' order.
    label : a class, or None
        With more than two classes, whose instances to show. By default the top-scoring one.
    ax : matplotlib Axes, or None for a new figure
    """
    if not hasattr(model, "instance_scores"):
        raise ValueError(f"{type(model).__name__} doesn't score instances. Try BagClassifier.")
    if isinstance(bag, str):
        raise ValueError(f"bag must be a position, such as list(bags.ids).index({bag!r}).")
    one = (bags if isinstance(bags, Bags) else Bags.from_arrays(bags))[[bag]]
    [predicted] = model.predict(one).tolist()
    if isinstance(predicted, list):  # a set of labels
        predicted = model.classes_[np.flatnonzero(predicted)].tolist()
    scores, label = _scores(model, one, label)
    places, shown = _places(one, coords), best_and_some(scores, _MOST_POINTS)
    points = np.column_stack([np.arange(len(scores)), scores]) if places is None else places
    ringed = shown[scores[shown] > 0][-_MOST_RINGS:]

    ax, reach = given_or_new(ax), np.abs(scores).max() or 1
    size = float(np.clip(8000 / len(shown), 1, 150))
    style: dict[str, Any] = {"cmap": "coolwarm", "linewidths": 0, "rasterized": len(shown) > 2000}
    x, y = points.T
    dots = ax.scatter(x[shown], y[shown], size, scores[shown], vmin=-reach, vmax=reach, **style)
    ax.scatter(x[ringed], y[ringed], 2 * size + 40, facecolors="none", edgecolors="black")
    as_written(ax.set_title(f"Bag {one.ids.item(0)}: predicted {predicted}"))
    meaning = f"score for {label}"
    if places is None:
        ax.axhline(0, color="grey", linewidth=0.8, zorder=0)
        as_written(ax.set_xlabel("instance"), ax.set_ylabel(meaning))
        ax.locator_params(axis="x", integer=True)
    else:
        ax.set_aspect("equal", adjustable="datalim")
        as_written(ax.figure.colorbar(dots, ax=ax, label=meaning).ax.yaxis.label)
    ax.margins(0.1)
    return ax


def _scores(model: Any, one: Bags, label: Any) -> tuple[Float64s, Any]:
    """The instances' scores, and the class that they speak for."""
    scores, classes = np.asarray(model.instance_scores(one)), model.classes_.tolist()
    if label is not None and label not in classes:
        raise ValueError(f"label={label!r} is not one of the model's classes, {classes}.")
    if scores.ndim == 2 and label is None:
        label = classes[model.decision_function(one).argmax()]
    return scores_for(model, scores, label)


def scores_for(model: Any, scores: Float64s, label: Any) -> tuple[Float64s, Any]:
    """A model's instance scores as they speak for `label`, or else for the positive class."""
    if scores.ndim == 2:
        return scores[:, model.classes_.tolist().index(label)], label
    positive = positive_class(model)
    return (scores, positive) if label in (None, positive) else (-scores, label)


def positive_class(model: Any) -> Any:
    """Of two classes, the one that a high score speaks for."""
    classes = model.classes_.tolist()
    return classes[classes.index(getattr(model, "negative_class_", classes[0])) - 1]


def _places(one: Bags, coords: Any) -> Float64s | None:
    if coords is None and "coords" not in one.extras:
        return None
    coords = "coords" if coords is None else coords
    names = [coords] if isinstance(coords, str) else coords
    if all(isinstance(name, str) for name in names):
        if missing := [name for name in names if name not in one.extras]:
            raise ValueError(
                f"coords names {missing[0]!r}, but the bags' extras are {[*one.extras]}."
            )
        coords = np.column_stack([np.asarray(one.extras[name]) for name in names])
    if np.shape(coords) != (one.sizes[0], 2):
        raise ValueError(
            f"coords has shape {np.shape(coords)}. Give x and y for each of the bag's "
            f"{one.sizes[0]} instances."
        )
    return np.asarray(coords, np.float64)


def best_and_some(scores: Float64s, most: int) -> Ints:
    """In ascending order of score. Of too many, the best and a share of the rest."""
    order = np.argsort(scores, kind="stable")
    rest, best = np.split(order, [max(len(order) - most // 2, 0)])
    return np.append(rest[:: 1 + len(rest) // (most // 2 + 1)], best)
