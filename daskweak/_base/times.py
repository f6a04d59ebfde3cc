"""Dates and durations in frames, as whole microseconds, which a float64 holds exactly."""

from typing import Any

import pandas as pd

_ORIGINS = {"date": pd.Timestamp(0), "zoned": pd.Timestamp(0, tz="UTC"), "span": pd.Timedelta(0)}
_UNIT = pd.Timedelta(1, "us").as_unit("us")


def kinds(X: Any) -> dict[int, str]:
    """The kind of each column that holds times, by its position."""
    return {
        column: "span" if dtype.kind == "m" else "zoned" if getattr(dtype, "tz", None) else "date"
        for column, dtype in enumerate(X.dtypes if hasattr(X, "columns") else [])
        if getattr(dtype, "kind", None) in ("m", "M")
    }


def as_numbers(X: Any) -> Any:
    """It is lazy if X is."""
    if not (found := kinds(X)):
        return X
    X = X.copy()
    for column, kind in found.items():
        name = X.columns[column]
        X[name] = (X[name] - _ORIGINS[kind].as_unit("us")) // _UNIT
    return X


def as_text(number: float, kind: str) -> str:
    text = str(_ORIGINS[kind].as_unit("us") + int(number) * _UNIT)
    return text.removesuffix(" 00:00:00")
