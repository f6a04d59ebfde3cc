"""The k nearest candidates of each query row, kept in lists that later calls improve.

`distances` (n, k) holds squared distances, ascending, and `found` (n, k) the candidates' ids; they
start as inf and -1. Equal distances go by id. A candidate with the query's own id is passed over.
"""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.tile import (
    GROUP,
    UNDERFLOW,
    fill,
    new_tile,
    pack,
    rounding_error,
    score,
    squared_distance,
)
from daskweak._kernels.vectors import LANES, Vector, load, lowest_bit, not_above, store, where_less
from daskweak._types import Float32s, Float64s, Floats, Ints

# Candidates scored at a time: their table and a tile's scores stay in the second-level cache.
_SLAB = 1024


@inlined
def offer(distances: Float64s, found: Ints, row: int, distance: float, candidate: int) -> None:
    i, at = np.uint64(row), distances.shape[1]
    while at > 0:
        before = np.uint64(at - 1)
        if distances[i, before] < distance or (
            distances[i, before] == distance and found[i, before] < candidate
        ):
            break
        if at < distances.shape[1]:
            distances[i, np.uint64(at)], found[i, np.uint64(at)] = (
                distances[i, before],
                found[i, before],
            )
        at -= 1
    if at < distances.shape[1]:
        distances[i, np.uint64(at)], found[i, np.uint64(at)] = distance, candidate


@inlined
def _least(a: Vector, b: Vector) -> Vector:
    return where_less(a, b, a, b)


@inlined
def _score_slab(
    tile: Float32s, table: Float32s, d: int, scores: Float32s, minima: Float32s
) -> None:
    for group in range(len(table)):
        s0, s1, s2, s3 = score(tile, table, group, d)
        at = group * GROUP * LANES
        store(scores, at, s0)
        store(scores, at + LANES, s1)
        store(scores, at + 2 * LANES, s2)
        store(scores, at + 3 * LANES, s3)
        store(minima, group * LANES, _least(_least(s0, s1), _least(s2, s3)))


@inlined
def _sort_minima(minima: Float32s, n_groups: int, ladder: Float32s, depth: int) -> None:
    """Fill `ladder` with each lane's `depth` smallest minima, without a branch."""
    for i in range(depth * LANES):
        ladder[i] = np.inf
    for group in range(n_groups):
        falling = load(minima, group * LANES)
        for rung in range(depth):
            standing = load(ladder, rung * LANES)
            store(ladder, rung * LANES, _least(falling, standing))
            falling = where_less(standing, falling, falling, standing)


@inlined
def _limit(distance: float, norm: float, error: float) -> float:
    """The highest score that a candidate within this scaled squared distance can show."""
    return distance - norm + error * (distance + norm) + float(UNDERFLOW)


@kernel
def search_cells(
    queries: Floats,
    query_ids: Ints,
    visitors: Ints,
    visitor_starts: Ints,
    candidates: Floats,
    candidate_ids: Ints,
    cell_starts: Ints,
    distances: Float64s,
    found: Ints,
) -> None:
    """Offer the candidates of each cell to the queries that visit it.

    Cell c holds candidates[cell_starts[c] : cell_starts[c + 1]], and is visited by the query rows
    visitors[visitor_starts[c] : visitor_starts[c + 1]].
    """
    d, k = queries.shape[1], distances.shape[1]
    tile, starts, origin = new_tile(d), np.empty(LANES, np.int64), np.empty(d, queries.dtype)
    scores, minima = new_tile(_SLAB), new_tile(_SLAB // GROUP)
    ladder, limits, error = new_tile(k), new_tile(0), float(rounding_error(d))
    for cell in range(len(cell_starts) - 1):
        rows = visitors[visitor_starts[cell] : visitor_starts[cell + 1]]
        for low in range(cell_starts[cell], cell_starts[cell + 1] if len(rows) else 0, _SLAB):
            high = min(low + _SLAB, cell_starts[cell + 1])
            table, scale = pack(candidates[low:high], origin)
            for first in range(0, len(rows), LANES):
                fill(tile, starts, queries, rows, first, origin, scale)
                _score_slab(tile, table, d, scores, minima)

                # A list that isn't full would take every candidate in turn. The (k + 1)-th least
                # score, one more for the row itself, tells beforehand which ones can stay.
                n_lanes, unfilled = min(LANES, len(rows) - first), False
                for lane in range(n_lanes):
                    unfilled |= distances[rows[first + lane], k - 1] == np.inf
                if unfilled:
                    _sort_minima(minima, len(table), ladder, k + 1)
                for lane in range(n_lanes):
                    norm = np.float64(tile[d * LANES + lane])
                    reach = distances[rows[first + lane], k - 1] * scale * scale
                    if unfilled:
                        screened = ladder[k * LANES + lane] + norm
                        reach = min(
                            reach, screened + 2 * error * (abs(screened) + norm) + UNDERFLOW
                        )
                    limits[lane] = _limit(reach, norm, error)

                live, limit = np.uint64((1 << n_lanes) - 1), load(limits, 0)
                for group in range(len(table)):
                    if not not_above(load(minima, group * LANES), limit) & live:
                        continue
                    for j in range(group * GROUP, min((group + 1) * GROUP, high - low)):
                        hits = not_above(load(scores, j * LANES), limit) & live
                        while hits:
                            row = rows[np.uint64(first + lowest_bit(hits))]
                            hits &= hits - np.uint64(1)
                            if candidate_ids[low + j] != query_ids[row]:
                                distance = squared_distance(queries, row, candidates, low + j)
                                offer(distances, found, row, distance, candidate_ids[low + j])


@kernel
def visitors_by_cell(probes: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """Turn each row's cells (n, p) into each cell's rows, for the cells with `wanted` rows."""
    starts = np.zeros(len(wanted) + 2, np.int64)
    for cell in probes.ravel():
        starts[cell + 2] += wanted[cell] > 0
    for at in range(2, len(starts)):
        starts[at] += starts[at - 1]
    visitors = np.empty(starts[-1], np.int32)
    for row in range(len(probes)):
        for cell in probes[row]:
            if wanted[cell] > 0:
                visitors[starts[cell + 1]] = row
                starts[cell + 1] += 1
    return visitors, starts[:-1]


@kernel
def search_sparse(
    queries: tuple[Floats, Ints, Ints],
    query_ids: Ints,
    by_feature: tuple[Floats, Ints, Ints],
    norms: Float64s,
    candidate_ids: Ints,
    distances: Float64s,
    found: Ints,
) -> None:
    """Offer every candidate to every query: CSR (data, indices, indptr), and CSC with its ‖c‖²."""
    (values, features, row_starts), (entries, owners, feature_starts) = queries, by_feature
    products, k = np.zeros(len(norms)), distances.shape[1]
    for row in range(len(query_ids)):
        norm = 0.0
        for at in range(row_starts[row], row_starts[row + 1]):
            value = np.float64(values[at])
            norm += value * value
            for entry in range(feature_starts[features[at]], feature_starts[features[at] + 1]):
                products[np.uint64(owners[entry])] += value * entries[np.uint64(entry)]
        for j in range(len(norms)):
            distance = norm + norms[j] - 2 * products[j]
            products[j] = 0.0
            if distance <= 1e-14 * norm:  # rounding is all that parts it from a copy
                distance = 0.0
            if distance <= distances[row, k - 1] and candidate_ids[j] != query_ids[row]:
                offer(distances, found, row, distance, candidate_ids[j])
