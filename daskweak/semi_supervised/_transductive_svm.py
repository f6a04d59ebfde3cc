from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms import nystrom
from daskweak._algorithms.partly_labelled import transduction
from daskweak._algorithms.rbf_features import hold_source
from daskweak._algorithms.transductive.problem import Problem
from daskweak._base import fitting
from daskweak._base.class_weights import require_two_classes
from daskweak._base.parameters import (
    AUTO,
    BOOLEAN,
    NOT_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    Allowed,
    chosen,
    integer,
    one_of,
)
from daskweak._engine import Iterations, map_rows, open_rows
from daskweak._types import Float64s
from daskweak.semi_supervised._base import SemiSupervisedClassifier

_SHARES = Allowed(
    "a dict from classes to positive numbers",
    lambda value: isinstance(value, Mapping) and all(map(POSITIVE.contains, value.values())),
)


class TransductiveSVM(SemiSupervisedClassifier):
    """A support vector machine that also keeps its boundary away from the unlabelled rows.

    For classes that are clusters with a gap or a dip between them, in many dimensions and in sparse
    text too, where near rows say little and graph methods fail.

    It minimises ½‖w‖² + C Σ loss over the model and the labels of the unlabelled rows, with the
    squared hinge and each class against the rest (Joachims, 1999). The unlabelled rows' weight is
    annealed on a sample, which takes two or three passes to draw. Each round on all rows then swaps
    any number of labels and refits, in two or three passes. Nothing is kept for each row.

    Parameters
    ----------
    kernel : "linear" or "rbf"
        "rbf" is exact for at most `n_landmarks` rows, and else uses Nyström features.
    C : float
        The weight of a labelled row's loss. Smaller values regularise more.
    unlabelled_weight : float or "auto"
        What an unlabelled row counts, beside 1 for a labelled one; 0 gives the supervised SVM.
        "auto" is ½, or less if together they would count over five times as much as the labels.
    class_shares : dict or "auto"
        The classes' proportions among the unlabelled rows, which the pseudo-labels then keep to.
        "auto" guesses them from the labels, and gives way where the data disagree.
    gamma : float or "auto"
        For "rbf", the γ of exp(−γρ²). With "auto", γρ² ≤ 1 for a tenth of all pairs of rows.
    n_landmarks : int
    standardize : bool
        Give the columns equal spreads, and the rows a mean squared length of 1. Columns that few
        rows use, such as words, get less.
    unlabelled : "auto", None or a label
        As in `LabelPropagation`.
    tol : float
        Stop when a round would swap at most this share of the pseudo-labels.
    max_iter : int
        The most rounds on all rows.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : array (n_classes,)
    transduction_ : array (n_samples,)
        Each training row's given label, or else the predicted one. For dask input, a lazy recipe.
    coef_, intercept_ : arrays or None
        For "linear", as in `LinearClassifier`.
    gamma_ : float or None
    history_ : array (n_iter_,)
        The objective after each round.
    n_iter_, converged_
    """

    _accepts_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "kernel": one_of("linear", "rbf"),
        "C": POSITIVE,
        "unlabelled_weight": AUTO | NOT_NEGATIVE,
        "class_shares": AUTO | _SHARES,
        "gamma": AUTO | POSITIVE,
        "n_landmarks": integer(1),
        "standardize": BOOLEAN,
        "tol": NOT_NEGATIVE,
        "max_iter": integer(1),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        kernel: str = "linear",
        *,
        C: float = 2.0,
        unlabelled_weight: float | str = "auto",
        class_shares: Mapping[Any, float] | str = "auto",
        gamma: float | str = "auto",
        n_landmarks: int = 256,
        standardize: bool = True,
        unlabelled: Any = "auto",
        tol: float = 2e-3,
        max_iter: int = 100,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.unlabelled_weight = unlabelled_weight
        self.class_shares = class_shares
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.standardize = standardize
        self.unlabelled = unlabelled
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Find the boundary, and with it the labels that y lacks."""
        X = self._training_matrix(X)
        codes = self._learn_classes(y, X.shape[0])
        require_two_classes(self.classes_, np.ones(len(self.classes_)))
        shares, rng = self._given_shares(), self._generator()
        n_derived = min(self.n_landmarks, X.shape[0]) if self.kernel == "rbf" else 0
        nystrom.require_room(X.shape[0], n_derived)
        source = open_rows(X, codes, effort=max(n_derived / X.shape[1], 1))
        rows = hold_source(source, n_derived)
        problem = Problem.of(rows, len(self.classes_), self.standardize, n_derived, rng)
        if self.kernel == "rbf":
            problem = problem.with_rbf_kernel(self.n_landmarks, chosen(self.gamma), rng)
        loop = Iterations(type(self).__name__, self.max_iter)
        boundary = problem.solve(self.C, chosen(self.unlabelled_weight), shares, self.tol, loop)

        self._boundary, model, features = boundary, boundary.model, boundary.features
        self.transduction_ = transduction(source, boundary.codes, self.classes_)
        self.coef_ = None if features else model.coefficients
        self.intercept_ = None if features else model.intercepts
        self.gamma_ = features.nystrom.gamma if features else None
        self.n_iter_, self.converged_ = len(loop), loop.converged
        self.history_ = np.array(loop.history)
        loop.warn_unless_converged()
        return self

    def decision_function(self, X: Any) -> Any:
        """The score of `classes_[1]` for two classes, else a column for each class."""
        X = self._new_matrix(X)
        width = None if len(self.classes_) == 2 else len(self.classes_)
        return map_rows(self._boundary.scores, X, np.float64, width)

    def predict(self, X: Any) -> Any:
        """The class with the highest score."""
        X = self._new_matrix(X)
        return map_rows(partial(self._boundary.labels, self.classes_), X, self.classes_.dtype)

    def predict_proba(self, X: Any) -> Any:
        """The softmax of the scores times one factor, which is fitted to the labelled rows."""
        X = self._new_matrix(X)
        return map_rows(self._boundary.probabilities, X, np.float64, len(self.classes_))

    def _given_shares(self) -> Float64s | None:
        if isinstance(self.class_shares, str):
            return None
        names = self.classes_.tolist()
        if set(self.class_shares) != set(names):
            raise ValueError(
                f"class_shares names {list(self.class_shares)}, but the classes of y are {names}. "
                "Give a share for each of those."
            )
        shares = np.array([self.class_shares[name] for name in names], np.float64)
        return shares / shares.sum()
