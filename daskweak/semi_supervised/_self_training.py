from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.utils.metaestimators import available_if

from daskweak._algorithms.pseudo_labels import self_training
from daskweak._algorithms.pseudo_labels.jury import Jury
from daskweak._algorithms.pseudo_labels.labelling import is_labelled
from daskweak._base import fitting
from daskweak._base.learners import Learner
from daskweak._base.parameters import NONE, NOT_NEGATIVE, Allowed, integer, one_of
from daskweak._base.predictors import Predictor
from daskweak._engine import Block, Rows, map_rows
from daskweak._types import Float64s, Ints, Matrix
from daskweak.semi_supervised._pseudo_labels import PseudoLabelClassifier

_THRESHOLD, _K_BEST = 0.75, 10
_BELOW_ONE = Allowed("a number in [0, 1)", lambda value: NOT_NEGATIVE.contains(value) and value < 1)


class SelfTrainingClassifier(PseudoLabelClassifier):
    """Self-training: a classifier learns from its own surest labels for the unlabelled rows.

    For few labels and a classifier that suits the data, such as a linear one on embeddings. The
    result is one plain classifier, as quick to apply as any.

    Parameters
    ----------
    estimator : classifier or None
        `LinearClassifier` by default. One from another library that has `partial_fit` streams the
        blocks, and any other gets at most about 50,000 rows, the given labels first.
    criterion : "auto", "curriculum", "threshold" or "k_best"
        "curriculum" labels the surest tenth of each class, then two tenths, and so on, and lets
        pseudo-labels weigh no more in all than the given labels. Its rounds run on a sample, and
        the last again on all rows. The other two are scikit-learn's: every round runs on all rows,
        and a pseudo-label stays and counts as a given one. "auto" is "threshold" or "k_best" if
        that parameter is set, else "curriculum".
    threshold : float or None
        Adopt the labels whose probability is above this; by default 0.75.
    k_best : int or None
        Adopt this many labels in each round; by default 10.
    max_iter : int or None
        The most rounds. The curriculum takes at most 10, and larger steps if it has fewer.
    unlabelled : "auto", None or a label
        As in `LabelPropagation`.
    random_state : int, RandomState or None
        For samples, and for the estimator if its own is None.

    Attributes
    ----------
    estimator_ : classifier
    transduction_ : array (n_samples,)
        A label for every training row: the given or adopted one, else the prediction.
    labeled_iter_ : array (n_samples,)
        The round that labelled each row: 0 for a given label, and -1 for none. The curriculum
        labels all rows afresh in its last round.
    termination_condition_ : "all_labeled", "max_iter" or "no_change"
    classes_, n_iter_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **PseudoLabelClassifier._allowed,
        "criterion": one_of("auto", "curriculum", "threshold", "k_best"),
        "threshold": NONE | _BELOW_ONE,
        "k_best": NONE | integer(1),
    }

    def __init__(
        self,
        estimator: Any = None,
        threshold: float | None = None,
        criterion: str = "auto",
        k_best: int | None = None,
        max_iter: int | None = 10,
        *,
        unlabelled: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.criterion = criterion
        self.k_best = k_best
        self.max_iter = max_iter
        self.unlabelled = unlabelled
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the given labels, then in rounds to pseudo-labels too."""
        criterion, rng = self._textbook_criterion(), self._generator()
        source = self._training_rows(X, y)
        rows, learners = source.hold_if_fits(), self._learners([None], rng)
        if criterion is None:
            self._teach(rows, learners, learners, rng)
            self._transduce(source)
            self.labeled_iter_ = source.result(source.map(_last_round, self.n_iter_), np.int32)
            self.termination_condition_ = "all_labeled" if self.n_iter_ else "max_iter"
        else:
            self._adopt(source, rows, learners[0], criterion)
        self.estimator_ = self._predictor.estimator
        return self

    @available_if(lambda self: hasattr(self._estimator, "decision_function"))
    def decision_function(self, X: Any) -> Any:
        """The score of `classes_[1]` for two classes, else a column for each class."""
        X, n_classes = self._new_matrix(X), len(self.classes_)
        if n_classes == 2:
            return map_rows(partial(_second_score, self._predictor), X, np.float64)
        return map_rows(self._predictor.scores, X, np.float64, n_classes)

    @property
    def _predictor(self) -> Predictor:
        return cast(Predictor, self._jury.members[0])

    def _textbook_criterion(self) -> self_training.Criterion | None:
        name = self.criterion
        if name == "auto":
            given = (key for key in ("threshold", "k_best") if getattr(self, key) is not None)
            name = next(given, "curriculum")
        if name == "curriculum":
            return None
        if name == "k_best":
            return partial(self_training.k_best, self.k_best or _K_BEST)
        if not self._has_probabilities():
            raise ValueError(
                f"A threshold needs probabilities, and {type(self._estimator).__name__} has no "
                "predict_proba. Use criterion='curriculum' or 'k_best', or CalibratedClassifierCV."
            )
        return partial(
            self_training.above, _THRESHOLD if self.threshold is None else self.threshold
        )

    def _adopt(
        self, source: Rows, rows: Rows, learner: Learner, criterion: self_training.Criterion
    ) -> None:
        loop = self._rounds()
        member, adopted, rules, n_waiting = self_training.self_train(rows, learner, criterion, loop)
        self._jury, self.n_iter_ = Jury([member]), len(loop)
        ending = "max_iter" if len(loop) == loop.max_iter else "no_change"
        self.termination_condition_ = ending if n_waiting else "all_labeled"
        if source.chunks is not None:  # A lazy result must not depend on what this fit holds.
            adopted = source.map(self_training.replay, rules)
        self._transduce(source, adopted.field("codes"))
        self.labeled_iter_ = source.result(adopted.field("rounds"), np.int32)


def _last_round(block: Block, n_rounds: int) -> Ints:
    return np.where(is_labelled(block), 0, n_rounds or -1).astype(np.int32)


def _second_score(predictor: Predictor, X: Matrix) -> Float64s:
    return predictor.scores(X)[:, 1]
