"""This process's per-block state. dask can't see or spill it, so it is bounded here."""

import threading
from collections.abc import Hashable
from typing import Any

_lock = threading.Lock()
_entries: dict[tuple[str, Hashable], tuple[Any, int]] = {}


def pop(owner: str, key: Hashable) -> Any:
    with _lock:
        return _entries.pop((owner, key), (None, 0))[0]


def put(owner: str, key: Hashable, value: Any, nbytes: int, budget: int) -> None:
    """Keep `value` if there is room. Passes visit blocks in turn, so evicting would only thrash."""
    with _lock:
        if nbytes + sum(size for _, size in _entries.values()) <= budget:
            _entries[owner, key] = value, nbytes


def clear(owner: str | None = None) -> None:
    with _lock:
        for key in [key for key in _entries if owner in (None, key[0])]:
            del _entries[key]
