from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold, StratifiedKFold

from daskweak._base.labelled import Labelled, count_rows
from daskweak._base.parameters import BOOLEAN, RANDOM_STATE, Allowed, check_parameters, integer
from daskweak._types import Ints


class SemiSupervisedKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows. Every unlabelled row is in every training set.

    `split` gives row numbers, for scikit-learn's `cross_val_score` and `GridSearchCV`.
    `split_labels` gives the same folds by hiding labels, for data of any size. With `groups`, the
    labelled rows of a group are held out together.

    Parameters
    ----------
    n_splits : int
        Each class needs at least this many labelled rows.
    shuffle : bool
        Shuffle each class's rows first. Otherwise a fold holds a run of them.
    unlabelled : "auto", None or a label
        As in the estimator: missing values in y are always unlabelled. "auto" adds -1, unless the
        labels are exactly -1 and +1; None adds nothing; any other value adds itself.
    random_state : int, RandomState or None
        For `shuffle`.
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_splits": integer(2),
        "shuffle": BOOLEAN,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = False,
        unlabelled: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.unlabelled = unlabelled
        self.random_state = random_state
        check_parameters(type(self).__name__, vars(self), self._allowed)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """For each fold, the numbers of the training rows and of the test rows, in memory."""
        n_rows = count_rows(X)
        for held_out in self._folds(self._labelled(y, groups, n_rows)):
            yield np.delete(np.arange(n_rows), held_out), held_out

    def split_labels(self, y: Any, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        """For each fold, y without the held-out labels, and y with only those.

        Fit on all of X, or on its graph, with the first, and score with the second. Both are lazy
        if y is, and only the labelled rows' numbers come to the client. A hidden label looks like
        y's first unlabelled row, or is missing if there is none.
        """
        labelled = self._labelled(y, groups, None)
        for held_out in self._folds(labelled):
            kept = np.setdiff1d(labelled.numbers, held_out, assume_unique=True)
            yield labelled.showing(kept), labelled.showing(held_out)

    def _labelled(self, y: Any, groups: Any, n_rows: int | None) -> Labelled:
        if y is None:
            raise ValueError(f"{type(self).__name__} needs y, to tell which rows are labelled.")
        return Labelled.of(y, groups, self.unlabelled, count_rows(y) if n_rows is None else n_rows)

    def _folds(self, labelled: Labelled) -> list[Ints]:
        """The numbers of each fold's rows, ascending."""
        codes, groups, names = labelled.codes, labelled.groups, labelled.classes.tolist()
        sizes = np.bincount(codes)
        if sizes.min() < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} needs that many labelled rows of each class, but class "
                f"{names[sizes.argmin()]!r} has {sizes.min()}. Label more rows"
                + (f", or lower n_splits to {sizes.min()}." if sizes.min() > 1 else ".")
            )
        if groups is not None and groups.max() + 1 < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} needs labelled rows in that many groups, but they are "
                f"in {groups.max() + 1}. Label rows of more groups, or lower n_splits."
            )
        splitter = (StratifiedKFold if groups is None else StratifiedGroupKFold)(
            self.n_splits,
            shuffle=bool(self.shuffle),
            random_state=self.random_state if self.shuffle else None,
        )
        folds = [test for _, test in splitter.split(codes, codes, groups)]
        for fold in folds:
            if (emptied := np.bincount(codes[fold], minlength=len(sizes)) == sizes).any():
                raise ValueError(
                    f"One fold holds out every label of class {names[emptied.argmax()]!r}, so no "
                    "model could learn it. Label rows of that class in more groups."
                )
        return [labelled.numbers[fold] for fold in folds]
