"""Weighted moments of groups of rows, each about a pivot of its own, always in float64.

Features lie across the vector lanes, so any choice of rows is as cheap to add as adjacent ones.
"""

from typing import NamedTuple

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.vectors import broadcast, load, multiply_add, splat_like, store
from daskweak._types import Float64s, Floats, Ints

PANEL = 8
"""The features in a vector of float64. Rows are padded by zeros to a multiple of it."""

# The offsets of this many rows stay in the first-level cache until their products are taken.
_RUN = 64


class Sums(NamedTuple):
    """For each of k groups, with z = x − pivot."""

    pivots: Float64s  # (k, width)
    masses: Float64s  # (k,): Σ w
    offsets: Float64s  # (k, width): Σ wz
    squares: Float64s  # (k, width): Σ wz²
    products: Float64s  # (k, width, width): Σ wzzᵀ, right above the diagonal; empty if unwanted


class Batch(NamedTuple):
    """Scratch for a fixed number of rows."""

    rows: Float64s  # (size, width)
    chosen: Ints  # those to add to a group
    weights: Float64s  # of the chosen
    offsets: Float64s  # (panels, chosen, PANEL): z
    weighted: Float64s  # the same for wz


@inlined
def copy_row(X: Floats, row: int, batch: Batch, place: int) -> None:
    for f in range(X.shape[1]):
        batch.rows[np.uint64(place), f] = X[np.uint64(row), f]


@inlined
def _add_offsets(batch: Batch, start: int, count: int, sums: Sums, group: int) -> None:
    """Add chosen[start : start + count], a panel at a time, and keep z and wz for the products."""
    width, keep, mass = sums.pivots.shape[1], sums.products.size > 0, 0.0
    for first in range(0, width, PANEL):
        own = group * width + first
        pivot, mass = load(sums.pivots, own), 0.0
        offsets = squares = splat_like(batch.rows, 0)
        for i in range(count):
            place = np.uint64(start + i)
            z = load(batch.rows, batch.chosen[place] * width + first) - pivot
            weighted = z * splat_like(batch.rows, batch.weights[place])
            mass += batch.weights[place]  # free here, while the other sums wait for their results
            offsets += weighted
            squares = multiply_add(weighted, z, squares)
            if keep:
                store(batch.offsets, first * count + i * PANEL, z)
                store(batch.weighted, first * count + i * PANEL, weighted)
        store(sums.offsets, own, load(sums.offsets, own) + offsets)
        store(sums.squares, own, load(sums.squares, own) + squares)
    sums.masses[group] += mass


@inlined
def _add_products(batch: Batch, count: int, products: Float64s, group: int, d: int) -> None:
    """Four features against a panel at a time, in registers."""
    width = products.shape[1]
    for first in range(0, width, PANEL):
        for f in range(0, min(first + PANEL, d), 4):
            source = f // PANEL * PANEL * count + f % PANEL
            p0 = p1 = p2 = p3 = splat_like(products, 0)
            for i in range(count):
                z, at = load(batch.offsets, first * count + i * PANEL), source + i * PANEL
                p0 = multiply_add(z, broadcast(batch.weighted, at), p0)
                p1 = multiply_add(z, broadcast(batch.weighted, at + 1), p1)
                p2 = multiply_add(z, broadcast(batch.weighted, at + 2), p2)
                p3 = multiply_add(z, broadcast(batch.weighted, at + 3), p3)
            at = (group * width + f) * width + first
            store(products, at, load(products, at) + p0)
            store(products, at + width, load(products, at + width) + p1)
            store(products, at + 2 * width, load(products, at + 2 * width) + p2)
            store(products, at + 3 * width, load(products, at + 3 * width) + p3)


@kernel
def add_chosen(batch: Batch, count: int, sums: Sums, group: int, d: int) -> None:
    """Add the first `count` chosen rows, of d features, to a group."""
    for start in range(0, count, _RUN):
        n_rows = min(_RUN, count - start)
        _add_offsets(batch, start, n_rows, sums, group)
        if sums.products.size > 0:
            _add_products(batch, n_rows, sums.products, group, d)
