"""Per-block state between passes, such as distance bounds: a cache that may miss at any time."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar
from uuid import uuid4

from daskweak._engine import cache
from daskweak._engine.blocks import Blocks
from daskweak._engine.session import current


@dataclass(frozen=True)
class Scratch:
    """A handle to pass to tasks. A key names a block, by its first row, and what else is needed.

    What `take` returns may be from any earlier pass, since a block can move between workers, so
    state must say what it was computed for.
    """

    owner: str
    budget: int
    lineage: ClassVar[bytes] = b"scratch"  # No result depends on which one it is.

    def take(self, key: Hashable) -> Any:
        """The state, or None. It leaves the cache, so a failed task leaves no half-update."""
        return cache.pop(self.owner, key)

    def put(self, key: Hashable, state: Any, nbytes: int) -> None:
        cache.put(self.owner, key, state, nbytes, self.budget)


@contextmanager
def scratch_for(blocks: Blocks[Any]) -> Iterator[Scratch]:
    """Scratch within what the held blocks leave of the memory budget, cleared on leaving."""
    scheduler = blocks.scheduler
    spare = max(scheduler.budget - current().held_bytes, 0)
    scratch = Scratch(uuid4().hex, spare // scheduler.n_processes)
    try:
        yield scratch
    finally:
        scheduler.on_each_process(cache.clear, scratch.owner)
