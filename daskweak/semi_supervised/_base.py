from typing import Any

from daskweak._base import Classifier, labels
from daskweak._engine import warn


class SemiSupervisedClassifier(Classifier):
    """A classifier whose y has unlabelled rows, in `fit` and in `score`."""

    unlabelled: Any

    def _learn_classes(self, y: Any, n_rows: int) -> Any:
        y = self._labels(y, n_rows)
        self.classes_ = labels.find_labelled_classes(y, self.unlabelled)
        if len(self.classes_) == 1:
            warn(
                f"y has labels of one class only, {self.classes_.item(0)!r}, so no row can get "
                "another. Label some rows of a second class."
            )
        codes = labels.encode(y, self.classes_)
        self.labelled_ = codes != labels.UNLABELLED
        return codes

    def _scored(self, y: Any) -> Any:
        present = labels.find_labelled_classes(y, self.unlabelled, known=self.classes_)
        return labels.encode(y, present) != labels.UNLABELLED
