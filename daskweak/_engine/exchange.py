"""Passes in which blocks see other blocks."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from dask.task_spec import Task, TaskRef

from daskweak._engine.blocks import Blocks
from daskweak._engine.checkpoints import descent
from daskweak._engine.layout import stack
from daskweak._engine.local import Local
from daskweak._engine.tasks import unique_name

T = TypeVar("T")


def exchange(
    function: Callable[..., T],
    source: Blocks[Any],
    *args: Any,
    routes: Sequence[Sequence[int]],
    bounds: Sequence[int] | None = None,
) -> Blocks[list[T]]:
    """Give block j the list of `function(source[i], *args, j)` for each i in `routes[j]`.

    Each message is cut where its source lies, so only the message travels. `bounds` are those of
    the receiving blocks, if they differ from the source's.
    """
    shared = [arg.shared() if isinstance(arg, Blocks) else arg for arg in args]
    calls, sources = source.shared().calls(function, shared)
    graph, name, inboxes = dict(sources), unique_name(function), []
    for j, senders in enumerate(routes):
        messages: list[Any] = [Task((name, i, j), function, *calls[i].args, j) for i in senders]
        # In one process nothing travels, and tasks of their own would be overhead.
        if not isinstance(source.scheduler, Local) or graph:
            graph.update({message.key: message for message in messages})
            messages = [TaskRef(message.key) for message in messages]
        inboxes.append(Task(None, _inbox, *messages))
    lineage = descent(source.lineage, "exchange", function, args, routes, bounds)
    return Blocks(inboxes, bounds or source.bounds, source.scheduler, graph, lineage=lineage)


def _inbox(*messages: T) -> list[T]:
    return list(messages)


def _whole(values: Any, receiver: int) -> Any:
    return values


def _joined(parts: list[Any]) -> Any:
    return stack(*parts)


def _part(values: Any, bounds: Sequence[int], receiver: int) -> Any:
    return values[bounds[receiver] : bounds[receiver + 1]]


def at_one_worker(
    function: Callable[..., T], columns: Sequence[Blocks[Any]], *args: Any
) -> Blocks[T]:
    """`function(*columns, *args)` of all rows in one task, and its per-row result cut up again."""
    bounds = columns[0].bounds
    everyone = [range(len(bounds) - 1)]
    first, *others = (
        exchange(_whole, column, routes=everyone, bounds=[0, bounds[-1]]).map(_joined)
        for column in columns
    )
    whole = first.map(function, *others, *args)
    return exchange(_part, whole, bounds, routes=[[0]] * len(columns[0]), bounds=bounds).map(
        _joined
    )


def fold_pairs(
    function: Callable[..., T],
    state: Blocks[T],
    others: Blocks[Any],
    *args: Any,
    routes: Sequence[Sequence[int]],
) -> Blocks[T]:
    """For block j, run `state = function(state, others[i], *args)` for each i in `routes[j]`.

    Every step is a task, so a worker needs two blocks at a time however many there are.
    """
    others = others.shared()
    shared = [arg.shared() if isinstance(arg, Blocks) else arg for arg in args]
    calls, own = state.calls(function, shared)
    graph, name, nodes = {**own, **others.graph}, unique_name(function), []
    for j, partners in enumerate(routes):
        node, *rest = calls[j].args
        for i in partners:
            graph[name, j, i] = Task((name, j, i), function, node, others.nodes[i], *rest)
            node = TaskRef((name, j, i))
        nodes.append(node)
    lineage = descent(state.lineage, "fold_pairs", function, others, args, routes)
    return Blocks(nodes, state.bounds, state.scheduler, graph, lineage=lineage)
