from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.linear import noise, solver
from daskweak._algorithms.linear.objective import CORRECTIONS
from daskweak._algorithms.linear.problem import pose
from daskweak._algorithms.linear.transitions import doubted
from daskweak._base import fitting
from daskweak._base.class_weights import require_two_classes
from daskweak._base.parameters import (
    ARRAY,
    AUTO,
    BOOLEAN,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    Allowed,
    checked_array,
    chosen,
    integer,
    one_of,
)
from daskweak._engine import Iterations, Rows
from daskweak._types import Float64s
from daskweak.linear_model._classifier import LinearClassifier

# Chances copied from a table have few digits.
_ROW_SUM_TOL = 0.011
# No estimate rules a mistake out: scores assume that this share of the labels is drawn at random.
_DOUBT = 0.01


class NoisyLabelClassifier(LinearClassifier):
    """Logistic regression for labels of which many are wrong; it also finds those.

    For labels from a crowd, a rule or another model, whose mistakes depend on the true class and
    not on the features. It predicts the true class.

    The loss is corrected by the transition matrix T (Patrini and others, 2017). T and C are learnt
    on a bounded sample, and then the passes over all rows are those of `LinearClassifier`.

    Parameters
    ----------
    correction : "forward" or "backward"
        "forward" maximises the likelihood of the labels as given, and is usually more accurate.
        "backward" minimises an unbiased estimate of the loss on true labels. It is convex, and
        needs a matrix that can be inverted.
    transition_matrix : array (n_classes, n_classes) or None
        Entry [a, b] is the chance that a row of `classes_[a]` is labelled `classes_[b]`, so rows
        sum to 1. None estimates it, assuming that each class gets its own label most often.
    C : float or "auto"
        The weight of the loss. "auto" is 1, unless another value predicts held-out labels better.
    fit_intercept, standardize : bool
        As in `LinearClassifier`.
    tol : float
        Stop when a further step promises to lower the objective by less than this share of it.
    max_iter : int
        The most iterations on all rows.

    Attributes
    ----------
    noise_scores_ : array (n_samples,)
        The probability that each training label is wrong. For dask input it is a recipe over the
        X and y that were given.
    transition_matrix_ : array (n_classes, n_classes)
    C_ : float
    coef_, intercept_, classes_, n_iter_, converged_, history_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "correction": one_of(*CORRECTIONS),
        "transition_matrix": NONE | ARRAY,
        "C": AUTO | POSITIVE,
        "fit_intercept": BOOLEAN,
        "standardize": BOOLEAN,
        "tol": NOT_NEGATIVE,
        "max_iter": integer(1),
    }
    _sharpness = 1.0

    def __init__(
        self,
        correction: str = "forward",
        *,
        transition_matrix: Any = None,
        C: Any = "auto",
        fit_intercept: bool = True,
        standardize: bool = True,
        tol: float = 1e-7,
        max_iter: int = 1000,
    ) -> None:
        self.correction = correction
        self.transition_matrix = transition_matrix
        self.C = C
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the noise and the coefficients. A row of weight w counts as w copies."""
        X = self._training_matrix(X)
        rows = self._rows(X, self._learn_classes(y, X.shape[0]), sample_weight)
        self._solve(rows.hold_if_fits(), None)
        doubt = _DOUBT if self.transition_matrix is None else 0
        scores = rows.map(noise.noise_scores, self._model, doubted(self.transition_matrix_, doubt))
        self.noise_scores_ = rows.result(scores, np.float64)
        return self

    def _solve(self, rows: Rows, earlier: Self | None) -> Self:
        transitions, C = self._given_transitions(), chosen(self.C)
        rows, plain, totals = pose(
            rows, len(self.classes_), "log", self.standardize, self.fit_intercept
        )
        require_two_classes(self.classes_, totals)
        rehearsal = noise.Rehearsal(rows, plain, totals)
        if transitions is None:
            transitions = rehearsal.estimate_transitions(C)
        self.transition_matrix_ = transitions
        self.C_ = C or rehearsal.choose_C(self.correction, transitions)
        objective = plain.times(self.C_).corrected(self.correction, transitions)
        loop = Iterations(type(self).__name__, self.max_iter)
        solution = solver.solve(rows, objective, rehearsal.start(objective), loop, self.tol)
        self.coef_, self.intercept_ = objective.in_user_units(solution.theta)
        self.n_iter_, self.converged_ = len(loop), loop.converged
        self.history_ = np.array(loop.history)
        loop.warn_unless_converged()
        return self

    def _given_transitions(self) -> Float64s | None:
        if self.transition_matrix is None:
            return None
        k = len(self.classes_)
        matrix = checked_array("transition_matrix", self.transition_matrix, (k, k))
        sums = matrix.sum(axis=1)
        if matrix.min() < 0 or np.abs(sums - 1).max() > _ROW_SUM_TOL:
            raise ValueError(
                "Each row of transition_matrix must hold chances that sum to 1, but its least "
                f"entry is {matrix.min():g} and its rows sum to {sums.round(3).tolist()}. Give a "
                "row for each true class and a column for each label; it may be transposed."
            )
        if not (shown := matrix.any(axis=0)).all():
            raise ValueError(
                f"transition_matrix gives no class the label {self.classes_[~shown].tolist()[0]!r}"
                ", but y has it. Give its column a positive chance."
            )
        if self.correction == "backward" and np.linalg.matrix_rank(matrix) < k:
            raise ValueError(
                "transition_matrix has no inverse, which correction='backward' needs. "
                "Use correction='forward'."
            )
        return matrix / sums[:, None]
