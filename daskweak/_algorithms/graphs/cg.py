"""Preconditioned conjugate gradients on a sparse graph, for all right-hand sides at once.

In Chronopoulos and Gear's form an iteration needs one reduction, so one wait for the workers. The
vectors stay with their blocks; the client sees two numbers a column and the coarse residual.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from daskweak._algorithms.graphs.coarse import USUAL_AGGREGATES, CoarseSolver, CoarseSpace, Level
from daskweak._algorithms.graphs.sparse import Piece, SparseGraph
from daskweak._engine import Blocks, Iterations
from daskweak._kernels.graphs import step_along
from daskweak._kernels.matrices import shares_of
from daskweak._types import Float64s

STEPS_BETWEEN_DETACHING = 5
_HIGHEST_FLOOR = 0.1
# More rows get more aggregates, or they would need more iterations. The client factors this many.
_MOST_AGGREGATES = 2048


class _State(NamedTuple):
    x: Float64s
    r: Float64s  # b − A x
    u: Float64s  # the preconditioned r
    p: Float64s  # the search direction
    s: Float64s  # A p


def _start(level: Level, piece: Piece, b: Float64s, correction: Float64s) -> _State:
    zeros = np.zeros_like(b)
    return _State(zeros, b, level.precondition(piece, b, correction), zeros, zeros)


def _advance(
    state: _State,
    w: Float64s,
    level: Level,
    piece: Piece,
    alpha: Float64s,
    beta: Float64s,
    correction: Float64s,
) -> _State:
    p, x = step_along(state.u, beta, state.p, alpha, state.x)
    s, r = step_along(w, beta, state.s, -alpha, state.r)
    return _State(x, r, level.precondition(piece, r, correction), p, s)


def _sums(state: _State, w: Float64s, level: Level) -> tuple[Float64s, Float64s, Float64s]:
    return (
        np.einsum("ij,ij->j", state.r, state.u),
        np.einsum("ij,ij->j", w, state.u),
        level.restrict(w),
    )


def _ratio(top: Float64s, bottom: Float64s) -> Float64s:
    """0 for a column that is already solved exactly."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


def solve(
    graph: SparseGraph, diagonal: Blocks[Float64s], b: Blocks[Float64s], tol: float, max_iter: int
) -> tuple[Blocks[Float64s], Iterations]:
    """x with (diag(diagonal) − W) x = b, on the rows whose diagonal isn't 0; b is 0 on the others.

    It stops when every column's preconditioned residual has fallen to `tol` times its first.
    """
    diagonal, b = diagonal.hold(), b.hold()
    n_aggregates = np.clip(2 * isqrt(graph.n_rows), USUAL_AGGREGATES, _MOST_AGGREGATES)
    space = CoarseSpace.of(graph, diagonal, int(n_aggregates))
    levels, coarse_solve = space.levels, CoarseSolver(space.matrix)

    coarse_r = levels.reduce(Level.restrict, b)
    coarse_s = np.zeros_like(coarse_r)
    state = levels.map(_start, graph.pieces, b, coarse_solve(coarse_r)).hold()
    first = last = curvature = np.zeros(coarse_r.shape[1])
    loop = Iterations("conjugate gradients", max_iter)
    for step in loop:
        w = graph.product(diagonal, state.field("u")).hold()
        ru, wu, coarse_w = state.reduce(_sums, w, levels)
        first = ru if step == 1 else first
        remaining = np.sqrt(_ratio(np.abs(ru), first).max())
        loop.record(remaining, converged=remaining <= tol)

        beta = _ratio(ru, last)
        curvature, last = wu - beta**2 * curvature, ru
        alpha = _ratio(ru, curvature)
        coarse_s = coarse_w + beta * coarse_s
        coarse_r = coarse_r - alpha * coarse_s
        state = state.map(_advance, w, levels, graph.pieces, alpha, beta, coarse_solve(coarse_r))
        state = state.hold() if step % STEPS_BETWEEN_DETACHING else state.detach()
    return state.field("x").hold(), loop


def _largest_total(x: Float64s) -> float:
    return float(x.sum(axis=1).max())


def _resolved(x: Float64s, floor: float) -> Float64s:
    return np.maximum(x, 0) * (x.sum(axis=1, keepdims=True) >= floor)


def _still_open(diagonal: Float64s, resolved: Float64s) -> Float64s:
    return diagonal * ~resolved.any(axis=1)


def _next_sources(b: Float64s, outflow: Float64s, diagonal: Float64s, scale: float) -> Float64s:
    return (b * (diagonal != 0)[:, None] - outflow) / scale


def solve_shares(
    graph: SparseGraph, diagonal: Blocks[Float64s], b: Blocks[Float64s], tol: float, max_iter: int
) -> tuple[Blocks[Float64s], Iterations]:
    """`solve` for b ≥ 0, with each row of x scaled to sum to 1.

    Far from the sources x can fall below the solver's error, and even below the smallest float.
    So only the rows well above the error are kept, and the rest is solved again on its own scale.
    """
    shares = b.map(np.zeros_like)
    longest = None
    while True:
        x, loop = solve(graph, diagonal, b, tol, max_iter)
        longest = loop if longest is None or len(loop) > len(longest) else longest
        scale = x.reduce(_largest_total, merge=max)
        if scale <= 0:
            return shares, longest
        resolved = x.map(_resolved, min(np.sqrt(tol), _HIGHEST_FLOOR) * scale).hold()
        shares = shares.map(np.add, resolved.map(shares_of)).detach()
        diagonal = diagonal.map(_still_open, resolved).detach()
        if not diagonal.reduce(np.count_nonzero):
            return shares, longest
        b = b.map(_next_sources, graph.product(diagonal, resolved), diagonal, scale).detach()
