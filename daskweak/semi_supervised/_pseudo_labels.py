"""What self-, co- and tri-training share."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from daskweak._algorithms.partly_labelled import transduction
from daskweak._algorithms.pseudo_labels import curriculum
from daskweak._algorithms.pseudo_labels.jury import Jury
from daskweak._base.class_weights import require_two_classes
from daskweak._base.learners import ESTIMATOR, Learner, chosen_estimator
from daskweak._base.parameters import NONE, RANDOM_STATE, Allowed, integer
from daskweak._base.predictors import takes_sparse
from daskweak._engine import Blocks, Iterations, Rows, map_rows
from daskweak._types import Ints, Matrix, Values
from daskweak.linear_model import LinearClassifier
from daskweak.semi_supervised._base import SemiSupervisedClassifier

# Without a limit the textbook methods still end, as they run out of rows or of errors.
_NO_LIMIT = 2**62


class PseudoLabelClassifier(SemiSupervisedClassifier):
    """A jury of learners that were fitted to given labels and pseudo-labels."""

    _accepts_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "estimator": ESTIMATOR,
        "max_iter": NONE | integer(0),
        "random_state": RANDOM_STATE,
    }

    estimator: Any
    max_iter: int | None
    _jury: Jury

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = takes_sparse(self._estimator)
        return tags

    def _has_probabilities(self) -> bool:
        return hasattr(self._estimator, "predict_proba")

    def predict(self, X: Any) -> Any:
        """The most probable class."""
        X = self._new_matrix(X)
        return map_rows(partial(_labels, self._jury, self.classes_), X, self.classes_.dtype)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, (n_samples, n_classes), if the learner has them."""
        X = self._new_matrix(X)
        return map_rows(self._jury.probabilities, X, np.float64, len(self.classes_))

    @property
    def _estimator(self) -> Any:
        return chosen_estimator(self.estimator, LinearClassifier())

    def _training_rows(self, X: Any, y: Any) -> Rows:
        X = self._training_matrix(X)
        codes = self._learn_classes(y, X.shape[0])
        require_two_classes(self.classes_, np.ones(len(self.classes_)))
        return self._rows(X, codes)

    def _learners(self, views: Sequence[Ints | None], rng: np.random.Generator) -> list[Learner]:
        return [Learner(self._estimator, self.classes_, small_seed(rng), view) for view in views]

    def _rounds(self, most: int = _NO_LIMIT) -> Iterations:
        limit = most if self.max_iter is None else min(self.max_iter, most)
        return Iterations(type(self).__name__, limit)

    def _teach(
        self, rows: Rows, pupils: list[Learner], finalists: list[Learner], rng: np.random.Generator
    ) -> list[Any]:
        """Run the curriculum, make the finalists the jury, and return the fitted pupils."""
        loop = self._rounds(curriculum.ROUNDS)
        members, finals = curriculum.teach(
            rows, len(self.classes_), pupils, finalists, loop, small_seed(rng)
        )
        self._jury, self.n_iter_ = Jury(finals), len(loop)
        return members

    def _transduce(self, rows: Rows, codes: Blocks[Ints] | None = None) -> None:
        """Set `transduction_`: these codes or the given ones, and the jury's for other rows."""
        self.transduction_ = transduction(rows, self._jury.codes, self.classes_, codes)


def small_seed(rng: np.random.Generator) -> int:
    """One that leaves room to count on from it."""
    return int(rng.integers(2**31))


def _labels(jury: Jury, classes: Values, X: Matrix) -> Values:
    return classes[jury.codes(X)]
