from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

from scipy.special import expit
from sklearn.utils import Tags

from daskweak._algorithms.linear import solver
from daskweak._algorithms.linear.solver import LinearModel
from daskweak._algorithms.multilabel import logistic
from daskweak._algorithms.multilabel.decisions import Decided
from daskweak._base import fitting
from daskweak._base.class_weights import class_weights
from daskweak._base.learners import ESTIMATOR, Learner, chosen_estimator
from daskweak._base.parameters import RANDOM_STATE, Allowed, check_parameters
from daskweak._base.predictors import takes_sparse
from daskweak._engine import Iterations, Rows, new_seed
from daskweak._types import Float64s, Matrix
from daskweak.linear_model import LinearClassifier
from daskweak.multilabel._base import BaseMultiLabelRows
from daskweak.multilabel._learners import ABSENT_AND_PRESENT, LabelPredictors


class BinaryRelevance(BaseMultiLabelRows):
    """One classifier for each label.

    The first method to try when rows have sets of labels, and usually enough on embeddings and on
    sparse text. y is a matrix of 0 and 1 with a column for each label.

    By default it is a logistic regression for each label, exact on any number of rows. All labels
    share the passes: one for the columns' moments, one for a sample, and one for each iteration.

    Parameters
    ----------
    estimator : classifier or None
        By default `LinearClassifier()`; with the log loss, one with other settings shares its
        passes too. Any other is fitted for one label after another: to all rows if they are at
        most 50,000, else by `partial_fit` if it has that, or to a sample of that size.
    random_state : int, RandomState or None
        For those samples, and for an estimator whose own is None.

    Attributes
    ----------
    classes_ : array (n_labels,)
        The names of y's columns, or 0, 1, ...; or the classes, if y has one a row.
    multilabel_ : bool
        Whether y was a matrix.
    coef_, intercept_ : arrays (n_labels, n_features) and (n_labels,)
        With shared passes, as are `n_iter_` and `converged_`. They are in the units of X.
    estimators_ : list
        Otherwise: the classifier of each label.
    """

    _predictors: LabelPredictors | None
    _accepts_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {"estimator": ESTIMATOR, "random_state": RANDOM_STATE}

    def __init__(self, estimator: Any = None, *, random_state: Any = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = takes_sparse(self.estimator)
        return tags

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit every label. A row of weight w counts as w copies."""
        X = self._training_matrix(X)
        rows = self._rows(X, self._learn_labels(y, X.shape[0]), sample_weight)
        solver.require_room(rows, len(self.classes_))
        rows = rows.hold_if_fits()
        estimator = chosen_estimator(self.estimator, LinearClassifier())
        for name in ("coef_", "intercept_", "n_iter_", "converged_", "estimators_"):
            self.__dict__.pop(name, None)
        if type(estimator) is LinearClassifier and estimator.loss == "log":
            self._fit_together(rows, estimator)
        else:
            self._fit_in_turn(rows, estimator)
        return self

    def _fit_together(self, rows: Rows, linear: LinearClassifier) -> None:
        check_parameters("LinearClassifier", vars(linear), linear._allowed)

        def costs(totals: Float64s) -> Float64s:
            return linear.C * class_weights(linear.class_weight, ABSENT_AND_PRESENT, totals)

        settings = logistic.Settings(costs, linear.fit_intercept, linear.standardize, linear.tol)
        loop = Iterations(type(self).__name__, linear.max_iter)
        model = logistic.fit_labels(rows, settings, loop)
        self.coef_, self.intercept_, self._predictors = model.coefficients, model.intercepts, None
        self.n_iter_, self.converged_ = len(loop), loop.converged
        loop.warn_unless_converged("Pass estimator=LinearClassifier() with a higher max_iter.")

    def _fit_in_turn(self, rows: Rows, estimator: Any) -> None:
        learner = Learner(estimator, ABSENT_AND_PRESENT, new_seed(self._generator()))
        self._predictors = LabelPredictors.fit(learner, rows, len(self.classes_))
        self.estimators_ = [predictor.estimator for predictor in self._predictors.predictors]

    @property
    def _label_scores(self) -> Callable[[Matrix], Float64s]:
        if self._predictors is not None:
            return self._predictors.scores
        return partial(_linear_scores, LinearModel(self.coef_, self.intercept_))

    @property
    def _label_chances(self) -> Callable[[Matrix], Float64s]:
        if self._predictors is not None:
            return self._predictors.chances
        return Decided(expit, self._label_scores)


def _linear_scores(model: LinearModel, X: Matrix) -> Float64s:
    return model.scores(X).reshape(X.shape[0], -1)
