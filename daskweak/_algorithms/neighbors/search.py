"""The neighbours of every row among all rows, as passes over pairs of blocks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from dask.utils import format_bytes
from numpy.random import Generator

from daskweak._algorithms.neighbors.cells import N_TRIAL_QUERIES, ONE_CELL, Cells, find_cells
from daskweak._algorithms.neighbors.lists import Candidates, Lists, Queries
from daskweak._engine import (
    Block,
    Blocks,
    Regrouping,
    Rows,
    count_blocks,
    fold_pairs,
    regroup,
    take,
)
from daskweak._kernels.matrices import row_hashes
from daskweak._types import Bools, Ints

EXACT_UP_TO = 20_000
"""Rows. Up to here brute force takes about a second at most."""

# A step of a solver costs a task for each pair of blocks, so graphs get fewer, larger blocks.
_BLOCK_SCALE = 8
_EDGE_BYTES = 40
_FEWEST_PROBES = 8


def search_bytes(n_rows: int, row_bytes: int, k: int) -> int:
    """What a search holds: the regrouped rows, the plan, probes, and two sets of lists."""
    return n_rows * (row_bytes + 100 + k * _EDGE_BYTES)


def require_room(rows: Rows, k: int, remedy: str, row_bytes: int | None = None) -> None:
    """Reserve what a search of `rows` holds, or refuse before it starts."""
    needed = search_bytes(rows.n_rows, row_bytes or rows.nbytes // rows.n_rows, k)
    if not rows.reserve(needed):
        raise ValueError(
            f"The neighbours of {rows.n_rows:,} rows need {format_bytes(needed)}, which is over "
            f"the memory budget (daskweak.memory-budget in dask.config). {remedy}"
        )


def count_graph_blocks(nbytes: int) -> int:
    return count_blocks(nbytes / _BLOCK_SCALE)


@dataclass(frozen=True)
class Grouped:
    """Rows sorted by cell and held."""

    rows: Rows
    regrouping: Regrouping
    cells: Cells

    def candidates(self, ids: Blocks[Ints], usable: Blocks[Bools] | None) -> Blocks[Candidates]:
        return self.rows.map(_candidates, ids, usable, self.regrouping.key_starts)

    def probing_at_most(self, n_rows: int) -> Grouped:
        """With no more probes than hold about so many rows, unless that would be very few."""
        most = max(n_rows * len(self.cells) // self.rows.n_rows, _FEWEST_PROBES)
        return replace(self, cells=replace(self.cells, n_probes=min(self.cells.n_probes, most)))


def _cells_of(block: Block, cells: Cells) -> Ints:
    return cells.of(block.X)


def _hash_keys(block: Block, n_keys: int) -> Ints:
    return (row_hashes(block.X) % n_keys).astype(np.int32)


def _candidates(block: Block, ids: Ints, usable: Bools | None, cell_starts: Ints) -> Candidates:
    starts = np.clip(cell_starts - block.start, 0, len(block))
    if usable is None or usable.all():
        return Candidates(block.X, ids, starts)
    kept = np.flatnonzero(usable)
    return Candidates(block.X[kept], ids[kept], np.searchsorted(kept, starts))


def early_copies(block: Block, most: int) -> Bools:
    """All rows, but of equal ones only the first `most`."""
    hashes = row_hashes(block.X)
    order, early = np.argsort(hashes, kind="stable"), np.ones(len(block), bool)
    early[order[most:]] = hashes[order[most:]] != hashes[order[:-most]]
    return early


def _queries(block: Block, ids: Ints, cells: Cells) -> Queries:
    return Queries(block.X, ids, cells.probes(block.X))


def _short_queries(block: Block, ids: Ints, lists: Lists) -> Queries:
    return Queries(block.X[lists.short], ids[lists.short], None)


def _count_short(lists: Lists) -> int:
    return len(lists.short)


def _no_lists(queries: Queries, k: int) -> Lists:
    return Lists.empty(len(queries.ids), k)


def _improve(lists: Lists, candidates: Candidates, queries: Queries) -> Lists:
    lists = lists.copy()
    candidates.offer(queries, lists)
    return lists


def group(rows: Rows, k: int, exact: bool, rng: Generator, *, whole: bool = False) -> Grouped:
    """Group `rows` by cell, for a search of the k nearest. Equal rows share a block.

    With `whole`, there is only one.
    """
    nbytes = search_bytes(rows.n_rows, rows.nbytes // rows.n_rows, k)
    n_blocks = 1 if whole else count_graph_blocks(nbytes)
    cells = ONE_CELL if rows.is_sparse or (exact and n_blocks == 1) else find_cells(rows, rng)
    if rows.is_sparse and n_blocks > 1:
        regrouping = regroup(rows.map(_hash_keys, 16 * n_blocks), 16 * n_blocks, n_blocks)
    else:
        regrouping = regroup(rows.map(_cells_of, cells), len(cells), n_blocks)
    return Grouped(regrouping.forward_rows(rows).hold(), regrouping, cells)


def calibrated(
    grouped: Grouped, usable: Blocks[Bools] | None, k: int, recall: float, rng: Generator
) -> Grouped:
    """With as few probes as find this share of the k nearest `usable` rows; 1 is exact."""
    rows, cells = grouped.rows, grouped.cells
    if recall == 1 or len(cells) == 1:
        return grouped
    # Find some rows' true neighbours by brute force, and see how far away their cells are.
    positions = np.sort(rng.choice(rows.n_rows, min(N_TRIAL_QUERIES, rows.n_rows), replace=False))
    trial = Queries(take(rows, positions).X, positions, None)
    candidates = grouped.candidates(rows.row_numbers(), usable)
    truth = candidates.reduce(Candidates.nearest, trial, k, merge=Lists.merge)
    homes = np.searchsorted(grouped.regrouping.key_starts, truth.ids, "right") - 1
    return replace(grouped, cells=cells.reaching(recall, trial.X, homes))


def neighbors(grouped: Grouped, ids: Blocks[Ints], usable: Blocks[Bools], k: int) -> Blocks[Lists]:
    """Each row's k nearest other `usable` rows, named by `ids`."""
    rows, candidates = grouped.rows, grouped.candidates(ids, usable)
    lists = _search(rows.map(_queries, ids, grouped.cells), candidates, k).hold()
    if grouped.cells.n_probes < len(grouped.cells) and lists.reduce(_count_short):
        again = _search(rows.map(_short_queries, ids, lists), candidates, k)
        return lists.map(Lists.completed, again).hold()
    return lists


def _search(queries: Blocks[Queries], candidates: Blocks[Candidates], k: int) -> Blocks[Lists]:
    queries, blocks = queries.shared(), range(len(queries))
    # A block starts with itself and goes outwards, so that its lists are good early.
    routes = [sorted(blocks, key=lambda i: abs(i - j)) for j in blocks]
    return fold_pairs(_improve, queries.map(_no_lists, k), candidates, queries, routes=routes)
