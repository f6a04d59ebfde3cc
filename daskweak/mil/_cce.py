from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.bags import codebooks
from daskweak._algorithms.bags.instance_features import instance_scaling
from daskweak._algorithms.bags.occupancy import Occupancy
from daskweak._algorithms.centers import kmeans
from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._base import fitting
from daskweak._base.bags import BaseBagClassifier
from daskweak._base.class_weights import require_two_classes
from daskweak._base.learners import ESTIMATOR, Learner, chosen_estimator
from daskweak._base.parameters import AUTO, BOOLEAN, RANDOM_STATE, Allowed, integer
from daskweak._base.predictors import Predictor
from daskweak._engine import new_seed, open_rows, session, warn
from daskweak._engine.blocks import unique_name
from daskweak._kernels.matrices import frozen
from daskweak._types import Float64s, Values
from daskweak.linear_model import LinearClassifier

_N_SIZES, _FEWEST_CLUSTERS, _MOST_CLUSTERS = 15, 20, 256
_SATURATED = 0.9  # the share of bits that are set
_SIZES = Allowed(
    "a list of positive integers",
    lambda sizes: (
        isinstance(sizes, list | tuple | range | np.ndarray)
        and len(sizes) > 0
        and all(map(integer(1).contains, sizes))
    ),
)


def _vote(occupancy: Occupancy, members: Sequence[Predictor], packed: Values) -> Float64s:
    votes = np.zeros((len(packed), members[0].n_classes))
    for member, bits in zip(members, occupancy.bits(packed), strict=True):
        probabilities = member.probabilities(frozen(bits, np.float64))
        votes[np.arange(len(packed)), probabilities.argmax(axis=1)] += 1
        votes += probabilities / (2 * len(members))
    return votes / (len(members) + 0.5)


class CCE(BaseBagClassifier):
    """A vote of classifiers that see which clusters of instances a bag has.

    For classes that depend on a combination of kinds of instances, not on one. Each member
    clusters the instances by k-means, with its own number of clusters, and describes a bag by a
    bit for each cluster. Large bags have an instance in nearly every cluster, and suit
    `BagClassifier` better.

    A fit is three passes: the features' spreads, a sample for the centres, and the bits of all
    members. The client holds those bits for at most `max_bags` bags.

    Parameters
    ----------
    estimator : classifier or None
        Learns from the bits. By default a linear SVM that weighs the classes alike.
    n_clusters : list of int, or "auto"
        One for each member. "auto" is 15 sizes from 20 to twice the number of bags, at most 256.
    max_bags : int
        With more bags, it learns from a sample of so many that keeps rare classes whole.
    standardize : bool
        Scale each feature by its spread in the training bags.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : array (n_classes,)
    cluster_centers_ : list of arrays (n_clusters, n_features)
    estimators_ : list of fitted classifiers

    References
    ----------
    Zhou and Zhang (2007), Solving multi-instance problems with classifier ensemble based on
    constructive clustering.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "estimator": ESTIMATOR,
        "n_clusters": AUTO | integer(1) | _SIZES,
        "max_bags": integer(2),
        "standardize": BOOLEAN,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_clusters: Sequence[int] | int | str = "auto",
        max_bags: int = 50_000,
        standardize: bool = True,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_clusters = n_clusters
        self.max_bags = max_bags
        self.standardize = standardize
        self.random_state = random_state

    @fitting
    def fit(self, bags: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from bags and their labels, by default `bags.labels`.

        A bag of weight w counts as w copies.
        """
        bags = self._training_bags(bags)
        codes = self._learn_classes(self._bag_labels(bags, y), len(bags))
        weights = self._bag_weights(sample_weight, len(bags))
        require_two_classes(self.classes_, totals_by_class(codes, weights, len(self.classes_)))
        rng = self._generator()
        if len(bags) > self.max_bags:
            bags, codes, weights = self._at_most(self.max_bags, bags, codes, weights, new_seed(rng))
        rows = self._bag_rows(bags)
        sizes = self._sizes(int(np.count_nonzero(weights)), int(bags.sizes[weights > 0].sum()))
        kmeans.require_room(rows.rows, max(sizes), "n_clusters")
        rows = rows.hold_if_fits()
        scaling = instance_scaling(rows, weights, self.standardize)
        drawn = codebooks.draw_scaled(rows, scaling, max(sizes), rng, weights)
        self._occupancy = Occupancy(scaling, [codebooks.cluster(drawn, k, rng) for k in sizes])

        svm = LinearClassifier(
            "squared_hinge", standardize=False, class_weight="balanced", tol=1e-3
        )
        learner = Learner(chosen_estimator(self.estimator, svm), self.classes_, new_seed(rng))
        self._members, sparsest = [], 1.0
        for bits in self._occupancy.bits(rows.reduce(self._occupancy.reduction)):
            table = open_rows(bits.astype(np.float32), codes, weights, local=True)
            self._members.append(learner.fit(table.hold_if_fits()))
            sparsest = min(sparsest, bits.mean())
        if sparsest > _SATURATED and bags.sizes.mean() > max(sizes):
            warn(
                "These bags are so large that they have instances in nearly all clusters, which "
                "leaves CCE little to tell them apart. Use BagClassifier."
            )
        self.cluster_centers_ = [
            codebooks.unscaled(own, scaling) for own in self._occupancy.centers
        ]
        self.estimators_ = [member.estimator for member in self._members]
        return self

    def decision_function(self, bags: Any) -> Float64s:
        """Each class's share of the votes; for two classes, the lead of `classes_[1]`.

        The members' mean probabilities count as less than one more vote, which settles ties.
        """
        shares = self._shares(bags)
        return shares[:, 1] - shares[:, 0] if len(self.classes_) == 2 else shares

    def predict(self, bags: Any) -> Values:
        """The class of each bag, by a majority of the members."""
        codes = self._shares(bags).argmax(axis=1)
        return self.classes_[codes]

    def _shares(self, bags: Any) -> Float64s:
        bags = self._new_bags(bags)
        occupancy, width = self._occupancy, len(self.classes_)
        with session("CCE.predict"):
            packed = self._bag_rows(bags).to_array(occupancy.reduction, np.uint8, occupancy.n_bytes)
            return packed.map_blocks(
                partial(_vote, occupancy, self._members),
                chunks=(packed.chunks[0], (width,)),
                meta=np.empty((0, width)),
                name=unique_name(_vote),
            ).compute()

    def _sizes(self, n_bags: int, n_instances: int) -> list[int]:
        if AUTO.contains(self.n_clusters):
            most = min(2 * n_bags, _MOST_CLUSTERS, n_instances)
            return np.linspace(min(_FEWEST_CLUSTERS, most), most, _N_SIZES, dtype=int).tolist()
        sizes = np.ravel(self.n_clusters).tolist()
        if max(sizes) > n_instances:
            raise ValueError(
                f"n_clusters={max(sizes)} is more than the {n_instances} instances. Lower it."
            )
        return sizes
