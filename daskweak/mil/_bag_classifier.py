from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.bags.committee import MEMBERS, N_FOLDS, Convened, WitnessConcepts, convene
from daskweak._algorithms.bags.concepts import find_negative
from daskweak._algorithms.bags.experts import Labels
from daskweak._algorithms.bags.survey import Survey
from daskweak._algorithms.bags.validation import deal_folds, group_codes
from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._base import fitting
from daskweak._base.parameters import AUTO, BOOLEAN, RANDOM_STATE, Allowed, integer
from daskweak._data.bags import Bags
from daskweak._engine import new_seed, session, warn
from daskweak._types import Float64s, Ints
from daskweak.mil._concept_classifier import ConceptClassifier


class BagClassifier(ConceptClassifier):
    """The method to try first: it blends five others by how well they do on held-out bags.

    Four look at a bag as a whole: a forest and a kernel regression on its least, greatest and mean
    features, and regressions on its kernel mean map and its MILES vector. The fifth looks for
    telling instances, also where they are one in a hundred, and gives `instance_scores`. The blend
    is fitted on bags that each member has not seen, with `bags.groups` kept together, which also
    calibrates the probabilities.

    A fit is two passes, or three if bags are too large to be sampled whole. The search for
    instances runs on the client, in a sample of at most 600 bags and 65,536 instances. The client
    also holds 3 · n_features + 1,024 numbers for each of `max_bags` bags.

    Parameters
    ----------
    max_bags : int
        With more bags, it learns from a sample of so many that keeps rare classes whole.
    standardize : bool
        Scale each feature by its spread in the training bags.
    negative_class : "auto", a class, or None
        The class whose bags have no telling instance. It decides what the instances' scores and
        labels mean, and has no bearing on the bags'. "auto" takes a class for which clearly no
        instance is telling; if of two neither is, it goes on as `MISVM` does. None gives each of
        more than two classes instances of its own.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : array (n_classes,)
    negative_class_ : a class, or None
    weights_ : dict
        Each member's weight in the blend.
    validation_scores_ : dict
        Each member's balanced accuracy on held-out training bags.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "max_bags": integer(2),
        "standardize": BOOLEAN,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        max_bags: int = 10_000,
        standardize: bool = True,
        negative_class: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.max_bags = max_bags
        self.standardize = standardize
        self.negative_class = negative_class
        self.random_state = random_state

    @fitting
    def fit(self, bags: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from bags and their labels, by default `bags.labels`.

        Only the ratios of the weights matter, as a copy of a bag is no new evidence. The search for
        instances counts all bags of positive weight alike.
        """
        bags, codes, weights = self._training_set(bags, y, sample_weight)
        rng = self._generator()
        bags, codes, weights = self._at_most(self.max_bags, bags, codes, weights, new_seed(rng))
        groups = group_codes(self._kinship(bags), codes, self.classes_)
        labels = Labels(
            codes, weights / weights.mean(), groups, deal_folds(codes, groups, N_FOLDS, rng)
        )
        rows = self._bag_rows(bags, self._n_derived(bags)).hold_if_fits()
        found = convene(rows, labels, Survey.of(rows, codes, self.standardize, rng), rng)
        self._committee = found.committee
        self._keep_concepts(found, codes)
        self.weights_ = dict(zip(MEMBERS, found.committee.blend.weights.tolist(), strict=True))
        evened = weights / totals_by_class(codes, weights, len(self.classes_))[codes]
        accuracies = np.average(found.held_out.argmax(axis=2) == codes, axis=1, weights=evened)
        self.validation_scores_ = dict(zip(MEMBERS, accuracies.tolist(), strict=True))
        if not any(self.weights_.values()):
            warn(
                "No method predicts held-out bags, so BagClassifier gives every bag the same "
                "probabilities. It needs more bags, or each class in more groups."
            )
        return self

    def predict_proba(self, bags: Any) -> Float64s:
        """The probability of each class, (n_bags, n_classes)."""
        return np.exp(self._bag_scores(bags))

    def decision_function(self, bags: Any) -> Float64s:
        """For two classes the log odds of `classes_[1]`, else the logs of the probabilities."""
        logs = self._bag_scores(bags)
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    def _bag_scores(self, bags: Any) -> Float64s:
        bags = self._new_bags(bags)
        with session("BagClassifier.predict"):
            return self._committee.log_probabilities(self._bag_rows(bags, self._n_derived(bags)))

    def _n_derived(self, bags: Bags) -> int:
        return bags.instances.shape[1] + 1024 * len(bags) // bags.instances.shape[0]

    def _keep_concepts(self, found: Convened, codes: Ints) -> None:
        negative = self._known_negative()
        if AUTO.contains(self.negative_class) and (
            negative is None or find_negative(found.misfits) is not None
        ):
            negative = self._likeliest_negative(found.misfits.tolist(), codes)
        self.negative_class_ = None if negative is None else self.classes_.item(negative)
        self._concepts = WitnessConcepts.of(found.witnesses, negative)
