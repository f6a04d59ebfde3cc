"""The Hessian of a linear classifier, in as much detail as is worth its cost.

It only steers the search: the optimum is set by exact gradients. So it may come from a sample of
the rows, and keep one of three forms:

- coupled: all of the softmax's matrix;
- separate: a matrix for each class, which is all of it for one score or one class against the rest;
- shared: the mean of those matrices, for every class.

Rows too wide for any of them get `isotropic_inverse`, which costs nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.special import softmax

from daskweak._algorithms.linear.quasi_newton import Solve
from daskweak._algorithms.standardizing import Scaling
from daskweak._kernels.linear import scaled_rows
from daskweak._types import Float64s, Matrix

Form: TypeAlias = Literal["coupled", "separate", "shared"]

# With this many rows for each unknown of a matrix, a step leaves about 1/40 of the gap.
_ROWS_PER_UNKNOWN = 40
_LEAST_ROWS = 2**13
# Every task returns its own sum, so it must be small unless the tasks are few.
_MOST_ENTRIES, _MOST_ENTRIES_OF_SMALL_DATA = 1600**2, 2**23
# Sparse rows are filled in for it, which soon costs more than many passes over them.
_WIDEST_SPARSE = 257
# Costs are in floating-point operations of BLAS. These stand for the time spent outside it.
_PASS_OVERHEAD, _VALUE_OVERHEAD = 2e6, 40
# Relative to the diagonal; it keeps collinear columns and the softmax's free shift solvable.
_RIDGE = 1e-10


@dataclass(frozen=True)
class HessianPlan:
    form: Form
    n_scores: int
    width: int  # the columns and the intercept
    is_softmax: bool
    n_data_rows: int

    @staticmethod
    def options(
        n_rows: int, n_scores: int, width: int, is_softmax: bool, is_sparse: bool
    ) -> list[HessianPlan]:
        """The forms that fit in memory, fullest first. That depends on sizes, never on blocks."""
        if is_sparse and width > _WIDEST_SPARSE:
            return []
        few_blocks = n_rows * width <= _MOST_ENTRIES_OF_SMALL_DATA
        most = _MOST_ENTRIES_OF_SMALL_DATA if few_blocks else _MOST_ENTRIES
        forms: list[Form] = ["coupled" if is_softmax else "separate", "shared"]
        plans = [HessianPlan(form, n_scores, width, is_softmax, n_rows) for form in forms]
        return [plan for plan in plans if prod(plan.shape) <= most]

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        k, width = self.n_scores, self.width
        return {
            "coupled": (1, k * width, k * width),
            "separate": (k, width, width),
            "shared": (1, width, width),
        }[self.form]

    @property
    def scratch_width(self) -> int:
        """For `slabs`. A product of few rows would spend its time writing the result."""
        return max(self.shape[-1], self.n_scores) // 4 + 1

    @property
    def n_rows(self) -> int:
        """About how many rows to measure it on."""
        return min(max(_ROWS_PER_UNKNOWN * self.shape[-1], _LEAST_ROWS), self.n_data_rows)

    def cost(self, active: float) -> float:
        """Of measuring and factorising it, in passes, if this share of the curvatures is not 0."""
        count, side, _ = self.shape
        n_rows = min(self.n_rows, active * self.n_data_rows)
        one_pass = self.n_data_rows * self.width * (4 * self.n_scores + _VALUE_OVERHEAD)
        return (
            count
            * side
            * (side + _VALUE_OVERHEAD)
            * (n_rows + side / 2)
            / (one_pass + _PASS_OVERHEAD)
        )

    @property
    def is_sampled(self) -> bool:
        return self.n_rows < self.n_data_rows

    @property
    def is_exact(self) -> bool:
        return self.form != "shared" and not self.is_sampled

    def add(
        self,
        hessian: Float64s,
        X: Matrix,
        scaling: Scaling,
        bias: float,
        scores: Float64s,
        weights: Float64s,
        curvatures: Float64s,
    ) -> None:
        """Add a slab of rows, given their scores and the loss's curvatures, both (k, n)."""
        Z = np.full((len(weights), self.width), bias)
        Z[:, :-1] = scaling(X)
        if self.form == "shared":
            curvatures = curvatures.mean(axis=0, keepdims=True)
        own = [_gram(scaled_rows(Z, line)) for line in curvatures]
        if self.form != "coupled":
            hessian += own
            return
        shares = softmax(scores, axis=0) * np.sqrt(weights)
        coupling = _gram(np.einsum("ci,if->icf", shares, Z, order="C").reshape(len(Z), -1))
        # A class's own block is p(1 − p), which would cancel if taken as p − p².
        k, classes = self.n_scores, np.arange(self.n_scores)
        coupling.reshape(k, self.width, k, self.width)[classes, :, classes] = np.negative(own)
        hessian -= coupling

    def inverses(self, hessian: Float64s, penalties: Float64s) -> list[Solve]:
        """Add the penalty to each matrix of the summed `hessian`, and invert it, in place."""
        # Where no row is near the boundary, nothing else gives the intercept a curvature.
        penalties = np.where(penalties > 0, penalties, _RIDGE * hessian.max() or 1.0)
        diagonals = np.einsum("mii->mi", hessian)
        diagonals += _RIDGE * diagonals + np.resize(penalties, self.shape[-1])
        factors = (dpotrf(matrix.T, lower=True, overwrite_a=True)[0] for matrix in hessian)
        return [partial(_solve, factor) for factor in factors]


def _solve(factor: Float64s, vector: Float64s) -> Float64s:
    solved, _ = dpotrs(factor, vector.reshape(-1, len(factor)).T, lower=True)
    return solved.T.reshape(vector.shape)


def isotropic_inverse(curvature: float, penalties: Float64s) -> Solve:
    """As if the standardised columns were uncorrelated, each with this curvature.

    The Hessian's own diagonal does worse: near separation, few rows are left to estimate it.
    """
    return lambda vector: vector / (curvature + penalties)


def _gram(A: Float64s) -> Float64s:
    return A.T @ A
