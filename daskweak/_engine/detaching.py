"""How a value on a worker loses its recipe: one task sets it aside, and an unrelated one claims it.

When the worker is lost, dask runs the claim again, which finds nothing and says so.
"""

import sys
from typing import Any

from distributed import get_worker

from daskweak._engine import cache


class WorkerLostError(ConnectionError):
    """A worker is gone, with values that can't be computed again."""


def set_aside(value: Any, owner: str, number: int) -> str:
    cache.put(owner, number, [value], 0, sys.maxsize)
    return get_worker().address


def claim(owner: str, number: int) -> Any:
    if (found := cache.pop(owner, number)) is None:
        raise WorkerLostError(
            "A worker was lost with part of a solved result, such as transduction_ or embedding_, "
            "which can't be computed again by itself. Fit again, and write such results out "
            "(to_zarr) while the workers last. The model's predict still works."
        )
    return found[0]
