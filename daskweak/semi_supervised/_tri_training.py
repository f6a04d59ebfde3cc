from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.pseudo_labels.jury import Jury
from daskweak._algorithms.pseudo_labels.tri_training import tri_train
from daskweak._base import fitting
from daskweak._base.parameters import Allowed, one_of
from daskweak.semi_supervised._pseudo_labels import PseudoLabelClassifier, small_seed
from daskweak.semi_supervised._views import random_views


class TriTrainingClassifier(PseudoLabelClassifier):
    """Tri-training: each of three classifiers learns from the rows that the other two agree on.

    For few labels and many columns, with no natural views. The three make different mistakes, so
    fewer of those are learned than in self-training.

    Parameters
    ----------
    estimator : classifier or None
        As in `SelfTrainingClassifier`.
    criterion : "curriculum" or "error"
        "curriculum" is that of `SelfTrainingClassifier`. Each of the three lacks another random
        third of the columns, and the last round fits one classifier to all columns, which then
        predicts. "error" is Zhou and Li's (2005): the three start from bootstrap samples, accept
        rows only while their teachers' error on the given labels falls, and predict by vote. That
        needs labels enough to show errors, and an unstable learner such as a tree.
    max_iter : int or None
        The most rounds. The curriculum takes at most 10.
    unlabelled : "auto", None or a label
        As in `LabelPropagation`.
    random_state : int, RandomState or None

    Attributes
    ----------
    estimators_ : three classifiers
    views_ : three arrays
        The positions of the columns that each reads.
    transduction_ : array (n_samples,)
        The given label of each training row, else the prediction.
    classes_, n_iter_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **PseudoLabelClassifier._allowed,
        "criterion": one_of("curriculum", "error"),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        criterion: str = "curriculum",
        max_iter: int | None = 30,
        unlabelled: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.criterion = criterion
        self.max_iter = max_iter
        self.unlabelled = unlabelled
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Fit the three to the given labels, then in rounds to each other's."""
        source, rng = self._training_rows(X, y), self._generator()
        rows = source.hold_if_fits()
        if self.criterion == "curriculum":
            self.views_ = random_views(3, 3, rows.n_features, rng)
            pupils, finalists = self._learners(self.views_, rng), self._learners([None], rng)
            members = self._teach(rows, pupils, finalists, rng)
        else:
            self.views_ = [np.arange(rows.n_features)] * 3
            pupils, loop = self._learners([None] * 3, rng), self._rounds()
            members = tri_train(rows, len(self.classes_), pupils, loop, small_seed(rng))
            self._jury, self.n_iter_ = Jury(members, by_vote=True), len(loop)
        self.estimators_ = [member.estimator for member in members]
        self._transduce(source)
        return self
