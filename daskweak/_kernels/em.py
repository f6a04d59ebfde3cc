"""Loops over a block's tiles: EM's two steps fused, and what a mixture says of each row."""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.densities import Table, Tile, expect, log_density, share_index
from daskweak._kernels.moments import Batch, Sums, add_chosen, copy_row
from daskweak._kernels.vectors import lanes, load, lowest_bit, not_above, splat_like
from daskweak._types import Float64s, Floats, Ints

WORD = 64
"""Rows whose flags are collected before they are looked at, which spares most branch misses."""


@inlined
def _choose(
    tile: Tile, n_rows: int, k: int, j: int, least: float, weights: Float64s, batch: Batch
) -> int:
    """Choose the rows of which Gaussian j has at least the share `least`; return their number."""
    count, bar = 0, splat_like(tile.shares, least)
    for word in range(0, n_rows, WORD):
        flags = np.uint64(0)
        for bit in range(0, WORD, lanes(tile.shares)):
            shares = load(tile.shares, share_index(tile, k, word + bit, j))
            flags |= not_above(bar, shares) << np.uint64(bit)
        flags &= ~np.uint64(0) >> np.uint64(max(word + WORD - n_rows, 0))
        while flags:
            row = word + lowest_bit(flags)
            flags &= flags - np.uint64(1)
            weight = weights[np.uint64(row)] if len(weights) else 1.0
            batch.chosen[np.uint64(count)] = row
            batch.weights[np.uint64(count)] = weight * tile.shares[share_index(tile, k, row, j)]
            count += 1
    return count


@kernel
def add_expected_moments(
    X: Floats,
    classes: Ints,
    weights: Float64s,
    table: Table,
    least_shares: Float64s,
    tile: Tile,
    batch: Batch,
    sums: Sums,
) -> float:
    """Add each row to each Gaussian's sums, by its share; return Σ w ln p(x).

    Empty `weights` stand for ones. Shares below a Gaussian's `least_shares` are left out.
    """
    k, size, total = len(table.means), len(tile.peaks), 0.0
    for first in range(0, len(X), size):
        n_rows, own_weights = min(size, len(X) - first), weights[first:]
        expect(X, classes, first, n_rows, table, tile)
        for row in range(n_rows):
            copy_row(X, first + row, batch, row)
            total += log_density(tile, row) * (own_weights[row] if len(weights) else 1.0)
        for j in range(k):
            count = _choose(tile, n_rows, k, j, least_shares[j], own_weights, batch)
            if count > 0:
                add_chosen(batch, count, sums, j, X.shape[1])
    return total


@kernel
def describe_rows(
    X: Floats, table: Table, tile: Tile, labels: Ints, log_densities: Float64s, shares: Floats
) -> None:
    """Fill those of `labels` (n,), `log_densities` (n,) and `shares` (n, k) that are not empty."""
    k, size, no_classes = len(table.means), len(tile.peaks), table.owners[:0]
    for first in range(0, len(X), size):
        n_rows = min(size, len(X) - first)
        expect(X, no_classes, first, n_rows, table, tile)
        for row in range(n_rows):
            at = np.uint64(first + row)
            if len(labels):
                labels[at] = tile.winners[row]
            if len(log_densities):
                log_densities[at] = log_density(tile, row)
            if len(shares):
                for j in range(k):
                    shares[at, j] = tile.shares[share_index(tile, k, row, j)]
