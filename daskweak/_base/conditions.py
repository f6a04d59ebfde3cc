"""Conditions on columns, for people to read and for `pandas.DataFrame.query`."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import count
from keyword import iskeyword
from math import inf
from typing import Any


def column_names(model: Any, given: Sequence[str] | None = None) -> list[str]:
    """Those given, or those that a fitted model saw, or else x0, x1, ..."""
    if given is None:
        numbered = [f"x{column}" for column in range(model.n_features_in_)]
        given = getattr(model, "feature_names_in_", numbered)
    if len(given) != model.n_features_in_:
        raise ValueError(
            f"feature_names has {len(given)} names, but the model has "
            f"{model.n_features_in_} features. Give one for each."
        )
    return list(map(str, given))


def between(name: str, lower: float, upper: float, limits: Sequence[float] = (-inf, inf)) -> str:
    """Rounded outwards by at most a thousandth of the range, but not past `limits`."""
    if lower == upper:
        return f"{_quoted(name)} == {lower}"
    digit = Decimal(upper - lower).adjusted() - 3
    low = _rounded(lower, digit, ROUND_FLOOR, limits[0])
    return f"{low} <= {_quoted(name)} <= {_rounded(upper, digit, ROUND_CEILING, limits[1])}"


def during(name: str, first: str, last: str) -> str:
    """Even for a single time, as `query` finds no time equal to a text."""
    return f"{first!r} <= {_quoted(name)} <= {last!r}"


def among(name: str, values: Sequence[Any]) -> str:
    """None stands for a missing value."""
    name, known = _quoted(name), [value for value in values if value is not None]
    listed = f"{name} == {known[0]!r}" if len(known) == 1 else f"{name} in {known!r}"
    if len(known) == len(values):
        return listed
    return f"({listed} or {name}.isna())" if known else f"{name}.isna()"


def _quoted(name: str) -> str:
    return name if name.isidentifier() and not iskeyword(name) else f"`{name}`"


def _rounded(value: float, digit: int, direction: str, limit: float) -> float:
    """To that decimal digit, or to a later one if it would reach the limit."""
    units = (Decimal(10) ** each for each in count(digit, -1))
    tries = (
        float((Decimal(str(value)) / unit).to_integral_value(direction) * unit) for unit in units
    )
    return next(each for each in tries if each == value or abs(each - value) < abs(limit - value))
