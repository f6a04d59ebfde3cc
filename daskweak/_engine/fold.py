"""A pass that visits the blocks one after another, for state that cannot be merged."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from dask.task_spec import Task, TaskRef

from daskweak._engine.blocks import Blocks
from daskweak._engine.tasks import unique_name

T = TypeVar("T")
U = TypeVar("U")

# Idle workers read ahead of a chain of tasks, so its length bounds the blocks that wait in memory.
_CHAIN = 16


def fold(blocks: Blocks[T], function: Callable[[U, T], U], state: U, order: Sequence[int]) -> U:
    """One pass: `state = function(state, value)` for the blocks in this order, where they are."""
    for first in range(0, len(order), _CHAIN):
        graph, name = dict(blocks.graph), unique_name(function)
        previous: Any = state
        for i in order[first : first + _CHAIN]:
            graph[name, i] = Task((name, i), function, previous, blocks.nodes[i])
            previous = TaskRef((name, i))
        [state] = blocks.scheduler.compute(graph, [previous.key])
    return state
