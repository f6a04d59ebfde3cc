"""The `daskweak.*` keys of `dask.config`, and the logger."""

import logging
from collections.abc import Sequence
from typing import Any

import dask
from dask.utils import parse_bytes

logger = logging.getLogger("daskweak")

DEFAULTS: dict[str, Any] = {
    "block-size": "auto",
    "checkpoint": None,
    "checkpoint-input": None,
    "checkpoint-interval": "5 s",
    "checkpoint-keep": False,
    "checkpoint-size": "2 GiB",
    "lock-timeout": "20 s",
    "memory-budget": "auto",
    "progress": "auto",
    "read-block-size": "auto",
}
dask.config.update_defaults({"daskweak": DEFAULTS})

# Workers start to spill at 60% of their limit, and passes need room for their temporaries.
_BUDGET_SHARE = 0.5
_IDLE_PROCESS_BYTES = 350 * 2**20


def setting(name: str) -> Any:
    """The value that the user chose, or None where it is left to the engine."""
    value = dask.config.get(f"daskweak.{name}", DEFAULTS[name])
    return None if value == "auto" else value


def size_setting(name: str) -> int | None:
    """A setting such as "64 MiB", in bytes."""
    value = setting(name)
    return None if value is None else parse_bytes(value)


def memory_budget(limits: Sequence[int]) -> int:
    """The bytes that a fit may hold in processes with these memory limits."""
    if (chosen := size_setting("memory-budget")) is not None:
        return chosen
    return int(_BUDGET_SHARE * sum(max(limit - _IDLE_PROCESS_BYTES, 0) for limit in limits))
