"""The smallest eigenpairs of L u = λ M u on a sparse graph, where M is diagonal.

Large graphs use LOBPCG (Knyazev, 2001), started from the coarse problem's eigenvectors. The vectors
stay with their blocks; the client solves the small Rayleigh–Ritz problem of each iteration.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from daskweak._algorithms.graphs.cg import STEPS_BETWEEN_DETACHING
from daskweak._algorithms.graphs.coarse import USUAL_AGGREGATES, CoarseSolver, CoarseSpace, Level
from daskweak._algorithms.graphs.sparse import Piece, SparseGraph
from daskweak._engine import Blocks, Iterations
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Float64s

# Spare vectors keep a close next eigenvalue from slowing the last wanted one.
_SPARE_VECTORS = 2
# What is carried from step to step can triple its rounding error in each, so it is measured anew.
_STEPS_BETWEEN_RENEWALS = 2 * STEPS_BETWEEN_DETACHING
_MAX_ITER = 500
_LEAST_EIGENVALUE = 1e-9


def rayleigh_ritz(stiffness: Float64s, mass: Float64s, k: int) -> tuple[Float64s, Float64s]:
    """The k smallest eigenpairs of a small pencil, leaving out directions without mass."""
    scale = np.sqrt(np.where(mass.diagonal() > 0, mass.diagonal(), np.inf))
    sizes, directions = eigh(mass / np.outer(scale, scale), driver="evd")
    kept = sizes > 1e-12 * sizes[-1]
    basis = directions[:, kept] / np.sqrt(sizes[kept]) / scale[:, None]
    values, vectors = eigh(basis.T @ stiffness @ basis, driver="evd")
    return values[:k], basis @ vectors[:, :k]


def dense_eigenpairs(stiffness: Float64s, masses: Float64s, k: int) -> tuple[Float64s, Float64s]:
    """`rayleigh_ritz` for a diagonal mass."""
    kept = np.flatnonzero(masses > 0)
    scale, k = 1 / np.sqrt(masses[kept]), min(k, len(kept))
    values, found = eigh(
        stiffness[np.ix_(kept, kept)] * np.outer(scale, scale), subset_by_index=(0, k - 1)
    )
    vectors = np.zeros((len(masses), k))
    vectors[kept] = found * scale[:, None]
    return values, vectors


class _State(NamedTuple):
    """The approximations X and last steps P side by side, L times them, and X's residuals."""

    basis: Float64s
    image: Float64s
    residuals: Float64s


def _first_directions(level: Level, coarse: Float64s, start: int, width: int) -> Float64s:
    """The coarse eigenvectors, then noise, which holds some of any vector that they miss."""
    n, n_random = len(level.diagonal), width - coarse.shape[1]
    noise = row_uniforms(0, start * n_random, n * n_random).reshape(n, n_random) - 0.5
    return np.hstack([level.prolong(coarse), noise * (level.diagonal != 0)[:, None]])


def _empty_state(level: Level) -> _State:
    nothing = np.empty((len(level.diagonal), 0))
    return _State(nothing, nothing, nothing)


def _directions(state: _State, level: Level, piece: Piece, correction: Float64s) -> Float64s:
    return level.precondition(piece, state.residuals, correction)


def _grams(state: _State, new: Float64s, image: Float64s, masses: Float64s) -> tuple[Float64s, ...]:
    """The new directions' columns of the two projected matrices, and their residual energies."""
    weighted = new * masses[:, None]
    stiffness, mass = (np.vstack([state.basis.T @ v, new.T @ v]) for v in (image, weighted))
    return (
        stiffness,
        mass,
        np.einsum("ij,ij->j", state.residuals, new[:, : state.residuals.shape[1]]),
    )


def _rotate(
    state: _State, new: Float64s, image: Float64s, masses: Float64s, mix: Float64s, values: Float64s
) -> _State:
    old, fresh = mix[: state.basis.shape[1]], mix[state.basis.shape[1] :]
    basis, rotated = state.basis @ old, state.image @ old
    basis += new @ fresh
    rotated += image @ fresh
    width = len(values)
    return _State(basis, rotated, rotated[:, :width] - basis[:, :width] * masses[:, None] * values)


def _with_image(state: _State, image: Float64s) -> _State:
    return state._replace(image=image)


def _own_grams(state: _State, masses: Float64s) -> tuple[Float64s, Float64s]:
    return state.basis.T @ state.image, state.basis.T @ (state.basis * masses[:, None])


def _coarse_residuals(state: _State, level: Level) -> Float64s:
    return level.restrict(state.residuals)


def _coarse_masses(level: Level, masses: Float64s) -> Float64s:
    return level.restrict((masses * (level.diagonal != 0))[:, None])


def _leading(state: _State, k: int) -> Float64s:
    return state.basis[:, :k].copy()


def _bordered(corner: Float64s, columns: Float64s) -> Float64s:
    """The symmetric matrix that begins with `corner` and ends in `columns`."""
    return np.hstack([np.vstack([corner, columns[: len(corner)].T]), columns])


def lobpcg(
    graph: SparseGraph,
    degrees: Blocks[Float64s],
    masses: Blocks[Float64s],
    k: int,
    tol: float,
    enough: int | None = None,
) -> tuple[Float64s, Blocks[Float64s], Iterations]:
    """Eigenvalues and M-orthonormal vectors, over the rows whose `degrees` aren't 0.

    It stops when each value's estimated error is below tol² times the first unwanted value, or
    after `enough` steps.
    """
    degrees, masses, width = degrees.hold(), masses.hold(), k + _SPARE_VECTORS
    space = CoarseSpace.of(graph, degrees, USUAL_AGGREGATES)
    levels = space.levels
    coarse_masses = levels.reduce(_coarse_masses, masses).ravel()
    coarse_values, coarse_vectors = dense_eigenpairs(space.matrix, coarse_masses, width)
    # With more components than vectors, all of these eigenvalues are 0 but for rounding.
    least = _LEAST_EIGENVALUE * degrees.reduce(np.sum) / coarse_masses.sum()
    # The shift keeps the correction from being mostly the vectors that we already have.
    shift = max(coarse_values[-1] / 4, least)
    coarse_solve = CoarseSolver(space.matrix + np.diag(shift * coarse_masses))

    state, starts = levels.map(_empty_state), levels.each(levels.bounds[:-1])
    new = levels.map(_first_directions, coarse_vectors, starts, width + 2).hold()
    stiffness = mass = np.empty((0, 0))
    loop = Iterations("eigenvectors", _MAX_ITER)
    for step in loop:
        image = graph.product(degrees, new).hold()
        *columns, energies = state.reduce(_grams, new, image, masses)
        stiffness, mass = _bordered(stiffness, columns[0]), _bordered(mass, columns[1])
        values, mix = rayleigh_ritz(stiffness, mass, width)
        remaining = np.sqrt(abs(energies[:k]).max() / max(values[-1], least)) if step > 1 else 1
        loop.record(remaining, converged=remaining <= tol or step == enough)

        if step > 1:
            steps = mix.copy()
            steps[: len(values)] = 0
            mix = np.hstack([mix, _orthonormal(steps, mix, mass)])
        stiffness, mass = mix.T @ stiffness @ mix, mix.T @ mass @ mix
        state = state.map(_rotate, new, image, masses, mix, values)
        state = state.hold() if step % STEPS_BETWEEN_DETACHING else state.detach()
        if step % _STEPS_BETWEEN_RENEWALS == 0:
            state = state.map(_with_image, graph.product(degrees, state.field("basis"))).hold()
            stiffness, mass = state.reduce(_own_grams, masses)
        if not loop.done:
            correction = coarse_solve(state.reduce(_coarse_residuals, levels))
            new = state.map(_directions, levels, graph.pieces, correction).hold()
    return values[:k], state.map(_leading, k).hold(), loop


def _orthonormal(steps: Float64s, others: Float64s, mass: Float64s) -> Float64s:
    """A basis of `steps` orthogonal to `others`. Without this, rounding grows as they converge."""
    steps = steps - others @ (others.T @ mass @ steps)
    gram = steps.T @ mass @ steps
    return (
        steps @ rayleigh_ritz(gram, gram, len(gram))[1]
        if gram.diagonal().max() > 0
        else steps[:, :0]
    )
