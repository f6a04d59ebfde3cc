"""Minimising functions whose every evaluation is a pass over the data.

This is L-BFGS about an approximate Hessian that is measured again on the way. With the exact one it
is Newton's method; with a rough one, the recent steps correct it. SciPy's L-BFGS can only start
from the identity, its Newton-CG spends a pass on each Hessian product, and neither can share its
passes among several functions.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from daskweak._engine import Iterations
from daskweak._types import Float64s

Solve: TypeAlias = Callable[[Float64s], Float64s]
"""Multiplication by the inverse of an approximate Hessian."""

_MEMORY = 16
# Wolfe's conditions: a step must gain this share of what its slope promised, and flatten it so far.
_LEAST_GAIN, _MOST_SLOPE = 1e-4, 0.9
_STRETCH = 4
# Values that agree this closely can't be ranked; steps are then taken on the gradient's word.
_ROUNDING = 1e-13
_LEAST_TOL = 1e-22
_MOST_TRIALS = 8


class Point(NamedTuple):
    """An evaluation, with the latest approximation of the Hessian."""

    x: Float64s
    value: float
    gradient: Float64s
    solve: Solve
    is_exact: bool  # whether that is the true Hessian at x


def minimize(
    evaluate: Callable[[Float64s], Sequence[Point]], starts: Float64s, loop: Iterations, tol: float
) -> Float64s:
    """Minimise independent functions, one for each of `starts`, which `evaluate` takes together.

    Each stops when its next step promises to gain less than `tol` times its value. There is one
    evaluation at the start and one an iteration; the history is the sum of the least values.
    """
    searches = [_Search(point, tol) for point in evaluate(starts)]
    for _ in loop:
        points = evaluate(np.array([search.trial for search in searches]))
        for search, point in zip(searches, points, strict=True):
            search.learn(point)
        loop.record(
            sum(search.best.value for search in searches),
            converged=all(search.converged for search in searches),
        )
    return np.array([search.best.x for search in searches])


class _Secant(NamedTuple):
    step: Float64s
    change: Float64s  # of the gradient
    product: float


class _Probe(NamedTuple):
    """What is known at some length along the search direction."""

    length: float
    value: float
    slope: float


class _Search:
    """One function's descent: evaluate `trial`, `learn` from it, and again."""

    def __init__(self, start: Point, tol: float) -> None:
        self._tol, self.converged = max(tol, _LEAST_TOL), False
        self._secants: deque[_Secant] = deque(maxlen=_MEMORY)
        self._aim(start)

    def _aim(self, point: Point) -> None:
        self.best, self._direction = point, -_corrected(point.solve, self._secants, point.gradient)
        self._slope = float(np.vdot(point.gradient, self._direction))
        self._length, self._n_trials = 1.0, 0
        self._short = _Probe(0.0, point.value, self._slope)
        self._long: _Probe | None = None

    @property
    def trial(self) -> Float64s:
        return self.best.x + self._length * self._direction

    def learn(self, point: Point) -> None:
        if self.converged:
            return
        probe = _Probe(self._length, point.value, float(np.vdot(point.gradient, self._direction)))
        needed = _LEAST_GAIN * probe.length * self._slope + _ROUNDING * abs(self.best.value)
        self._n_trials += 1
        if not probe.value <= self.best.value + needed:
            self._long = probe
        elif probe.slope < _MOST_SLOPE * self._slope and self._n_trials < _MOST_TRIALS:
            self._short = probe
        else:
            self._accept(point)
            return
        self._length = _between(self._short, self._long) if self._long else _STRETCH * probe.length

    def _accept(self, point: Point) -> None:
        step, change = point.x - self.best.x, point.gradient - self.best.gradient
        if point.is_exact:
            self._secants.clear()
        elif (product := float(np.vdot(step, change))) > 0:
            self._secants.append(_Secant(step, change, product))
        self._aim(point)
        self.converged = -self._slope / 2 <= self._tol * abs(point.value)


def _corrected(solve: Solve, secants: deque[_Secant], gradient: Float64s) -> Float64s:
    """The inverse Hessian, updated to agree with the secants, times the gradient."""
    vector, shares = gradient.copy(), []
    for step, change, product in reversed(secants):
        shares.append(np.vdot(step, vector) / product)
        vector -= shares[-1] * change
    vector = solve(vector)
    if secants:
        _, change, product = secants[-1]
        vector *= product / np.vdot(change, solve(change))
    for (step, change, product), share in zip(secants, reversed(shares), strict=True):
        vector += (share - np.vdot(change, vector) / product) * step
    return vector


def _between(short: _Probe, long: _Probe) -> float:
    """Where the cubic through both probes is lowest, kept away from its ends."""
    span = long.length - short.length
    bend = short.slope + long.slope - 3 * (long.value - short.value) / span
    root = np.sqrt(max(bend**2 - short.slope * long.slope, 0))
    width = long.slope - short.slope + 2 * root
    share = 1 - (long.slope + root - bend) / width if width > 0 else 0
    return short.length + span * float(np.clip(share, 0.02, 0.8))
