from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from daskweak._algorithms.bags import misvm
from daskweak._algorithms.bags.concepts import Concepts, find_negative
from daskweak._algorithms.bags.instance_features import hold_instances, rbf_features
from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._algorithms.rbf_features import RbfFeatures
from daskweak._base import fitting
from daskweak._base.bags import BaseBagClassifier
from daskweak._base.class_weights import class_weights, require_two_classes
from daskweak._base.parameters import (
    AUTO,
    BOOLEAN,
    NOT_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    Allowed,
    integer,
    one_of,
)
from daskweak._data.bags import Bags
from daskweak._engine import new_seed, session, warn
from daskweak._types import Bools, Float64s, Values


class MISVM(BaseBagClassifier):
    """A support vector machine that learns which instances make a bag positive.

    For bags that owe their label to a few of their instances, such as slides with some tumour
    tiles, and when you want to see those instances. A bag's score is its top instance's.

    Each round finds the top instances in one pass, and solves a linear SVM in a few more. With the
    RBF kernel it keeps `n_landmarks` features for each instance if there is room, and otherwise
    computes them in every pass. The client holds a few numbers for each bag.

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
        bags = self._training_bags(bags)
        codes = self._learn_classes(self._bag_labels(bags, y), len(bags))
        weights = self._bag_weights(sample_weight, len(bags))
        self._require_every_class(totals_by_class(codes, weights, len(self.classes_)))
        negative = self._known_negative()
        features, learner = self._learner(bags, weights)
        found = {
            code: learner.learn(codes == code, self._balanced(codes == code, weights))
            for code in range(len(self.classes_))
            if code != negative
        }
        if negative is None and self.negative_class is not None:
            negative = self._likeliest_negative(found)
            found = {code: concept for code, concept in found.items() if code != negative}
        self._concepts = Concepts.of(features, [one.model for one in found.values()], negative)
        self.negative_class_ = None if negative is None else self.classes_.item(negative)
        self.gamma_ = None if features is None else features.nystrom.gamma
        loop = misvm.joint_loop([concept.loop for concept in found.values()])
        self.n_iter_, self.converged_ = len(loop), loop.converged
        self.history_ = np.array(loop.history)
        loop.warn_unless_converged()
        return self

    def decision_function(self, bags: Any) -> Float64s:
        """For two classes, (n_bags,) and above 0 for `classes_[1]`; else (n_bags, n_classes).

        That is scikit-learn's convention, which its scorers rely on. So where `classes_[1]` is the
        negative class, this is minus the top instance's score.
        """
        scores = self._bag_scores(bags)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, bags: Any) -> Values:
        """The class of each bag."""
        codes = self._bag_scores(bags).argmax(axis=1)
        return self.classes_[codes]

    def instance_scores(self, bags: Any) -> Any:
        """A score for each row of `bags.instances`: lazy for `Bags`, NumPy for a list.

        For two classes it is above 0 for instances of the positive class, whichever that is. For
        more it has a column for each class.
        """
        check_is_fitted(self)
        width = None if len(self.classes_) == 2 else len(self.classes_)
        return self._map_instances(self._concepts.instance_scores, bags, np.float64, width)

    def predict_instances(self, bags: Any) -> Any:
        """The class of each row of `bags.instances`: lazy for `Bags`, NumPy for a list."""
        check_is_fitted(self)
        labels = partial(self._concepts.instance_labels, self.classes_)
        return self._map_instances(labels, bags, self.classes_.dtype)

    def _bag_scores(self, bags: Any) -> Float64s:
        bags = self._new_bags(bags)
        with session("MISVM.predict"):
            return self._concepts.bag_scores(self._bag_rows(bags, self._n_derived(bags)))

    def _n_derived(self, bags: Bags) -> int:
        """How many RBF features an instance gets, at most."""
        return min(self.n_landmarks, bags.instances.shape[0]) if self.kernel == "rbf" else 0

    def _learner(self, bags: Bags, weights: Float64s) -> tuple[RbfFeatures | None, misvm.Learner]:
        n_derived, features = self._n_derived(bags), None
        instances = hold_instances(self._bag_rows(bags, n_derived), n_derived)
        if self.kernel == "rbf":
            gamma = None if isinstance(self.gamma, str) else self.gamma
            seed = new_seed(self._generator())
            features, instances = rbf_features(
                instances, weights, self.n_landmarks, gamma, self.standardize, seed
            )
        return features, misvm.Learner.on(
            instances,
            weights,
            is_rbf=features is not None,
            standardize=self.standardize,
            C=self.C,
            formulation=self.formulation,
            max_iter=self.max_iter,
            tol=self.tol,
        )

    def _balanced(self, positive: Bools, weights: Float64s) -> Float64s:
        sides = class_weights(
            self.class_weight, np.arange(2), totals_by_class(positive, weights, 2)
        )
        return weights * sides[positive.astype(int)]

    def _require_every_class(self, totals: Float64s) -> None:
        if not totals.all():
            absent = self.classes_.item(totals.argmin())
            raise ValueError(
                f"sample_weight is 0 for every bag of class {absent!r}. Leave those bags out."
            )
        require_two_classes(self.classes_, totals)

    def _known_negative(self) -> int | None:
        """The negative class's position, if the user or a convention says which it is."""
        classes, chosen = self.classes_.tolist(), self.negative_class
        if AUTO.contains(chosen):
            return 0 if classes in ([0, 1], [-1, 1]) else None
        if chosen is None and len(classes) > 2:
            return None
        if chosen not in classes:
            raise ValueError(
                f"negative_class={chosen!r} is not one of the classes of y, {classes}. "
                "Name the class whose bags have no telling instance."
            )
        return int(classes.index(chosen))

    def _likeliest_negative(self, found: Mapping[int, misvm.Concept]) -> int | None:
        negative = find_negative(np.array([concept.misfit for concept in found.values()]))
        if negative is not None or len(self.classes_) > 2:
            return negative
        first, second = self.classes_.tolist()
        warn(
            f"The bags don't show whether {first!r} or {second!r} is the class with telling "
            f"instances, so MISVM takes {second!r}. Pass negative_class={first!r} to confirm that, "
            f"or negative_class={second!r} to look for instances of {first!r}.",
        )
        return 0
