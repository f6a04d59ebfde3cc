from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.citations import Citations, citing_radii
from daskweak._algorithms.bags.hausdorff import MAXIMAL, BagSet, scratch_of_comparing
from daskweak._algorithms.bags.instance_features import hold_instances, instance_scaling
from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._base import fitting
from daskweak._base.bags import BaseBagClassifier
from daskweak._base.class_weights import require_two_classes
from daskweak._base.parameters import BOOLEAN, Allowed, chosen, integer, one_of
from daskweak._data.bags import Bags
from daskweak._engine import session
from daskweak._types import Float64s, Values
from daskweak.mil._concept_classifier import known_negative

MOST_INSTANCES, MOST_VALUES = 500_000, 2**25


class CitationKNN(BaseBagClassifier):
    """A vote of the nearest bags, and of the bags that have the new one among their nearest.

    For up to some thousands of bags, whose instances are best compared by their distance.

    Every instance is compared with every other, so the time is quadratic, and the model and each
    worker hold all training instances. It refuses more than 500,000 of them, or 2²⁵ values.
    Prediction is one pass over any number of bags, each of which must fit in a worker.

    Parameters
    ----------
    n_references : int
        The nearest training bags that vote.
    n_citers : int
        A training bag also votes if the new one would be among its `n_citers` nearest.
    rank : int or "max"
        Of the Hausdorff distance. With 1, two bags are as near as their nearest instances. With k,
        each needs k instances that near to the other bag, and with "max" all of them.
    standardize : bool
        Scale each feature by its spread in the training bags.
    negative_class : "auto" or a class
        The class that wins a tied vote. "auto" is 0, −1 or False against 1 or True; with other
        labels the nearest reference decides.

    Attributes
    ----------
    classes_ : array (n_classes,)
    negative_class_ : a class, or None

    References
    ----------
    Wang and Zucker (2000), Solving the multiple-instance problem: a lazy learning approach.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_references": integer(1),
        "n_citers": integer(0),
        "rank": integer(1) | one_of("max"),
        "standardize": BOOLEAN,
    }

    def __init__(
        self,
        n_references: int = 2,
        n_citers: int = 4,
        *,
        rank: int | str = 1,
        standardize: bool = True,
        negative_class: Any = "auto",
    ) -> None:
        self.n_references = n_references
        self.n_citers = n_citers
        self.rank = rank
        self.standardize = standardize
        self.negative_class = negative_class

    @fitting
    def fit(self, bags: Any, y: Any = None) -> Self:
        """Learn from bags and their labels, by default `bags.labels`."""
        bags = self._training_bags(bags)
        n_rows, n_features = bags.instances.shape
        if n_rows > (most := min(MOST_INSTANCES, MOST_VALUES // n_features)):
            raise ValueError(
                f"CitationKNN compares every pair of instances, and takes at most {most:,} with "
                f"{n_features} features; these bags have {n_rows:,}. Use BagClassifier or CCE, "
                "whose time is proportional to the instances, or select fewer bags."
            )
        codes = self._learn_classes(self._bag_labels(bags, y), len(bags))
        require_two_classes(self.classes_, totals_by_class(codes, None, len(self.classes_)))
        negative = known_negative(self.classes_, self.negative_class)
        rank = chosen(self.rank) or MAXIMAL
        instances = hold_instances(self._compared_rows(bags, n_rows), 0)
        scaling = instance_scaling(instances, np.ones(len(bags)), self.standardize)
        training = BagSet.of(instances).scaled(scaling, instances.rows.dtype)
        radii = citing_radii(instances, training, self.n_citers, rank)
        self._citations = Citations(
            scaling, training, codes, radii, self.n_references, rank, negative
        )
        self.negative_class_ = None if negative is None else self.classes_.item(negative)
        return self

    def decision_function(self, bags: Any) -> Float64s:
        """Each class's share of the votes; for two classes, that of `classes_[1]` less a half."""
        shares = self._shares(bags)
        return shares[:, 1] - 0.5 if len(self.classes_) == 2 else shares

    def predict(self, bags: Any) -> Values:
        """The class of each bag."""
        codes = self._shares(bags).argmax(axis=1)
        return self.classes_[codes]

    def _shares(self, bags: Any) -> Float64s:
        bags = self._new_bags(bags)
        with session("CitationKNN.predict"):
            n_others = len(self._citations.training.X)
            return self._citations.shares(self._compared_rows(bags, n_others))

    def _compared_rows(self, bags: Bags, n_others: int) -> BagRows:
        return self._bag_rows(bags, scratch_of_comparing(n_others, self.n_features_in_))
