"""Moving rows so that those with the same key lie together, and results back again."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from daskweak._engine.blocks import Blocks
from daskweak._engine.exchange import exchange
from daskweak._engine.layout import even_bounds, stack
from daskweak._engine.rows import Block, Rows
from daskweak._kernels.matrices import frozen
from daskweak._types import Bools, Ints


def _count(keys: Ints, n_keys: int) -> list[Ints]:
    return [np.bincount(keys, minlength=n_keys)]


def _positions(keys: Ints, firsts: Ints) -> Ints:
    """`firsts` is where this block's first row of each key goes; the others follow in order."""
    order, counts = np.argsort(keys, kind="stable"), np.bincount(keys, minlength=len(firsts))
    positions = np.empty(len(keys), np.int64)
    positions[order] = np.arange(len(keys)) + np.repeat(
        firsts - (np.cumsum(counts) - counts), counts
    )
    return positions


def _parcel(values: Any, targets: Ints, bounds: list[int], receiver: int) -> tuple[Ints, Any]:
    low, high = bounds[receiver], bounds[receiver + 1]
    rows = np.flatnonzero((targets >= low) & (targets < high))
    return targets[rows] - low, values[rows]


def _unpack(parcels: list[tuple[Ints, Any]]) -> Any:
    targets, values = (stack(*parts) for parts in zip(*parcels, strict=True))
    order = np.empty_like(targets)
    order[targets] = np.arange(len(targets))
    return values[order]


def _send(
    values: Blocks[Any], targets: Blocks[Ints], links: Bools, bounds: list[int]
) -> Blocks[Any]:
    routes = [np.flatnonzero(senders).tolist() for senders in links]
    return exchange(_parcel, values, targets, bounds, routes=routes, bounds=bounds).map(_unpack)


def _block(X: Any, span: tuple[int, int]) -> Block:
    return Block(span[0], frozen(X) if isinstance(X, np.ndarray) else X)


@dataclass(frozen=True)
class Regrouping:
    """A stable sort of the rows by key, into blocks that don't depend on the former ones."""

    key_starts: Ints  # the position of each key's first row, then the number of rows
    positions: Blocks[Ints]  # in the former blocks: where each row goes
    numbers: Blocks[Ints]  # in the new blocks: where each row came from
    links: Bools  # (new blocks, former blocks): whether any row moves between the two

    def forward(self, values: Blocks[Any]) -> Blocks[Any]:
        return _send(values, self.positions, self.links, list(self.numbers.bounds))

    def back(self, values: Blocks[Any]) -> Blocks[Any]:
        return _send(values, self.numbers, self.links.T, list(self.positions.bounds))

    def forward_rows(self, rows: Rows) -> Rows:
        """X alone, in the new order."""
        moved = self.forward(rows.field("X"))
        return rows.of(moved.map(_block, moved.each(moved.spans)))


def regroup(keys: Blocks[Ints], n_keys: int, n_blocks: int) -> Regrouping:
    """Plan to sort by `keys`, which lie below `n_keys`. The plan holds 16 bytes a row.

    Of several keys, none is split between blocks, so there may be fewer than `n_blocks`.
    """
    keys = keys.hold()
    counts = np.array(keys.reduce(_count, n_keys))
    key_starts = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    firsts = key_starts[:-1] + np.cumsum(counts, axis=0) - counts
    positions = keys.map(_positions, keys.each(firsts)).hold()

    bounds = even_bounds(keys.n_rows, n_blocks)
    if n_keys > 1:
        bounds = np.unique(key_starts[np.searchsorted(key_starts, bounds)]).tolist()
    links = np.array(
        [
            (np.maximum(firsts, low) < np.minimum(firsts + counts, high)).any(axis=1)
            for low, high in pairwise(bounds)
        ]
    )
    numbers = _send(keys.row_numbers(), positions, links, bounds).hold()
    return Regrouping(key_starts, positions, numbers, links)
