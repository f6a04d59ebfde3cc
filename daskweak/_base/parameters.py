"""The values that a parameter may have, declared as data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from daskweak._engine import recorded_seed
from daskweak._types import Float64s


@dataclass(frozen=True)
class Allowed:
    """A set of values, and how an error message describes it. Combine them with `|`."""

    description: str
    contains: Callable[[Any], bool]

    def __or__(self, other: Allowed) -> Allowed:
        return Allowed(
            f"{self.description} or {other.description}",
            lambda value: self.contains(value) or other.contains(value),
        )


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def integer(least: int) -> Allowed:
    return Allowed(
        f"an integer of at least {least}", lambda value: _is(value, Integral) and value >= least
    )


def one_of(*options: str | None) -> Allowed:
    return Allowed(
        " or ".join(map(repr, options)),
        lambda value: isinstance(value, str | None) and value in options,
    )


POSITIVE = Allowed("a positive number", lambda value: _is(value, Real) and 0 < value < inf)
NOT_NEGATIVE = Allowed(
    "a number of at least 0", lambda value: _is(value, Real) and 0 <= value < inf
)
FRACTION = Allowed("a number between 0 and 1", lambda value: _is(value, Real) and 0 < value < 1)
BOOLEAN = Allowed("True or False", lambda value: isinstance(value, bool | np.bool_))
ARRAY = Allowed("an array", lambda value: isinstance(value, list | tuple) or np.ndim(value) > 0)
NONE = one_of(None)
AUTO = one_of("auto")
RANDOM_STATE = (
    NONE
    | integer(0)
    | Allowed("a numpy.random.RandomState", lambda value: isinstance(value, np.random.RandomState))
)


def check_parameters(owner: str, values: Mapping[str, Any], allowed: Mapping[str, Allowed]) -> None:
    for name, rule in allowed.items():
        if not rule.contains(values[name]):
            raise ValueError(
                f"The {name!r} parameter of {owner} must be {rule.description}. "
                f"Got {values[name]!r} instead."
            )


def chosen(value: Any) -> Any:
    """A number that the user gave, or None for "auto"."""
    return None if isinstance(value, str) else value


def generator(random_state: Any) -> np.random.Generator:
    seed = check_random_state(random_state).randint(2**31 - 1)
    return np.random.default_rng(recorded_seed(seed) if random_state is None else seed)


def checked_array(name: str, value: Any, shape: tuple[int, ...]) -> Float64s:
    """A parameter that is a small array, as a float64 copy."""
    try:
        array = np.array(value, np.float64, order="C")
    except ValueError:
        raise ValueError(f"The parameter {name!r} must be numbers of shape {shape}.") from None
    if array.shape != shape:
        raise ValueError(f"The parameter {name!r} must have shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"The parameter {name!r} contains NaN or infinity. Give finite values.")
    return array
