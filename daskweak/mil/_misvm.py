from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms import nystrom
from daskweak._algorithms.bags import misvm
from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.concepts import Concepts
from daskweak._algorithms.bags.instance_features import hold_instances, rbf_features
from daskweak._algorithms.bags.working_sets import WorkingSetLearner, working_size
from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._algorithms.rbf_features import RbfFeatures
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._base import fitting
from daskweak._base.class_weights import class_weights
from daskweak._base.parameters import (
    AUTO,
    BOOLEAN,
    NOT_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    Allowed,
    chosen,
    integer,
    one_of,
)
from daskweak._data.bags import Bags
from daskweak._engine import new_seed, sample
from daskweak._types import Bools, Float64s
from daskweak.mil._concept_classifier import ConceptClassifier


class MISVM(ConceptClassifier):
    """A support vector machine that learns which instances make a bag positive.

    For bags that owe their label to a few of their instances, such as slides with some tumour
    tiles, and when you want to see those instances. A bag's score is its top instance's.

    Each round finds the top instances in one pass, and solves a linear SVM in a few more. Beyond
    65,536 instances it solves that on the client, for a working set of those near the margin, and a
    round is two passes. The client also holds a few numbers for each bag.

    Parameters
    ----------
    formulation : "bag" or "instance"
        "bag" is MI-SVM, where a positive bag counts by its top instance alone. "instance" is
        mi-SVM, which labels all its instances, and suits bags with many positive ones.
    kernel : "rbf" or "linear"
    C : float
        The weight of the squared hinge loss. Smaller values regularise more.
    gamma : float or "auto"
        Of exp(−γρ²), after standardising. "auto" is 1 over the median ρ² between instances.
    n_landmarks : int
        Instances drawn to approximate the RBF kernel, which is exact if there are no more.
    standardize : bool
        Scale each feature by its spread in the training bags.
    negative_class : "auto", a class, or None
        The class whose bags have no telling instance, such as "normal". With labels 0 and 1, −1 and
        1, or False and True, "auto" makes `classes_[1]` the positive class. With any others it
        tries each class as the positive one; if of two neither fits clearly better, it takes
        `classes_[1]` and warns. None gives each of more than two classes instances of its own.
    class_weight : "balanced" or None
        "balanced" gives the positive bags and the others the same total weight.
    tol : float
        Stop when a round lowers the objective by at most this share of it.
    max_iter : int
        The most rounds.
    random_state : int, RandomState or None
        Draws the landmarks.

    Attributes
    ----------
    classes_ : array (n_classes,)
    negative_class_ : a class, or None
    gamma_ : float, or None for the linear kernel
    n_iter_, converged_
    history_ : array (n_iter_,)
        The objective after each round, summed over the classes.

    References
    ----------
    Andrews, Tsochantaridis and Hofmann (2002), Support vector machines for multiple-instance
    learning.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "formulation": one_of(*misvm.FORMULATIONS),
        "kernel": one_of("rbf", "linear"),
        "C": POSITIVE,
        "gamma": AUTO | POSITIVE,
        "n_landmarks": integer(1),
        "standardize": BOOLEAN,
        "class_weight": one_of("balanced", None),
        "tol": NOT_NEGATIVE,
        "max_iter": integer(1),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        formulation: str = "bag",
        *,
        kernel: str = "rbf",
        C: float = 1.0,
        gamma: float | str = "auto",
        n_landmarks: int = 256,
        standardize: bool = True,
        negative_class: Any = "auto",
        class_weight: str | None = "balanced",
        tol: float = 1e-3,
        max_iter: int = 50,
        random_state: Any = None,
    ) -> None:
        self.formulation = formulation
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.standardize = standardize
        self.negative_class = negative_class
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    @fitting
    def fit(self, bags: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from bags and their labels, by default `bags.labels`.

        A bag of weight w counts as w copies.
        """
        bags, codes, weights = self._training_set(bags, y, sample_weight)
        features, learner = self._learner(bags, weights)
        found, negative = self._learn_concepts(
            codes, lambda positive: learner.learn(positive, self._balanced(positive, weights))
        )
        self._concepts = Concepts.of(features, [concept.model for concept in found], negative)
        self.gamma_ = None if features is None else features.nystrom.gamma
        self._report_rounds([concept.loop for concept in found])
        return self

    def _n_derived(self, bags: Bags) -> int:
        return min(self.n_landmarks, bags.instances.shape[0]) if self.kernel == "rbf" else 0

    def _learner(self, bags: Bags, weights: Float64s) -> tuple[RbfFeatures | None, misvm.Learner]:
        n_derived, features = self._n_derived(bags), None
        nystrom.require_room(bags.instances.shape[0], n_derived)
        size = working_size(len(bags.instances), self.n_features_in_, n_derived)
        n_held = 0 if size else n_derived
        instances = hold_instances(self._bag_rows(bags, n_held), n_held)
        if self.kernel == "rbf":
            seed = new_seed(self._generator())
            features = rbf_features(
                instances, weights, self.n_landmarks, chosen(self.gamma), self.standardize, seed
            )
        if features is not None and size:
            # The features' scaling only conditions the solver, so a sample's will do.
            columns = sample(instances.weighted(weights), size // 8, seed).rows()
            columns = columns.transform(features, n_features=features.nystrom.rank)
        else:
            if features is not None:
                instances = BagRows(features.of(instances.rows), instances.offsets)
            columns = instances.weighted(weights)
        scaling = columns.reduce(ColumnMoments.of).scaling()
        objective = misvm.svm_objective(scaling, self.standardize and features is None, self.C)
        settings = objective, features is not None, self.formulation, self.max_iter, self.tol
        if size:
            return features, WorkingSetLearner(instances, *settings, features, size)
        return features, misvm.Learner(instances, *settings)

    def _balanced(self, positive: Bools, weights: Float64s) -> Float64s:
        sides = class_weights(
            self.class_weight, np.arange(2), totals_by_class(positive, weights, 2)
        )
        return weights * sides[positive.astype(int)]
