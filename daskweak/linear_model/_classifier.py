from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.linear import solver
from daskweak._algorithms.linear.objective import LOSSES, Objective
from daskweak._algorithms.linear.problem import pose
from daskweak._algorithms.linear.solver import LinearModel
from daskweak._base import Classifier, fitting
from daskweak._base.class_weights import CLASS_WEIGHT, class_weights, require_two_classes
from daskweak._base.parameters import BOOLEAN, NOT_NEGATIVE, POSITIVE, Allowed, integer, one_of
from daskweak._engine import Iterations, Rows, map_rows
from daskweak._types import Float64s, Matrix, Values


class LinearClassifier(Classifier):
    """Logistic regression or a linear SVM, solved exactly on any number of rows.

    The baseline when every row has a label, and usually enough on embeddings and on sparse text.
    Features need no scaling, and may be correlated.

    It minimises ½‖w‖² + C Σ weight · loss, with a free intercept. That takes one pass for the
    columns' moments, one for a sample to start from, one for the start, and about one for each
    iteration. Rare columns take one more, and so does the squared hinge, for `predict_proba`.
    Nothing is kept for each row.

    Parameters
    ----------
    loss : "log" or "squared_hinge"
        With more than two classes, "log" is the softmax, and "squared_hinge" sets each class
        against the rest.
    C : float
        The weight of the loss. Smaller values regularise more.
    fit_intercept : bool
    standardize : bool
        Penalise the coefficients of standardised columns, so that their units don't matter.
        Columns that few rows use, such as words, are penalised more, so that they don't overfit.
    class_weight : "balanced", dict or None
        A factor for each class's loss. "balanced" gives all classes the same total weight.
    tol : float
        Stop when a further step promises to lower the objective by less than this share of it.
    max_iter : int
        The most iterations on all rows.

    Attributes
    ----------
    coef_ : array (1, n_features) for two classes, else (n_classes, n_features)
        In the units of X, also with `standardize`.
    intercept_ : array (1,) or (n_classes,)
    classes_, n_iter_, converged_
    history_ : array (n_iter_,)
        The objective after each iteration.
    """

    _accepts_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "loss": one_of(*LOSSES),
        "C": POSITIVE,
        "fit_intercept": BOOLEAN,
        "standardize": BOOLEAN,
        "class_weight": CLASS_WEIGHT,
        "tol": NOT_NEGATIVE,
        "max_iter": integer(1),
    }

    def __init__(
        self,
        loss: str = "log",
        *,
        C: float = 1.0,
        fit_intercept: bool = True,
        standardize: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-7,
        max_iter: int = 1000,
    ) -> None:
        self.loss = loss
        self.C = C
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients. A row of weight w counts as w copies."""
        X = self._training_matrix(X)
        rows = self._rows(X, self._learn_classes(y, X.shape[0]), sample_weight).hold_if_fits()
        return self._solve(rows, None)

    @fitting
    def _fit_rows(self, rows: Rows, classes: Values, earlier: Self | None) -> Self:
        """`fit` as another estimator's learner, from where an `earlier` fit ended."""
        self.classes_, self.n_features_in_ = classes, rows.n_features
        return self._solve(rows, earlier)

    def _solve(self, rows: Rows, earlier: Self | None) -> Self:
        rows, plain, totals = pose(
            rows, len(self.classes_), self.loss, self.standardize, self.fit_intercept
        )
        weights = class_weights(self.class_weight, self.classes_, totals)
        require_two_classes(self.classes_, totals * weights)
        objective = replace(plain, costs=self.C * weights)
        start = (
            earlier._as_start(objective) if earlier else solver.cold_start(rows, objective, totals)
        )
        loop = Iterations(type(self).__name__, self.max_iter)
        solution = solver.solve(rows, objective, start, loop, self.tol)
        self.coef_, self.intercept_ = objective.in_user_units(solution.theta)
        self._influence = solution.influence
        self._sharpness = (
            1.0 if self.loss == "log" else solver.calibrate(rows, self._model, weights, totals)
        )
        self.n_iter_, self.converged_ = len(loop), loop.converged
        self.history_ = np.array(loop.history)
        loop.warn_unless_converged()
        return self

    def decision_function(self, X: Any) -> Any:
        """The score of `classes_[1]` for two classes, else a column for each class."""
        X = self._new_matrix(X)
        width = None if len(self.classes_) == 2 else len(self.classes_)
        return map_rows(self._model.scores, X, np.float64, width)

    def predict(self, X: Any) -> Any:
        """The class with the highest score."""
        X = self._new_matrix(X)
        return map_rows(partial(self._model.labels, self.classes_), X, self.classes_.dtype)

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, (n_samples, n_classes).

        For the squared hinge it is the softmax of the scores times one factor, fitted in `fit`.
        """
        X = self._new_matrix(X)
        return map_rows(self._block_probabilities, X, np.float64, len(self.classes_))

    @property
    def _model(self) -> LinearModel:
        return LinearModel(self.coef_, self.intercept_)

    @property
    def _block_scores(self) -> Callable[[Matrix], Float64s]:
        return self._model.scores

    @property
    def _block_probabilities(self) -> Callable[[Matrix], Float64s]:
        return partial(self._model.probabilities, self._sharpness)

    def _as_start(self, objective: Objective) -> solver.Solution:
        """These coefficients, in the units of another objective."""
        origin, factors = objective.scaling.origin, objective.scaling.factors
        slopes = np.divide(self.coef_, factors, out=np.zeros_like(self.coef_), where=factors > 0)
        intercepts = objective.bias * (self.intercept_ + self.coef_ @ origin)
        return solver.Solution(np.column_stack([slopes, intercepts]), self._influence)
