"""Names for tasks, and the task that only gives a value a new name."""

from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar
from uuid import uuid4

from dask.utils import funcname

T = TypeVar("T")

_PROCESS, _serial = uuid4().hex[:16], count()


def unique_name(function: Callable[..., Any] | str) -> str:
    """A task name that the dashboard groups by `function`."""
    label = function if isinstance(function, str) else funcname(function)
    return f"daskweak-{label.strip('_<>').replace('_', '-')}-{_PROCESS}{next(_serial):016x}"


def same(value: T) -> T:
    return value
