"""Loops over one block of a sparse graph, and over its vectors (n, c)."""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.vectors import lanes, load, multiply_add, splat_like, store
from daskweak._types import Float64s, Ints

_ROWS_A_RUN = 64


@inlined
def _mix_row(
    out: Float64s,
    i: int,
    own_factor: float,
    own: Float64s,
    factor: float,
    others: Float64s,
    columns: Ints,
    weights: Float64s,
    first: int,
    stop: int,
) -> None:
    """out[i] = own_factor · own[i] + factor · Σ weights · others[columns], over these entries."""
    width, step = out.shape[1], lanes(out)
    if width < step:
        for c in range(width):
            total = 0.0
            for entry in range(np.uint64(first), np.uint64(stop)):
                total += weights[entry] * others[np.uint32(columns[entry]), c]
            out[i, c] = own_factor * own[i, c] + factor * total
        return
    # Three vectors of columns at a time stay in registers. The last ones overlap, rather than run
    # past the row.
    for start in range(0, width, 3 * step):
        a, b = min(start, width - step), min(start + step, width - step)
        c = min(start + 2 * step, width - step)
        at_a = at_b = at_c = splat_like(out, 0.0)
        for entry in range(np.uint64(first), np.uint64(stop)):
            weight, row = splat_like(out, weights[entry]), columns[entry] * width
            at_a = multiply_add(weight, load(others, row + a), at_a)
            at_b = multiply_add(weight, load(others, row + b), at_b)
            at_c = multiply_add(weight, load(others, row + c), at_c)
        mine, theirs, row = splat_like(out, own_factor), splat_like(out, factor), i * width
        store(out, row + a, mine * load(own, row + a) + theirs * at_a)
        store(out, row + b, mine * load(own, row + b) + theirs * at_b)
        store(out, row + c, mine * load(own, row + c) + theirs * at_c)


@kernel
def laplacian_product(
    row_starts: Ints, columns: Ints, weights: Float64s, diagonal: Float64s, vectors: Float64s
) -> Float64s:
    """(diag(diagonal) − W) · vectors, and 0 where the diagonal is. Row i is vectors[i]."""
    product = np.empty((len(diagonal), vectors.shape[1]))
    for i in range(len(diagonal)):
        first = row_starts[i]
        stop = row_starts[i + 1] if diagonal[i] != 0 else first
        _mix_row(product, i, diagonal[i], vectors, -1.0, vectors, columns, weights, first, stop)
    return product


@kernel
def triangles(row_starts: Ints, columns: Ints) -> Ints:
    """For each row of a block, where its entries for earlier and for later rows start and stop.

    Columns are sorted, and those past the block's own rows are in neither.
    """
    n = len(row_starts) - 1
    limits = np.empty((n, 4), np.int64)
    for i in range(n):
        limits[i] = row_starts[i]
        for entry in range(row_starts[i], row_starts[i + 1]):
            limits[i, 1] += columns[entry] < i
            limits[i, 2] += columns[entry] <= i
            limits[i, 3] += columns[entry] < n
    return limits


@kernel
def smooth(
    limits: Ints, columns: Ints, weights: Float64s, diagonal: Float64s, residuals: Float64s
) -> Float64s:
    """A Gauss–Seidel sweep down a block and one back up; 0 where the diagonal is."""
    down, up = np.empty(residuals.shape), np.empty(residuals.shape)
    for i in range(len(diagonal)):
        scale, first, stop = 1 / diagonal[i] if diagonal[i] else 0.0, limits[i, 0], limits[i, 1]
        _mix_row(down, i, scale, residuals, scale, down, columns, weights, first, stop)
    for i in range(len(diagonal) - 1, -1, -1):
        scale, first, stop = 1 / diagonal[i] if diagonal[i] else 0.0, limits[i, 2], limits[i, 3]
        _mix_row(up, i, 1.0, down, scale, up, columns, weights, first, stop)
    return up


@kernel
def shorten_paths(row_starts: Ints, columns: Ints, weights: Float64s, paths: Float64s) -> Float64s:
    """Bellman–Ford down a block and back up, where an edge's length is 1 over its weight.

    `paths` has the length and origin of each column's best path. The result has those of the rows.
    """
    n, paths = len(row_starts) - 1, paths.copy()
    for step in range(2 * n):
        i = step if step < n else 2 * n - 1 - step
        for entry in range(row_starts[i], row_starts[i + 1]):
            j = np.uint32(columns[entry])
            if weights[entry] * (paths[i, 0] - paths[j, 0]) > 1:
                paths[i, 0], paths[i, 1] = paths[j, 0] + 1 / weights[entry], paths[j, 1]
    return paths[:n]


@kernel
def restrict(aggregates: Ints, n_aggregates: int, vectors: Float64s) -> Float64s:
    """The sum of `vectors` over each aggregate."""
    sums = np.zeros((n_aggregates, vectors.shape[1]))
    for i in range(len(aggregates)):
        aggregate = np.uint32(aggregates[i])
        for c in range(vectors.shape[1]):
            sums[aggregate, c] += vectors[i, c]
    return sums


@kernel
def add_prolonged(
    vectors: Float64s, diagonal: Float64s, aggregates: Ints, correction: Float64s
) -> Float64s:
    """Add each row's aggregate's correction to `vectors`, except where the diagonal is 0."""
    for i in range(len(diagonal)):
        if diagonal[i] != 0:
            aggregate = np.uint32(aggregates[i])
            for c in range(vectors.shape[1]):
                vectors[i, c] += correction[aggregate, c]
    return vectors


@kernel
def step_along(
    news: Float64s, betas: Float64s, last: Float64s, alphas: Float64s, place: Float64s
) -> tuple[Float64s, Float64s]:
    """The direction news + β · last, and place + α · that, with an α and a β for each column."""
    # Rows are too short to vectorise, so the factors are repeated to span many of them.
    columns = np.arange(_ROWS_A_RUN * len(betas)) % len(betas)
    beta, alpha = betas[columns], alphas[columns]
    direction, reached = np.empty(news.shape), np.empty(news.shape)
    u, p, x = news.ravel(), last.ravel(), place.ravel()
    new_p, new_x = direction.ravel(), reached.ravel()
    for start in range(0, len(u), len(columns)):
        for i in range(min(len(columns), len(u) - start)):
            at = np.uint64(start + i)
            new_p[at] = along = u[at] + beta[i] * p[at]
            new_x[at] = x[at] + alpha[i] * along
    return direction, reached
