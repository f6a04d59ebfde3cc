"""EM's E step for one tile of rows: each Gaussian's share of each row.

Rows lie across the vector lanes. Each Gaussian whitens its own x − μ, which takes hardly more
operations than a quadratic form expanded about a common origin, and cannot cancel: narrow clusters
far apart, and float32 far from the origin, are as accurate as any other data.
"""

from typing import NamedTuple

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.vectors import (
    Vector,
    broadcast,
    exp,
    lanes,
    load,
    multiply_add,
    splat_like,
    store,
    where_less,
)
from daskweak._types import Floats, Ints

GROUP = 4
"""Vectors summed at once: with AVX2, eight accumulators, which keeps two FMA units busy."""


class Table(NamedTuple):
    """k Gaussians in the rows' dtype, with the features padded by zeros to a multiple of `GROUP`.

    The log of a weighted density is constant − ‖(x − mean) · factor + correction‖².
    """

    diagonal: bool
    means: Floats  # (k, width)
    corrections: Floats  # (k, width): what rounding the means to this dtype has lost
    factors: Floats  # (k, width), or (k or 1, width²): triangles in panels of `GROUP` columns
    constants: Floats  # (k,)
    lowest: float  # the dtype's most negative number
    owners: Ints  # (k,): each Gaussian's class, if rows may have one


class Tile(NamedTuple):
    """Scratch and results for a fixed number of rows, a multiple of 64."""

    columns: Floats  # (vectors, width, lanes): the rows, transposed
    offsets: Floats  # (width, lanes): x − mean for one vector of rows
    shares: Floats  # (vectors, k, lanes): log weighted densities, then responsibilities
    peaks: Floats  # each row's greatest log weighted density
    winners: Floats  # the Gaussian that has it
    totals: Floats  # the row's density, divided by exp(peak)


@inlined
def share_index(tile: Tile, k: int, row: int, gaussian: int) -> np.uint64:
    """Where in `tile.shares` a Gaussian's share of a row is."""
    step = np.uint64(lanes(tile.shares))
    vector, lane = np.uint64(row) // step, np.uint64(row) % step
    return (vector * np.uint64(k) + np.uint64(gaussian)) * step + lane


@inlined
def _transpose(X: Floats, first: int, n_rows: int, width: int, columns: Floats) -> None:
    step = lanes(columns)
    for row in range(n_rows):
        at = row // step * width * step + row % step
        for f in range(X.shape[1]):
            columns[np.uint64(at + f * step)] = X[np.uint64(first + row), f]


@inlined
def _triangular_distance(
    table: Table, j: int, factor: int, columns: Floats, vector: int, offsets: Floats
) -> Vector:
    """The squared whitened distance of a vector of rows from Gaussian j, a panel at a time."""
    _, means, corrections, factors, _, _, _ = table
    width, step = means.shape[1], lanes(columns)
    total = splat_like(columns, 0)
    for first in range(0, width, GROUP):
        own, source = j * width + first, (vector * width + first) * step
        at = (factor * width + first) * width
        y0, y1 = broadcast(corrections, own), broadcast(corrections, own + 1)
        y2, y3 = broadcast(corrections, own + 2), broadcast(corrections, own + 3)
        for f in range(first):
            z = load(offsets, f * step)
            y0 = multiply_add(z, broadcast(factors, at), y0)
            y1 = multiply_add(z, broadcast(factors, at + 1), y1)
            y2 = multiply_add(z, broadcast(factors, at + 2), y2)
            y3 = multiply_add(z, broadcast(factors, at + 3), y3)
            at += GROUP
        # The panel ends in a triangle, whose features no earlier panel has needed.
        for f in range(GROUP):
            z = load(columns, source + f * step) - broadcast(means, own + f)
            store(offsets, (first + f) * step, z)
            y0 = multiply_add(z, broadcast(factors, at), y0) if f < 1 else y0
            y1 = multiply_add(z, broadcast(factors, at + 1), y1) if f < 2 else y1
            y2 = multiply_add(z, broadcast(factors, at + 2), y2) if f < 3 else y2
            y3 = multiply_add(z, broadcast(factors, at + 3), y3)
            at += GROUP
        total += multiply_add(y0, y0, y1 * y1) + multiply_add(y2, y2, y3 * y3)
    return total


@inlined
def _triangular_densities(table: Table, tile: Tile, n_vectors: int) -> None:
    k, step = len(table.means), lanes(tile.columns)
    # A factor may be as large as the cache, so it meets all the tile's rows before the next comes.
    for j in range(k):
        factor = j if len(table.factors) > 1 else 0
        for vector in range(n_vectors):
            distance = _triangular_distance(table, j, factor, tile.columns, vector, tile.offsets)
            store(tile.shares, (vector * k + j) * step, broadcast(table.constants, j) - distance)


@inlined
def _diagonal_densities(table: Table, tile: Tile, n_vectors: int) -> None:
    _, means, corrections, factors, constants, _, _ = table
    columns, shares = tile.columns, tile.shares
    (k, width), step = means.shape, lanes(columns)
    for vector in range(0, n_vectors, GROUP):
        for j in range(k):
            d0 = d1 = d2 = d3 = splat_like(columns, 0)
            for f in range(width):
                own, at = j * width + f, (vector * width + f) * step
                mean, factor = broadcast(means, own), broadcast(factors, own)
                correction = broadcast(corrections, own)
                y = multiply_add(load(columns, at) - mean, factor, correction)
                d0 = multiply_add(y, y, d0)
                y = multiply_add(load(columns, at + width * step) - mean, factor, correction)
                d1 = multiply_add(y, y, d1)
                y = multiply_add(load(columns, at + 2 * width * step) - mean, factor, correction)
                d2 = multiply_add(y, y, d2)
                y = multiply_add(load(columns, at + 3 * width * step) - mean, factor, correction)
                d3 = multiply_add(y, y, d3)
            constant, at = broadcast(constants, j), (vector * k + j) * step
            store(shares, at, constant - d0)
            store(shares, at + k * step, constant - d1)
            store(shares, at + 2 * k * step, constant - d2)
            store(shares, at + 3 * k * step, constant - d3)


@inlined
def _bar_other_classes(table: Table, tile: Tile, classes: Ints) -> None:
    k = len(table.owners)
    for row in range(len(classes)):
        if classes[row] >= 0:
            for j in range(k):
                if table.owners[j] != classes[row]:
                    tile.shares[share_index(tile, k, row, j)] = table.lowest


@inlined
def _normalise(tile: Tile, k: int, n_vectors: int, lowest: float) -> None:
    shares = tile.shares
    step, floor = lanes(shares), splat_like(shares, lowest)
    for vector in range(n_vectors):
        first = vector * k * step
        peak, winner, total = floor, splat_like(shares, 0), splat_like(shares, 0)
        for j in range(k):
            value = load(shares, first + j * step)
            winner = where_less(peak, value, splat_like(shares, j), winner)
            peak = where_less(peak, value, value, peak)
        for j in range(k):
            value = load(shares, first + j * step)
            # A row so distant that every distance overflows is shared evenly, instead of NaN.
            density = exp(where_less(floor, value, value, floor) - peak)
            store(shares, first + j * step, density)
            total += density
        inverse = splat_like(shares, 1) / total
        for j in range(k):
            store(shares, first + j * step, load(shares, first + j * step) * inverse)
        store(tile.peaks, vector * step, peak)
        store(tile.winners, vector * step, winner)
        store(tile.totals, vector * step, total)


@kernel
def expect(X: Floats, classes: Ints, first: int, n_rows: int, table: Table, tile: Tile) -> None:
    """Fill the tile for X[first : first + n_rows]. Beyond those rows it holds stale values.

    A row with a class is shared among that class's Gaussians. `classes` may be empty; -1 is none.
    """
    k, width = table.means.shape
    n_vectors = -(-n_rows // lanes(X))
    _transpose(X, first, n_rows, width, tile.columns)
    if table.diagonal:
        _diagonal_densities(table, tile, n_vectors)
    else:
        _triangular_densities(table, tile, n_vectors)
    _bar_other_classes(table, tile, classes[first : first + n_rows])
    _normalise(tile, k, n_vectors, table.lowest)


@inlined
def log_density(tile: Tile, row: int) -> float:
    """Of the whole mixture."""
    return np.float64(tile.peaks[row]) + np.log(tile.totals[row])
