"""How much each class counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from daskweak._base.parameters import NOT_NEGATIVE, Allowed, one_of
from daskweak._types import Float64s, Values

CLASS_WEIGHT = one_of(None, "balanced") | Allowed(
    "a dict from classes to weights of at least 0",
    lambda value: isinstance(value, Mapping) and all(map(NOT_NEGATIVE.contains, value.values())),
)


def class_weights(
    class_weight: Mapping[Any, float] | str | None, classes: Values, totals: Float64s
) -> Float64s:
    """A factor for each class, given the total weight of its rows."""
    if isinstance(class_weight, str):
        even = totals.sum() / np.count_nonzero(totals)
        return np.divide(even, totals, out=np.zeros_like(totals), where=totals > 0)
    given, names = class_weight or {}, classes.tolist()
    unknown = [name for name in given if name not in names]
    # A fold may lack a class; but with another class left out, the name is more likely mistyped.
    if unknown and any(name not in given for name in names):
        raise ValueError(
            f"class_weight names {unknown[0]!r}, but the classes of y are {names}. "
            "Use those as its keys."
        )
    return np.array([given.get(name, 1) for name in names], np.float64)


def require_two_classes(classes: Values, totals: Float64s) -> None:
    if len(present := classes[totals > 0].tolist()) < 2:
        found = f"only one class, {present[0]!r}," if present else "no class"
        raise ValueError(
            f"y has {found} with a positive weight. Give examples of at least two classes."
        )
