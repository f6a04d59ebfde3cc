"""The refusal of a size that cannot work, made before anything of that size is allocated."""

from dask.utils import format_bytes

from daskweak._engine.cluster import Cluster
from daskweak._engine.config import own_memory_limit
from daskweak._engine.schedulers import Scheduler

# Any process has room for this, so small calls don't pay for asking the system or the scheduler.
_ALWAYS_FITS = 64 * 2**20


def require_memory(what: str, nbytes: int, remedy: str, scheduler: Scheduler | None = None) -> None:
    """Refuse a table that this process can't hold whole, or a worker of `scheduler` can't.

    `nbytes` counts the working copies too. The limit is all of a process's memory, not the budget:
    the budget chooses between ways to compute, and here there is no other way.
    """
    if nbytes <= _ALWAYS_FITS:
        return
    limits = {"this process": own_memory_limit()}
    if isinstance(scheduler, Cluster):
        limits["the smallest worker"] = scheduler.memory_limit
    for place, limit in limits.items():
        if nbytes > limit:
            raise ValueError(
                f"{what} would take about {format_bytes(nbytes)} of memory, but {place} may use "
                f"only {format_bytes(limit)}. {remedy}"
            )
