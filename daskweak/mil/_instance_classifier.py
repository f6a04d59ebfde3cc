from functools import partial
from math import isfinite
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.bags.validation import Cut, best_cut, deal_folds, group_codes
from daskweak._base import fitting
from daskweak._base.learners import ESTIMATOR, Learner, chosen_estimator
from daskweak._base.parameters import AUTO, RANDOM_STATE, Allowed, chosen
from daskweak._base.passed_labels import PassedLabels, held_out_peaks, leads, pass_down
from daskweak._engine import new_seed
from daskweak._types import Bools
from daskweak.linear_model import LinearClassifier
from daskweak.mil._concept_classifier import ConceptClassifier

_N_FOLDS = 3
_NUMBER = Allowed("a number", lambda value: isinstance(value, Real) and isfinite(value))


class InstanceClassifier(ConceptClassifier):
    """Any classifier, taught that every instance has its bag's label.

    The baseline, and a good method when most instances of a positive bag are positive. A bag's
    score is that of its top instance.

    The top one of many instances scores high in any bag, so the threshold is learnt too: from bags
    held out of three more fits, with `bags.groups` kept together.

    Parameters
    ----------
    estimator : classifier or None
        By default `LinearClassifier`, which learns from all instances. Another gets at most 50,000
        in memory, or all in turn if it has `partial_fit`.
    threshold : float or "auto"
        The lead over the other classes, in the estimator's scores or log probabilities, above which
        an instance is positive. 0 is the estimator's own decision, and saves the three fits. "auto"
        is 0 if every bag is a single instance.
    negative_class : "auto", a class, or None
        The class whose bags have no telling instance, as in `MISVM`.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : array (n_classes,)
    negative_class_ : a class, or None
    estimator_ : the fitted classifier
    thresholds_ : array
        For each class but the negative one.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "estimator": ESTIMATOR,
        "threshold": AUTO | _NUMBER,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        threshold: float | str = "auto",
        negative_class: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.negative_class = negative_class
        self.random_state = random_state

    @fitting
    def fit(self, bags: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from bags and their labels, by default `bags.labels`.

        A bag of weight w counts as w copies.
        """
        bags, codes, weights = self._training_set(bags, y, sample_weight)
        rows, rng = self._bag_rows(bags).hold_if_fits(), self._generator()
        estimator = chosen_estimator(self.estimator, LinearClassifier())
        learner = Learner(estimator, self.classes_, new_seed(rng))
        predictor = pass_down(learner, rows, codes, weights)
        threshold = (
            0.0
            if AUTO.contains(self.threshold) and bags.sizes.max() == 1
            else chosen(self.threshold)
        )
        if threshold is None:
            folds, counted = np.zeros(len(bags), int), weights > 0
            groups = group_codes(self._kinship(bags)[counted], codes[counted], self.classes_)
            folds[counted] = deal_folds(codes[counted], groups, _N_FOLDS, rng)
            peaks = held_out_peaks(learner, rows, codes, weights, folds, predictor)
        else:
            peaks = rows.maxima(partial(leads, predictor))

        def cut(positive: Bools) -> Cut:
            found = best_cut(peaks[:, codes[positive][0]], positive, weights)
            return found if threshold is None else found._replace(threshold=threshold)

        cuts, negative = self._learn_concepts(codes, cut)
        self.estimator_ = predictor.estimator
        self.thresholds_ = np.array([found.threshold for found in cuts], np.float64)
        self._concepts = PassedLabels(predictor, self.thresholds_, negative)
        return self
