from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.multilabel import boosting
from daskweak._algorithms.multilabel.decisions import Decided
from daskweak._algorithms.multilabel.trees import LabelTrees
from daskweak._base import fitting
from daskweak._base.learners import ESTIMATOR, Learner, chosen_estimator
from daskweak._base.parameters import RANDOM_STATE, Allowed, integer
from daskweak._data.bags import Bags
from daskweak._engine import Iterations, new_seed, sample_size
from daskweak._types import Float64s
from daskweak.multilabel._base import BaseMultiLabelBags
from daskweak.multilabel._learners import ABSENT_AND_PRESENT, PairVoter

_MOST_INSTANCES = 2**16
# Another library's learner gets a copy of each instance for every label.
_MOST_PAIRS = 2**18
# A tree is stored with all of its 2 ** depth leaves.
_DEEPEST = 12


class MIMLBoost(BaseMultiLabelBags):
    """Boosting for bags that have sets of labels.

    For bags in which most instances say something of the labels, such as the regions of a photo:
    a bag's score is the mean of its instances'. y is a matrix of 0 and 1 with a row for each bag
    and a column for each label. After Zhou and Zhang (2006).

    A round is two passes. One draws up to 65,536 instances by their bags' weights, from which a
    tree for each label is grown; one counts the votes of all instances.

    Parameters
    ----------
    estimator : classifier or None
        Instead of those trees. It gets each instance followed by a label's one-hot code, so it
        must not be linear, and it must take `sample_weight`.
    n_estimators : int
        The most rounds. It stops earlier if a round gets every bag right, or doesn't help.
    max_depth : int
        Of the default trees, at most 12.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : array (n_labels,)
        The labels' names, or 0, 1, ...; or the classes, if y has one a bag.
    multilabel_ : bool
        Whether y was a matrix.
    estimator_weights_ : array (n_rounds,)
        The say of each round.
    history_ : array
        The mean of exp(−label · score) over the training bags and labels, after each round.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "estimator": ESTIMATOR,
        "n_estimators": integer(1),
        "max_depth": Allowed(
            f"an integer from 1 to {_DEEPEST}",
            lambda value: integer(1).contains(value) and value <= _DEEPEST,
        ),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 25,
        max_depth: int = 6,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.random_state = random_state

    @fitting
    def fit(self, bags: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """y defaults to the bags' labels. A bag of weight w counts as w copies."""
        bags, rng = self._training_bags(bags), self._generator()
        Y, weights = self._learn_bag_labels(bags, y), self._bag_weights(sample_weight, len(bags))
        rows = self._bag_rows(bags).hold_if_fits()
        learn, n_instances = self._learning(new_seed(rng))
        loop = Iterations(type(self).__name__, self.n_estimators)
        size = sample_size(rows.rows, n_instances)
        self._committee = boosting.boost(rows, Y, weights, learn, size, loop, rng)
        self.estimator_weights_, self.history_ = self._committee.says, np.array(loop.history)
        return self

    def _learning(self, seed: int) -> tuple[boosting.Learn, int]:
        """How a round learns, and from how many instances."""
        if self.estimator is None:
            return partial(LabelTrees.grow, self.max_depth), _MOST_INSTANCES
        learner = Learner(chosen_estimator(self.estimator, None), ABSENT_AND_PRESENT, seed)
        if not learner.takes_weights:
            raise ValueError(
                f"The estimator {type(self.estimator).__name__} takes no sample_weight, which "
                "boosting needs. Choose another, such as a decision tree."
            )
        return partial(PairVoter.fit, learner), _MOST_PAIRS // len(self.classes_) + 1

    def _bag_scores(self, bags: Bags) -> Float64s:
        return boosting.mean_votes(self._bag_rows(bags), self._committee, len(self.classes_))

    def instance_scores(self, bags: Any) -> Any:
        """(n_instances, n_labels), aligned with `bags.instances`. A bag's scores are their mean."""
        self._new_bags(bags)
        decisions = self._decisions
        margins = Decided(decisions.margins, self._committee)
        return self._map_instances(margins, bags, np.float64, decisions.margin_width)

    def predict_instances(self, bags: Any) -> Any:
        """The labels that each instance would get as a bag of its own."""
        self._new_bags(bags)
        decisions = self._decisions
        labels = Decided(decisions.labels, self._committee)
        return self._map_instances(labels, bags, decisions.dtype, decisions.label_width)
