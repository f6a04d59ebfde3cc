from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.diverse_density import EMDD
from daskweak._algorithms.bags.hausdorff import BagSet
from daskweak._algorithms.bags.instance_features import hold_instances, instance_scaling
from daskweak._algorithms.bags.rectangles import METHODS, Boxes, Rectangle, Search
from daskweak._base import fitting
from daskweak._base.conditions import between, column_names
from daskweak._base.parameters import BOOLEAN, FRACTION, NOT_NEGATIVE, Allowed, one_of
from daskweak._engine import open_rows
from daskweak._types import Bools
from daskweak.mil._concept_classifier import ConceptClassifier

MOST_BAGS, MOST_VALUES = 50_000, 2**24


class APR(ConceptClassifier):
    """A box with an instance of every positive bag and few of other bags, readable as a rule.

    For a concept that is a range in each of a few features, and labels that you trust: the box
    reaches every positive bag, also a mislabelled one.

    Its greedy searches take thousands of small steps, so it holds the training instances on the
    client, and the time can be quadratic in the bags. It refuses more than 2²⁴ values or 50,000
    bags. Prediction is one pass over any number of bags.

    Parameters
    ----------
    method : "iterated" or "shrink"
        "iterated" grows a small box, keeps the features that exclude the negative instances, and
        repeats that; then it widens the box. "shrink" starts around all instances of positive bags
        and expels the negative ones, keeping all features; it ignores the next three parameters.
    margin : float
        A feature excludes an instance that lies this many spreads outside the box along it, or
        farther than along any other. Larger values keep more features.
    tau, epsilon : float
        Each feature gets a kernel density with the mass `tau` inside the box, which is then widened
        to leave out only `epsilon`. Lower values of either give a wider box.
    standardize : bool
        Measure each feature by its own spread in the training bags, and not by a common one.
    negative_class : "auto", a class, or None
        The class whose bags have no telling instance, as for `MISVM`.

    Attributes
    ----------
    classes_ : array (n_classes,)
    negative_class_ : a class, or None
    lower_, upper_ : arrays (n_concepts, n_features)
        The closed box of each class but the negative one, in the features' own units. They are
        infinite for features that it ignores.
    n_intruders_ : array (n_concepts,)
        The training bags of other classes that have an instance in the box.

    References
    ----------
    Dietterich, Lathrop and Lozano-Pérez (1997), Solving the multiple instance problem with
    axis-parallel rectangles.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "method": one_of(*METHODS),
        "margin": NOT_NEGATIVE,
        "tau": FRACTION,
        "epsilon": FRACTION,
        "standardize": BOOLEAN,
    }

    def __init__(
        self,
        method: str = "iterated",
        *,
        margin: float = 0.02,
        tau: float = 0.95,
        epsilon: float = 0.01,
        standardize: bool = True,
        negative_class: Any = "auto",
    ) -> None:
        self.method = method
        self.margin = margin
        self.tau = tau
        self.epsilon = epsilon
        self.standardize = standardize
        self.negative_class = negative_class

    @fitting
    def fit(self, bags: Any, y: Any = None) -> Self:
        """Learn from bags and their labels, by default `bags.labels`."""
        bags, codes, weights = self._training_set(bags, y)
        n_rows, n_features = bags.instances.shape
        most = MOST_VALUES // n_features
        if n_rows > most or len(bags) > MOST_BAGS:
            raise ValueError(
                f"APR takes at most {most:,} instances of {n_features} features in {MOST_BAGS:,} "
                f"bags, but got {n_rows:,} in {len(bags):,}. Use EMDD or MISVM, which take any "
                "number, or select fewer bags."
            )
        instances = hold_instances(self._bag_rows(bags), 0)
        scaling = instance_scaling(instances, weights, self.standardize)
        held = BagSet.of(instances)
        local = BagRows(open_rows(held.X, local=True), held.offsets)
        guide = EMDD(local, weights, scaling, n_init=5, max_iter=10, tol=1e-3, seed=0)

        def learn(positive: Bools) -> Rectangle:
            sides = held[np.flatnonzero(positive)], held[np.flatnonzero(~positive)]
            search = Search(*sides, scaling, self.method, self.margin, self.tau, self.epsilon)
            return search.best(lambda: guide.learn(positive).theta)

        found, negative = self._learn_concepts(codes, learn)
        boxes = np.array([rectangle.box for rectangle in found])
        self._concepts = Boxes(boxes, scaling.factors, negative)
        self.lower_, self.upper_ = boxes[:, 0].copy(), boxes[:, 1].copy()
        self.n_intruders_ = np.array([rectangle.n_intruders for rectangle in found])
        return self

    def rules(self, feature_names: Sequence[str] | None = None) -> dict[Any, str]:
        """For each class but the negative one, the condition that one of a bag's instances meets.

        It is in the syntax of `pandas.DataFrame.query`, with bounds rounded outwards by at most a
        thousandth of their range. The names default to the columns', or else to x0, x1, ...
        """
        check_is_fitted(self)
        names = column_names(self, feature_names)
        classes = [name for name in self.classes_.tolist() if name != self.negative_class_]
        return {
            name: " and ".join(
                between(names[feature], lower[feature], upper[feature])
                for feature in np.flatnonzero(np.isfinite(lower)).tolist()
            )
            or "True"
            for name, lower, upper in zip(classes, self.lower_, self.upper_, strict=True)
        }
