"""This process's per-block state. dask can't see or spill it, so it is bounded here."""

import threading
from typing import Any

_lock = threading.Lock()
_entries: dict[tuple[str, int], tuple[Any, int]] = {}


def pop(owner: str, block: int) -> Any:
    with _lock:
        return _entries.pop((owner, block), (None, 0))[0]


def put(owner: str, block: int, value: Any, nbytes: int, budget: int) -> None:
    """Keep `value` if there is room. Passes visit blocks in turn, so evicting would only thrash."""
    with _lock:
        if nbytes + sum(size for _, size in _entries.values()) <= budget:
            _entries[owner, block] = value, nbytes


def clear(owner: str | None = None) -> None:
    with _lock:
        for key in [key for key in _entries if owner in (None, key[0])]:
            del _entries[key]
