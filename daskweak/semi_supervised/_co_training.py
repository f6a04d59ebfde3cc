from typing import Any, ClassVar, Self

from daskweak._algorithms.pseudo_labels.co_training import co_train
from daskweak._algorithms.pseudo_labels.jury import Jury
from daskweak._base import fitting
from daskweak._base.parameters import Allowed, integer, one_of
from daskweak.semi_supervised._pseudo_labels import PseudoLabelClassifier, small_seed
from daskweak.semi_supervised._views import VIEWS, random_views, view_columns

# Halves of few columns are too weak to teach with, so random views each lack only a quarter.
_PARTS = 4


class CoTrainingClassifier(PseudoLabelClassifier):
    """Co-training: classifiers on two views of the rows label them for each other.

    For few labels and two kinds of columns that each tell the classes apart, such as the features
    of a picture and of its caption. It predicts by the product of the two views' probabilities.

    Parameters
    ----------
    estimator : classifier or None
        For each view, as in `SelfTrainingClassifier`.
    views : [columns, columns] or None
        Each is a list of positions or of a frame's column names, a mask, a slice, or a slice as
        text, such as "0:64". By default each view lacks another random quarter of the columns, and
        the curriculum's last round fits one classifier to all columns, which then predicts.
    criterion : "curriculum" or "pool"
        "curriculum" is that of `SelfTrainingClassifier`, for the rows on which both views agree.
        "pool" is Blum and Mitchell's (1998): in each round, each view labels its surest rows of a
        small pool, one for the rarest class and in proportion for the others. A weak view can then
        mislead a strong one.
    pool_size : int
        For "pool".
    max_iter : int or None
        The most rounds. The curriculum takes at most 10.
    unlabelled : "auto", None or a label
        As in `LabelPropagation`.
    random_state : int, RandomState or None

    Attributes
    ----------
    estimators_ : two classifiers
    views_ : two arrays
        The positions of the columns that each reads.
    transduction_ : array (n_samples,)
        The given label of each training row, else the prediction.
    classes_, n_iter_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **PseudoLabelClassifier._allowed,
        "views": VIEWS,
        "criterion": one_of("curriculum", "pool"),
        "pool_size": integer(1),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        views: Any = None,
        criterion: str = "curriculum",
        pool_size: int = 75,
        max_iter: int | None = 30,
        unlabelled: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.views = views
        self.criterion = criterion
        self.pool_size = pool_size
        self.max_iter = max_iter
        self.unlabelled = unlabelled
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Fit each view to the given labels, then in rounds to pseudo-labels too."""
        source, rng = self._training_rows(X, y), self._generator()
        if self.views is None:
            self.views_ = random_views(2, _PARTS, source.n_features, rng)
        else:
            names = getattr(self, "feature_names_in_", None)
            self.views_ = [view_columns(view, source.n_features, names) for view in self.views]
        rows, pupils = source.hold_if_fits(), self._learners(self.views_, rng)
        if self.criterion == "curriculum":
            finalists = self._learners([None], rng) if self.views is None else pupils
            members = self._teach(rows, pupils, finalists, rng)
        else:
            loop = self._rounds()
            members = co_train(
                rows, len(self.classes_), pupils, self.pool_size, loop, small_seed(rng)
            )
            self._jury, self.n_iter_ = Jury(members), len(loop)
        self.estimators_ = [member.estimator for member in members]
        self._transduce(source)
        return self
