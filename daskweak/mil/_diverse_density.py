from typing import Any, ClassVar, Self

from daskweak._algorithms.bags import diverse_density
from daskweak._algorithms.bags.instance_features import hold_instances, instance_scaling
from daskweak._algorithms.bags.targets import Targets
from daskweak._base import fitting
from daskweak._base.parameters import BOOLEAN, NOT_NEGATIVE, RANDOM_STATE, Allowed, integer
from daskweak._engine import new_seed
from daskweak.mil._concept_classifier import ConceptClassifier


class TargetClassifier(ConceptClassifier):
    """What `DiverseDensity` and `EMDD` share: all but their search and its defaults."""

    _search: ClassVar[type[diverse_density.Search]]
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_init": integer(1),
        "standardize": BOOLEAN,
        "tol": NOT_NEGATIVE,
        "max_iter": integer(1),
        "random_state": RANDOM_STATE,
    }

    @fitting
    def fit(self, bags: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from bags and their labels, by default `bags.labels`.

        A bag of weight w counts as w copies in the loss.
        """
        bags, codes, weights = self._training_set(bags, y, sample_weight)
        instances = hold_instances(self._bag_rows(bags), 0)
        scaling = instance_scaling(instances, weights, self.standardize)
        seed = new_seed(self._generator())
        search = self._search(
            instances, weights, scaling, self.n_init, self.max_iter, self.tol, seed
        )
        found, negative = self._learn_concepts(codes, search.learn)
        self._concepts = targets = Targets.of(scaling, found, negative)
        self.targets_, self.scales_ = targets.in_user_units()
        self._report_rounds([target.loop for target in found])
        return self


class DiverseDensity(TargetClassifier):
    """Finds the point that every positive bag comes near, and no negative bag.

    For bags whose telling instances resemble one prototype, which you want to see, with the
    features that matter. An instance shows the concept with P(x) = exp(−Σ s²(x − t)²), and a bag
    with P(B) = 1 − Π(1 − P(x)). For large data `EMDD` finds the same in far fewer passes.

    The starts climb together on a sample of bags; the best goes on with all, at two passes an
    iteration. The client holds the sample, and a few numbers for each bag.

    Parameters
    ----------
    n_init : int
        Starts: the instances of positive bags that tell the bags apart best.
    standardize : bool
        Start with each feature scaled by its spread in the training bags.
    negative_class : "auto", a class, or None
        The class whose bags have no telling instance, as for `MISVM`.
    tol : float
        Stop when a step promises to lower the log loss by about this share of a constant model's.
    max_iter : int
        The most iterations of L-BFGS, on the sample and again on all bags.
    random_state : int, RandomState or None
        Draws the sample and the candidates for starts.

    Attributes
    ----------
    classes_ : array (n_classes,)
    negative_class_ : a class, or None
    targets_, scales_ : arrays (n_concepts, n_features)
        t and s in the features' own units, for each class but the negative one.
    n_iter_, converged_
    history_ : array (n_iter_,)
        The log loss after each iteration on all bags, as such a share, summed over the classes.

    References
    ----------
    Maron and Lozano-Pérez (1998), A framework for multiple-instance learning.
    """

    _search = diverse_density.DiverseDensity

    def __init__(
        self,
        n_init: int = 5,
        *,
        standardize: bool = True,
        negative_class: Any = "auto",
        tol: float = 1e-4,
        max_iter: int = 500,
        random_state: Any = None,
    ) -> None:
        self.n_init = n_init
        self.standardize = standardize
        self.negative_class = negative_class
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
