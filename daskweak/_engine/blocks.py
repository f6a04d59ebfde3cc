"""A collection with one value for each block of rows, and the basic passes over it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from itertools import count, pairwise
from typing import Any, Generic, Self, TypeVar, cast

import dask.array as da
import numpy as np
from dask.sizeof import sizeof
from dask.task_spec import DataNode, Task, TaskRef
from dask.typing import Key
from distributed import Future
from numpy.typing import DTypeLike

from daskweak._engine.checkpoints import descent, lineage_of, recorded
from daskweak._engine.layout import cut
from daskweak._engine.schedulers import Scheduler, active_scheduler
from daskweak._engine.session import current
from daskweak._engine.tasks import same, unique_name
from daskweak._types import Ints, TaskGraph

T = TypeVar("T")
U = TypeVar("U")

# The client merges at most this many summaries, however many blocks there are.
_FAN_IN = 16


def sized(cls: type[T]) -> type[T]:
    """Let dask weigh a dataclass by its fields; it counts any unknown object as a few bytes."""
    names = [each.name for each in fields(cast(Any, cls))]
    sizeof.register(cls, lambda record: sum(sizeof(getattr(record, name)) for name in names))
    return cls


def add(left: Any, right: Any) -> Any:
    """The default merge: `+`, field by field for tuples. So lists are joined, in block order."""
    if not isinstance(left, tuple):
        return left + right
    sums = map(add, left, right)
    return type(left)(*sums) if hasattr(left, "_fields") else tuple(sums)


def _merge_all(merge: Callable[[U, U], U], *summaries: U) -> U:
    return reduce(merge, summaries)


def _listed(value: T) -> list[T]:
    return [value]


def _numbers(span: tuple[int, int]) -> Ints:
    return np.arange(*span)


def _costs_nothing(node: Any) -> bool:
    return not isinstance(node, Task) or (node.func is getattr and _costs_nothing(node.args[0]))


def _keyed(key: Key, node: Any) -> Task:
    return Task(key, node.func, *node.args) if isinstance(node, Task) else Task(key, same, node)


@dataclass(frozen=True, eq=False, repr=False)
class Blocks(Generic[T]):
    """One value for each block: a recipe, until `hold` keeps the values where they are computed.

    Recipes nest, so a chain of `map` calls and the pass that ends it are one task a block. An
    argument that is itself `Blocks` is aligned: each call gets its value for the same block. Any
    other argument goes to every call. Functions must leave their arguments unchanged.
    """

    nodes: Sequence[Any]
    bounds: Sequence[int]  # each block's first row, then the number of rows
    scheduler: Scheduler
    graph: TaskGraph  # the tasks that `nodes` refer to
    # For checkpoints, a digest of all that decides the values. Without one, passes aren't recorded.
    lineage: bytes | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def n_rows(self) -> int:
        return self.bounds[-1]

    @property
    def spans(self) -> list[tuple[int, int]]:
        return list(pairwise(self.bounds))

    def each(self, values: Iterable[U]) -> Blocks[U]:
        """Small values from the client, one for each block, as an aligned argument."""
        values = list(values)
        nodes, lineage = [DataNode(None, value) for value in values], descent(self.lineage, values)
        return Blocks(nodes, self.bounds, self.scheduler, {}, lineage=lineage)

    def row_numbers(self) -> Blocks[Ints]:
        return self.each(self.spans).map(_numbers)

    def aligned(self, array: Any) -> Blocks[Any]:
        """An array with a row for each of these rows, in memory or not, as an aligned argument."""
        if isinstance(array, da.Array) and type(active_scheduler()) is not type(self.scheduler):
            # It may lie on the cluster, while these rows are few and here.
            array = array.compute()
        nodes, graph = cut(array, self.bounds)
        lineage = self.lineage and descent(lineage_of(array), self.bounds)
        return Blocks(nodes, self.bounds, self.scheduler, graph, lineage=lineage)

    def calls(
        self, function: Callable[..., Any], args: Sequence[Any]
    ) -> tuple[list[Task], TaskGraph]:
        """A call of `function(value, *args)` for each block, and the graph that they refer to."""
        graph = dict(self.graph)
        columns = [self.nodes]
        for arg in args:
            if isinstance(arg, Blocks):
                graph.update(arg.graph)
            columns.append(arg.nodes if isinstance(arg, Blocks) else [arg] * len(self))
        return [Task(None, function, *row) for row in zip(*columns, strict=True)], graph

    def map(self, function: Callable[..., U], *args: Any) -> Blocks[U]:
        """The recipe `function(value, *args)`, run again by every pass that uses it."""
        nodes, graph = self.calls(function, args)
        lineage = descent(self.lineage, "map", function, args)
        return Blocks(nodes, self.bounds, self.scheduler, graph, lineage=lineage)

    def field(self, name: str) -> Blocks[Any]:
        """The recipe for one attribute of each value."""
        return self.map(getattr, name)

    def reduce(
        self,
        function: Callable[..., U],
        *args: Any,
        merge: Callable[[U, U], U] = add,
        fan_in: int = _FAN_IN,
    ) -> U:
        """One pass: summarise each block, and merge the summaries as a tree in a fixed order.

        A task, and the client, hold `fan_in` summaries at once, so large ones take a lower one.
        """
        summaries = self.map(function, *args)
        return recorded(descent(summaries.lineage, merge), lambda: summaries._merged(merge, fan_in))

    def _merged(self, merge: Callable[[T, T], T], fan_in: int) -> T:
        graph, keys = self._tasks()
        while len(keys) > fan_in:
            name, level = unique_name("merge"), keys
            keys = [(name, i) for i in range(0, len(level), fan_in)]
            for key, i in zip(keys, count(0, fan_in)):
                graph[key] = Task(key, _merge_all, merge, *map(TaskRef, level[i : i + fan_in]))
        return reduce(merge, self.scheduler.compute(graph, keys))

    def gather(self) -> list[T]:
        """One pass: every block's value, on the client."""
        return self.reduce(_listed)

    def hold(self) -> Self:
        """Compute the values once and keep them, until the result goes out of scope."""
        if all(isinstance(node, DataNode | Future) for node in self.nodes):
            return self
        return replace(self, nodes=self.scheduler.hold(*self._tasks()), graph={})

    def fits(self, nbytes: int) -> bool:
        """Whether that much more fits in the memory budget, beside what this fit holds."""
        return current().held_bytes + nbytes <= self.scheduler.budget

    def reserve(self, nbytes: int) -> bool:
        """Count that much against the memory budget until the fit ends, if it fits."""
        fits = self.fits(nbytes)
        current().held_bytes += nbytes * fits
        return fits

    def detach(self) -> Self:
        """Hold the values and forget their recipe, so that a solver's task graph stops growing.

        They can't be recomputed after that: losing them makes `restart_if_lost` fit again. Nor
        are passes over them recorded: a solver must see the rounding errors of its own vectors.
        """
        return replace(self, nodes=self.scheduler.detach(*self._tasks()), graph={}, lineage=None)

    def shared(self) -> Self:
        """The same recipe as tasks of its own, computed once in a pass that uses it many times."""
        if all(map(_costs_nothing, self.nodes)):
            return self
        graph, keys = self._tasks()
        return replace(self, nodes=[TaskRef(key) for key in keys], graph=graph)

    def to_array(self, dtype: DTypeLike, width: int | None = None) -> da.Array:
        """The values, (rows,) or (rows, width) each, as the chunks of a dask array."""
        name, tail = unique_name("result"), () if width is None else (width,)
        graph = dict(self.graph)
        for i, node in enumerate(self.nodes):
            key: Key = (name, i) if width is None else (name, i, 0)
            graph[key] = _keyed(key, node)
        chunks = (tuple(stop - start for start, stop in self.spans), *((size,) for size in tail))
        return da.Array(graph, name, chunks, meta=np.empty((0, *tail), dtype))

    def _tasks(self) -> tuple[dict[Key, Any], list[Key]]:
        name = unique_name(getattr(self.nodes[0], "func", "block"))
        keys: list[Key] = [(name, i) for i in range(len(self))]
        tasks = {key: _keyed(key, node) for key, node in zip(keys, self.nodes, strict=True)}
        return {**self.graph, **tasks}, keys
