"""A user's X, y and weights as aligned blocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import DataNode, Task
from dask.utils import format_bytes
from numpy.typing import DTypeLike

from daskweak._engine import layout
from daskweak._engine.blocks import Blocks, sized
from daskweak._engine.checkpoints import descent, lineage_of
from daskweak._engine.checks import checked_matrix, checked_weights, require_kind, working_dtype
from daskweak._engine.config import logger
from daskweak._engine.schedulers import Scheduler, active_scheduler, is_inside_task, local_scheduler
from daskweak._engine.session import retrying, session
from daskweak._engine.sizes import require_memory
from daskweak._engine.tasks import unique_name
from daskweak._types import Float64s, Matrix, Values


@sized
@dataclass(frozen=True, slots=True)
class Block:
    """Adjacent rows, never none. X is finite, float32 or float64, and read-only."""

    start: int  # the number of its first row in the whole data
    X: Matrix
    y: Values | None = None
    weights: Float64s | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def weighted(self, values: Float64s) -> Float64s:
        """One value a row, times the row's weight."""
        return values if self.weights is None else values * self.weights


@dataclass(frozen=True, eq=False, repr=False)
class Rows(Blocks[Block]):
    """Blocks of `Block`, and what is known of them without a pass."""

    n_features: int
    dtype: np.dtype[Any]
    is_sparse: bool
    nbytes: int
    total_weight: float
    chunks: tuple[int, ...] | None  # the user's row chunks; None for input in memory

    def hold_if_fits(self) -> Self:
        """Hold the blocks if the memory budget allows, else compute them again in every pass."""
        fits = self.reserve(self.nbytes)
        logger.info(
            "%s in %d blocks, with a memory budget of %s: %s",
            format_bytes(self.nbytes),
            len(self),
            format_bytes(self.scheduler.budget),
            "held in memory" if fits else "read again in every pass",
        )
        if not fits:
            return self
        held, fair_share = self.hold(), self.n_rows / min(len(self), self.scheduler.n_processes)
        # The blocks of a chunk are cut where it was read, which would leave other workers idle.
        if held is not self and max(self.chunks or [0]) > 1.25 * fair_share:
            return replace(held, nodes=self.scheduler.spread(held.nodes))
        return held

    def transform(
        self, function: Callable[..., Matrix], *args: Any, n_features: int | None = None
    ) -> Rows:
        """A recipe with `function(X, *args)` for X: alike, or dense with `n_features` columns."""
        return self.of(self.map(_transform_block, function, *args), n_features)

    def of(
        self, blocks: Blocks[Block], n_features: int | None = None, dtype: DTypeLike | None = None
    ) -> Rows:
        """Blocks made from these rows as `Rows`: with the same kind of X, or a dense one."""
        rows = replace(
            self,
            nodes=blocks.nodes,
            bounds=blocks.bounds,
            graph=blocks.graph,
            lineage=blocks.lineage,
        )
        if n_features is None:
            return rows
        dtype = np.dtype(dtype or self.dtype)
        nbytes = self.n_rows * n_features * dtype.itemsize
        return replace(rows, n_features=n_features, dtype=dtype, is_sparse=False, nbytes=nbytes)

    def result(self, values: Blocks[Values], dtype: DTypeLike, width: int | None = None) -> Any:
        """Per-row `values` for the user: NumPy for input in memory, else dask, chunked as X is."""
        if self.chunks is None:
            require_memory(
                f"A result of {self.n_rows:,} × {width or 1:,} values",
                2 * self.n_rows * (width or 1) * np.dtype(dtype).itemsize,
                "Pass X as a dask array, which gives a lazy result.",
            )
            return np.concatenate(values.gather(), dtype=dtype)
        return values.to_array(dtype, width).rechunk({0: self.chunks})


def _transform_block(block: Block, function: Callable[..., Matrix], *args: Any) -> Block:
    return replace(block, X=checked_matrix(function(block.X, *args), block.X.dtype, block.start))


def _read_block(start: int, dtype: DTypeLike, sparse: bool, X: Any, y: Any, weights: Any) -> Block:
    require_kind(X, sparse)
    weights = None if weights is None else checked_weights(weights)
    return Block(start, checked_matrix(X, dtype, start), y, weights)


def _total_weight(weights: Any) -> float:
    return float(checked_weights(weights).sum())


def is_sparse(X: Any) -> bool:
    return not isinstance(da.utils.meta_from_array(X) if isinstance(X, da.Array) else X, np.ndarray)


def _estimate_bytes(X: Any, dtype: np.dtype[Any]) -> int:
    if not is_sparse(X):
        return int(X.size) * dtype.itemsize
    with retrying():
        part = X.blocks[int(np.argmax(X.chunks[0]))].compute() if isinstance(X, da.Array) else X
    return int((part.nnz / part.shape[0] * (dtype.itemsize + 4) + 4) * X.shape[0])


def _plan(array: Any, nbytes: float, local: bool) -> tuple[list[int], Scheduler]:
    n_blocks = layout.count_blocks(nbytes)
    if isinstance(array, da.Array):
        return layout.block_bounds(array.chunks[0], n_blocks), active_scheduler()
    # Inside a task, as in a search on joblib's dask backend, the other cores have their own fits.
    stays_here = local or n_blocks == 1 or is_inside_task()
    scheduler = local_scheduler() if stays_here else active_scheduler()
    return layout.even_bounds(array.shape[0], n_blocks), scheduler


def open_column(values: Any) -> Blocks[Values]:
    """A per-row array of known length, such as y, as blocks of its own."""
    bounds, scheduler = _plan(values, values.nbytes, local=True)
    nodes, graph = layout.cut(values, bounds)
    return Blocks(nodes, bounds, scheduler, graph, lineage=descent(lineage_of(values), bounds))


def open_rows(
    X: Any, y: Any = None, weights: Any = None, *, local: bool = False, effort: float = 1
) -> Rows:
    """Cut arrays of known, equal length into a recipe for blocks; no row of X is read yet.

    `local` keeps input that is in memory off the cluster. `effort` scales the number of bytes that
    the size of blocks is chosen for, where passes cost much more or less than usual.
    """
    dtype, sparse = working_dtype(X.dtype), is_sparse(X)
    nbytes = _estimate_bytes(X, dtype)
    bounds, scheduler = _plan(X, nbytes * effort, local)
    if any(isinstance(part, da.Array) for part in (y, weights)):
        scheduler = active_scheduler()
    columns: list[Sequence[Any]] = []
    graph: dict[Any, Any] = {}
    for part in (X, y, weights):
        nodes, below = (
            ([None] * (len(bounds) - 1), {}) if part is None else layout.cut(part, bounds)
        )
        columns.append(nodes)
        graph.update(below)
    # Passes over a sample are many and quick, so they are done again rather than recorded.
    lineage = None if local else descent(lineage_of(X, y, weights), "rows", bounds)
    total_weight = X.shape[0] if weights is None else open_column(weights).reduce(_total_weight)
    if total_weight == 0:
        raise ValueError(
            "sample_weight is zero for every row. At least one weight must be positive."
        )
    return Rows(
        [
            Task(None, _read_block, start, dtype, sparse, *parts)
            for start, *parts in zip(bounds, *columns, strict=False)
        ],
        bounds,
        scheduler,
        graph,
        lineage=lineage,
        n_features=X.shape[1],
        dtype=dtype,
        is_sparse=sparse,
        nbytes=nbytes,
        total_weight=float(total_weight),
        chunks=X.chunks[0] if isinstance(X, da.Array) else None,
    )


def _apply(block: Block, function: Callable[[Matrix], Values]) -> Values:
    return function(block.X)


def _apply_to_chunks(
    empty: Values, sparse: bool, function: Callable[[Matrix], Values], chunks: list[Any]
) -> Values:
    X = layout.side_by_side(*chunks)
    if X.shape[0] == 0:
        return empty
    require_kind(X, sparse)
    return np.asarray(function(checked_matrix(X, working_dtype(X.dtype), None)), empty.dtype)


def map_rows(
    function: Callable[[Matrix], Values], X: Any, dtype: DTypeLike, width: int | None = None
) -> Any:
    """`function` of each block of X, which gives (rows,) or (rows, width).

    For a dask array the result is a lazy recipe over X with the same row chunks, known or not.
    For X in memory it is computed at once, on this machine's threads.
    """
    if not isinstance(X, da.Array):
        with session("predict"):
            rows = open_rows(X, local=True)
            return rows.result(rows.map(_apply, function), dtype, width)
    empty = np.empty((0,) if width is None else (0, width), dtype)
    # Under a key of its own, a large model goes to each worker once, and not with every task.
    model = Delayed(key := unique_name("model"), {key: DataNode(key, function)})
    return da.blockwise(
        partial(_apply_to_chunks, empty, is_sparse(X)),
        "i" if width is None else "ik",
        model,
        None,
        X,
        "ij",
        new_axes={} if width is None else {"k": width},
        name=unique_name(function),
        meta=empty,
        concatenate=False,
    )
