"""The base class of the bag classifiers that look for telling instances."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from daskweak._algorithms.bags.concepts import ClassConcepts, find_negative
from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._base.bags import BaseBagClassifier
from daskweak._base.class_weights import require_two_classes
from daskweak._base.parameters import AUTO
from daskweak._data.bags import Bags
from daskweak._engine import Iterations, session, warn
from daskweak._types import Bools, Float64s, Ints, Values


class Found(Protocol):
    """What a method learns about one class."""

    @property
    def misfit(self) -> float:
        """Its loss on the training bags as a share of a constant model's: about 0 to 1."""


F = TypeVar("F", bound=Found)


def known_negative(classes: Values, chosen: Any) -> int | None:
    """The negative class's position, if the user or a convention says which it is."""
    names = classes.tolist()
    if AUTO.contains(chosen):
        return 0 if names in ([0, 1], [-1, 1]) else None
    if chosen not in names:
        raise ValueError(
            f"negative_class={chosen!r} is not one of the classes of y, {names}. "
            "Name the class whose bags have no telling instance."
        )
    return int(names.index(chosen))


class ConceptClassifier(BaseBagClassifier):
    """Any labels and any number of classes, for a method that tells positive bags from the rest.

    A subclass has the parameter `negative_class`. Its `fit` calls `_training_set`, then
    `_learn_concepts`, and keeps what that found in `_concepts`.
    """

    negative_class: Any
    _concepts: ClassConcepts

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

    def _training_set(
        self, bags: Any, y: Any, sample_weight: Any = None
    ) -> tuple[Bags, Ints, Float64s]:
        """Set `classes_`, and return the bags with the code and the weight of each."""
        bags = self._training_bags(bags)
        codes = self._learn_classes(self._bag_labels(bags, y), len(bags))
        weights = self._bag_weights(sample_weight, len(bags))
        self._require_every_class(totals_by_class(codes, weights, len(self.classes_)))
        self._known_negative()  # a mistyped class is refused before any pass
        return bags, codes, weights

    def _learn_concepts(
        self, codes: Ints, learn: Callable[[Bools], F]
    ) -> tuple[list[F], int | None]:
        """`learn(positive bags)` for each class but the negative one, and that class's position.

        Sets `negative_class_`.
        """
        negative = self._known_negative()
        candidates = (code for code in range(len(self.classes_)) if code != negative)
        found = {code: learn(codes == code) for code in candidates}
        if negative is None and self.negative_class is not None:
            misfits = [concept.misfit for concept in found.values()]
            negative = self._likeliest_negative(misfits, codes)
        self.negative_class_ = None if negative is None else self.classes_.item(negative)
        return [concept for code, concept in found.items() if code != negative], negative

    def _report_rounds(self, loops: Sequence[Iterations]) -> None:
        """Set `n_iter_`, `converged_` and `history_`, as if the classes had run side by side."""
        joint = Iterations(loops[0].name, loops[0].max_iter)
        for done in range(1, max(map(len, loops)) + 1):
            joint.history.append(sum(loop.history[:done][-1] for loop in loops))
        joint.converged = all(loop.converged for loop in loops)
        self.n_iter_, self.converged_ = len(joint), joint.converged
        self.history_ = np.array(joint.history)
        joint.warn_unless_converged()

    def _n_derived(self, bags: Bags) -> int:
        """How many features the method derives from an instance, at most."""
        return 0

    def _bag_scores(self, bags: Any) -> Float64s:
        bags = self._new_bags(bags)
        with session(f"{type(self).__name__}.predict"):
            return self._concepts.bag_scores(self._bag_rows(bags, self._n_derived(bags)))

    def _require_every_class(self, totals: Float64s) -> None:
        if not totals.all():
            absent = self.classes_.item(totals.argmin())
            raise ValueError(
                f"sample_weight is 0 for every bag of class {absent!r}. Leave those bags out."
            )
        require_two_classes(self.classes_, totals)

    @staticmethod
    def _kinship(bags: Bags) -> Values:
        """What a split keeps together: a group, or else the copies of a bag."""
        return bags.ids if bags.groups is None else np.asarray(bags.groups)

    def _known_negative(self) -> int | None:
        if self.negative_class is None and len(self.classes_) > 2:
            return None
        return known_negative(self.classes_, self.negative_class)

    def _likeliest_negative(self, misfits: list[float], codes: Ints) -> int | None:
        negative = find_negative(np.array(misfits))
        if negative is not None or len(self.classes_) > 2:
            return negative
        # What is looked for is usually the rarer.
        negative = int(np.mean(codes) >= 2 / 3)
        first, second = self.classes_[[negative, 1 - negative]].tolist()
        warn(
            f"The bags don't show whether {first!r} or {second!r} is the class with telling "
            f"instances, so {type(self).__name__} takes {second!r}. Pass negative_class={first!r} "
            f"to confirm that, or negative_class={second!r} to look for instances of {first!r}.",
        )
        return negative
