from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.partly_labelled import transduction
from daskweak._algorithms.taxonomy.fris_tdr import choose_stolps, draw_pool
from daskweak._algorithms.taxonomy.stolps import Stolps
from daskweak._base import fitting
from daskweak._base.distances import learn_metric
from daskweak._base.parameters import NOT_NEGATIVE, Allowed
from daskweak._base.stolps import STOLP_PARAMETERS, StolpEstimator
from daskweak._engine import map_rows, new_seed
from daskweak._types import Float64s, Matrix, Values
from daskweak.semi_supervised._base import SemiSupervisedClassifier

# For Gaussian rows, about the root mean square distance to their mean. Any nearer, and in many
# dimensions the virtual rival hides the real ones.
_RIVAL_SHARE = 0.7


class FrisTDR(SemiSupervisedClassifier, StolpEstimator):
    """FRiS-TDR: a few real rows, labelled or not, as the prototypes of each class.

    For a small model whose every prediction can be traced to an example, and for labels of which
    some are wrong. Starting from one for each class, it adds the prototype that most raises the
    mean rival similarity (FRiS), which draws borders away from where rows are dense.

    Prototypes are chosen from a sample that favours labelled rows, and whose distances are all
    held: 8 · max_samples² bytes. That takes two passes, and `quality_` one.

    Parameters
    ----------
    rival_distance : float or "auto"
        r*, the distance to a virtual rival that every row has. "auto" is 0.7 of the median distance
        between rows.
    metric : "euclidean", "seuclidean", "cosine", "manhattan", "hamming" or "potential"
        With "hamming", X may have text and categorical columns.
    metric_params : dict or None
        Column weights `w`, and the potential function's `gamma`.
    tol : float
        The least gain in mean FRiS for which a prototype is added. Raise it for fewer.
    max_prototypes : int
        The most, unless there are more classes.
    max_samples : int
        The size of the sample. With no more rows in X, the search is exact and not random.
    unlabelled : "auto", None or a label
        As in `LabelPropagation`.
    random_state : int, RandomState or None

    Attributes
    ----------
    prototypes_ : array (n_prototypes, n_features)
    prototype_indices_, prototype_labels_ : arrays (n_prototypes,)
        Their row numbers in X, and their classes.
    transduction_ : array (n_samples,)
        y, with the nearest prototype's class where it has none. For dask input, a lazy recipe.
    quality_ : float
        The mean FRiS of all rows to their class in `transduction_`.
    history_ : array
        The criterion on the sample, at the start and with each further prototype.
    classes_, labelled_, rival_distance_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**STOLP_PARAMETERS, "tol": NOT_NEGATIVE}

    def __init__(
        self,
        *,
        rival_distance: float | str = "auto",
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        tol: float = 2e-4,
        max_prototypes: int = 256,
        max_samples: int = 3072,
        unlabelled: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.rival_distance = rival_distance
        self.metric = metric
        self.metric_params = metric_params
        self.tol = tol
        self.max_prototypes = max_prototypes
        self.max_samples = max_samples
        self.unlabelled = unlabelled
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Choose the prototypes, and with them the labels that y lacks."""
        X = self._training_matrix(X)
        source = self._rows(X, self._learn_classes(y, X.shape[0]))
        rows, n_classes = source.hold_if_fits(), len(self.classes_)
        metric = learn_metric(self.metric, self.metric_params, rows)
        pool = draw_pool(metric, rows, n_classes, self.max_samples, new_seed(self._generator()))
        r_star = self._rival_distance(pool, _RIVAL_SHARE)
        stolps, codes, loop = choose_stolps(pool, n_classes, r_star, self.max_prototypes, self.tol)
        self._keep_stolps(pool, stolps, codes, rows)
        self.prototype_labels_, self.history_ = self.classes_[codes], np.array(loop.history)
        self.transduction_ = transduction(source, self._stolps.codes, self.classes_)
        return self

    def predict(self, X: Any) -> Any:
        """The class of the nearest prototype."""
        X = self._new_matrix(X)
        return map_rows(partial(_labels, self._stolps, self.classes_), X, self.classes_.dtype)

    def decision_function(self, X: Any) -> Any:
        """Each row's FRiS to each class, from −1 to 1. With two classes, to the second alone."""
        X, n_classes = self._new_matrix(X), len(self.classes_)
        if n_classes == 2:
            return map_rows(partial(_second_score, self._stolps), X, np.float64)
        return map_rows(self._stolps.scores, X, np.float64, n_classes)


def _labels(stolps: Stolps, classes: Values, X: Matrix) -> Values:
    return classes[stolps.codes(X)]


def _second_score(stolps: Stolps, X: Matrix) -> Float64s:
    return stolps.scores(X)[:, 1]
