from math import ceil
from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms import nystrom
from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.hausdorff import scratch_of_comparing
from daskweak._algorithms.bags.instance_features import hold_instances, instance_scaling
from daskweak._algorithms.bags.mimlsvm import (
    SAMPLE_ROWS,
    MedoidSvms,
    find_medoids,
    require_distances,
)
from daskweak._base import fitting
from daskweak._base.parameters import (
    AUTO,
    BOOLEAN,
    POSITIVE,
    RANDOM_STATE,
    Allowed,
    chosen,
    integer,
)
from daskweak._data.bags import Bags
from daskweak._engine import new_seed
from daskweak._types import Float64s
from daskweak.multilabel._base import BaseMultiLabelBags

_MEDOID_SHARE, _MOST_MEDOIDS = 0.2, 500


class MIMLSVM(BaseMultiLabelBags):
    """An SVM for each label, on a bag's Hausdorff distances to some typical bags.

    For small bags with sets of labels, where the bag as a whole shows them, such as the regions of
    a picture. A bag gets every label that scores above 0, or else its top one.

    Three passes: for the columns' moments, for a sample of bags that gives the medoids, and for the
    distances. The last compares every instance with each of the medoids', up to 32,768, and a bag
    must fit in a worker. The workers then hold `n_medoids` numbers for each bag, and more bags
    than the memory budget allows are refused.

    Parameters
    ----------
    n_medoids : int or "auto"
        "auto" is a fifth of the bags, and at most 500. There are no more than the sample has bags.
    C : float
        The weight of the squared hinge loss. Smaller values regularise more.
    gamma : float or "auto"
        Of exp(−γρ²) between two bags' rows of distances. "auto" is 1 over the median ρ².
    n_landmarks : int
        Bags drawn to approximate that kernel, which is exact if there are no more.
    standardize : bool
        Scale each feature by its spread in the training bags, and not all by a common one.
    random_state : int, RandomState or None
        Draws the sample, the first medoids and the landmarks.

    Attributes
    ----------
    classes_ : array (n_labels,)
        The labels' names, or 0, 1, ...; or the classes, if y has one a bag.
    multilabel_ : bool
        Whether y was a matrix.
    medoid_indices_ : array
        The medoids' positions among the training bags.
    gamma_ : float

    References
    ----------
    Zhou and Zhang (2006), Multi-instance multi-label learning with application to scene
    classification.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_medoids": AUTO | integer(1),
        "C": POSITIVE,
        "gamma": AUTO | POSITIVE,
        "n_landmarks": integer(1),
        "standardize": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _bag_positions = ("medoid_indices_",)

    def __init__(
        self,
        n_medoids: int | str = "auto",
        *,
        C: float = 1.0,
        gamma: float | str = "auto",
        n_landmarks: int = 256,
        standardize: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_medoids = n_medoids
        self.C = C
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.standardize = standardize
        self.random_state = random_state

    @fitting
    def fit(self, bags: Any, y: Any = None) -> Self:
        """Learn from bags and a matrix of 0 and 1 with a row for each, by default `bags.labels`."""
        bags = self._training_bags(bags)
        Y = self._learn_bag_labels(bags, y)
        k = chosen(self.n_medoids) or min(ceil(_MEDOID_SHARE * len(bags)), _MOST_MEDOIDS)
        nystrom.require_room(len(bags), self.n_landmarks)
        require_distances(self._bag_rows(bags), k)
        n_others = min(int(k * bags.sizes.mean()), SAMPLE_ROWS)
        instances, rng = hold_instances(self._compared_rows(bags, n_others), 0), self._generator()
        scaling = instance_scaling(instances, np.ones(len(bags)), self.standardize)
        medoids, self.medoid_indices_ = find_medoids(instances, scaling, k, new_seed(rng))
        self._svms = MedoidSvms.fit(
            instances, Y, medoids, self.C, chosen(self.gamma), self.n_landmarks, new_seed(rng)
        )
        self._fallbacks = np.asarray(Y.any(axis=0)) if Y.any(axis=1).all() else None
        self.gamma_ = self._svms.features.nystrom.gamma
        return self

    def _bag_scores(self, bags: Bags) -> Float64s:
        return self._svms.scores(self._compared_rows(bags, len(self._svms.medoids.bags.X)))

    def _compared_rows(self, bags: Bags, n_others: int) -> BagRows:
        return self._bag_rows(bags, scratch_of_comparing(n_others, self.n_features_in_))
