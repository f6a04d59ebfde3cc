"""The `daskweak.*` keys of `dask.config`, and the logger."""

import logging
import sys
from collections.abc import Sequence
from typing import Any

import dask
import psutil
from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT

logger = logging.getLogger("daskweak")

DEFAULTS: dict[str, Any] = {
    "block-size": "auto",
    "checkpoint": None,
    "checkpoint-interval": "5 s",
    "checkpoint-keep": False,
    "checkpoint-size": "2 GiB",
    "lock-timeout": "20 s",
    "memory-budget": "auto",
    "progress": "auto",
    "read-block-size": "auto",
}
dask.config.update_defaults({"daskweak": DEFAULTS})

# Workers start to spill at 60% of their limit, or when the whole process reaches 70%.
_BUDGET_SHARE, _LEAST_SHARE = 0.5, 1 / 16
# The libraries, the kernels, and the blocks and temporaries of a pass.
_WORKING_PROCESS_BYTES = 650 * 2**20


def setting(name: str) -> Any:
    """The value that the user chose, or None where it is left to the engine."""
    value = dask.config.get(f"daskweak.{name}", DEFAULTS[name])
    return None if value == "auto" else value


def size_setting(name: str) -> int | None:
    """A setting such as "64 MiB", in bytes."""
    value = setting(name)
    return None if value is None else parse_bytes(value)


def own_memory_limit() -> int:
    """What this process may use. dask knows of containers, but not of `ulimit -d` or `-v`."""
    if sys.platform != "linux":
        return MEMORY_LIMIT
    process = psutil.Process()
    used, limits = process.memory_info(), [MEMORY_LIMIT]
    for kind, mapped in (psutil.RLIMIT_DATA, used.data), (psutil.RLIMIT_AS, used.vms):
        if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            # These caps also count pages that are mapped but never touched.
            limits.append(cap - max(mapped - used.rss, 0))
    return min(limits)


def memory_budget(limits: Sequence[int]) -> int:
    """The bytes that a fit may hold in processes with these memory limits."""
    if (chosen := size_setting("memory-budget")) is not None:
        return chosen
    return sum(
        int(max(_BUDGET_SHARE * (limit - _WORKING_PROCESS_BYTES), _LEAST_SHARE * limit))
        for limit in limits
    )
