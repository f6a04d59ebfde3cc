from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms import partly_labelled
from daskweak._algorithms.trees.landmarks import Landmarks
from daskweak._algorithms.trees.spanning import minimum_spanning_tree
from daskweak._base import fitting
from daskweak._base.parameters import Allowed
from daskweak._base.trees import TREE_PARAMETERS, TreeEstimator, at_leaves
from daskweak._engine import Rows, Sample, map_rows, new_seed, take
from daskweak._kernels.matrices import dense
from daskweak.semi_supervised._base import SemiSupervisedClassifier


class TaxonomicClassifier(SemiSupervisedClassifier, TreeEstimator):
    """The taxonomic decision rule: classes grow from their labels along the minimum spanning tree.

    For classes of any shape with gaps between them, from as little as one label each. It has
    nothing to tune. Where classes touch, or noise bridges their gap, prefer `LabelPropagation`.

    Edges join their sides, shortest first, unless those have different classes. So a row gets the
    class of the label that it can reach with the shortest longest step.

    The landmarks are held in the client's memory and in the model. An exact fit is one pass; a
    sample takes two, and `transduction_` another.

    Parameters
    ----------
    metric : "euclidean", "seuclidean", "cosine", "manhattan", "hamming" or "potential"
        As in `daskweak.metrics.pairwise_distances`. "hamming" takes text and categories too.
    metric_params : dict or None
        The settings `w` and `gamma` of the metric.
    n_landmarks : int or "auto"
        As in `Krab`. A sample favours labelled rows, class by class.
    unlabelled : "auto", None or a label
        As in `LabelPropagation`.
    random_state : int, RandomState or None
        For the sample.

    Attributes
    ----------
    transduction_ : array (n_samples,)
        The class of each training row; a labelled one keeps its own. Lazy for dask input.
    labelled_ : array (n_samples,)
    exact_ : bool
        Whether the tree is on all rows.
    classes_
    """

    _allowed: ClassVar[dict[str, Allowed]] = TREE_PARAMETERS

    def __init__(
        self,
        *,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_landmarks: int | str = "auto",
        unlabelled: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.metric = metric
        self.metric_params = metric_params
        self.n_landmarks = n_landmarks
        self.unlabelled = unlabelled
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Span the rows with a tree, and spread the labels along it."""
        X = self._training_matrix(X)
        given = self._rows(X, self._learn_classes(y, X.shape[0]))
        rows = self._coordinates(given)
        chosen = self._chosen(rows)
        self._landmarks = Landmarks(self._metric, dense(chosen.X))
        tree = minimum_spanning_tree(self._landmarks.points, self._metric)
        self._codes = tree.spread(np.asarray(chosen.y))
        if self.exact_:
            self.transduction_ = at_leaves(self.classes_[self._codes], self._leaves(rows, X))
        else:
            guess = self._landmarks.lookup(self._codes)
            self.transduction_ = partly_labelled.transduction(given, guess, self.classes_)
        return self

    def predict(self, X: Any) -> Any:
        """The class of each row's nearest landmark: in an exact fit, its nearest training row."""
        X = self._new_matrix(X)
        return at_leaves(self.classes_, map_rows(self._landmarks.lookup(self._codes), X, np.int32))

    def _chosen(self, rows: Rows) -> Sample:
        size = self._spanning_size(rows)
        if self.exact_:
            return take(rows, np.arange(size))
        rows, n_classes = rows.hold_if_fits(), len(self.classes_)
        counts = rows.reduce(partly_labelled.label_counts, n_classes)
        drawn = partly_labelled.sample_with_labels(rows, counts, size, new_seed(self._generator()))
        if len(np.setdiff1d(np.arange(n_classes), np.asarray(drawn.y))):
            raise ValueError(
                f"A sample of {size} rows misses some of the {n_classes} classes. "
                "Raise n_landmarks."
            )
        return drawn
