"""Several fitted classifiers as one, and what the methods here ask of a learner."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import softmax

from daskweak._data.records import stored
from daskweak._engine import Blocks, Rows
from daskweak._kernels.matrices import by_slabs
from daskweak._types import Bools, Float64s, Ints, Matrix


class Member(Protocol):
    @property
    def n_classes(self) -> int: ...
    def probabilities(self, X: Matrix) -> Float64s: ...
    def log_probabilities(self, X: Matrix) -> Float64s: ...
    def codes(self, X: Matrix) -> Ints: ...


class Pupil(Protocol):
    @property
    def is_native(self) -> bool: ...
    @property
    def reads_all_rows(self) -> bool: ...
    def fit(
        self, rows: Rows, *, start: Any = None, preferred: Blocks[Bools] | None = None
    ) -> Member: ...


def agreed(votes: Sequence[Ints]) -> Ints:
    """The code that all of the votes give a row, else -1."""
    return np.where(np.equal(votes, votes[0]).all(axis=0), votes[0], -1)


@stored("jury")
@dataclass(frozen=True)
class Jury:
    """The normalised product of its members' probabilities, or with `by_vote` their majority."""

    members: list[Member]
    by_vote: bool = False

    @property
    def n_classes(self) -> int:
        return self.members[0].n_classes

    def probabilities(self, X: Matrix) -> Float64s:
        if len(self.members) == 1:
            return self.members[0].probabilities(X)
        combine = self._votes if self.by_vote else self._product
        return by_slabs(combine, X, self.n_classes, np.float64, self._scratch)

    def codes(self, X: Matrix) -> Ints:
        def of_slab(slab: Matrix) -> Ints:
            return self.probabilities(slab).argmax(axis=1, keepdims=True)

        if len(self.members) == 1:
            return self.members[0].codes(X)
        return by_slabs(of_slab, X, 1, np.int32, self._scratch)[:, 0]

    def _product(self, X: Matrix) -> Float64s:
        return softmax(sum(member.log_probabilities(X) for member in self.members), axis=1)

    def _votes(self, X: Matrix) -> Float64s:
        """The mean probabilities count as one more vote, which can only break a tie."""
        opinions = np.array([member.probabilities(X) for member in self.members])
        votes = opinions.argmax(axis=2, keepdims=True) == np.arange(self.n_classes)
        return (votes.sum(axis=0) + opinions.mean(axis=0)) / (len(opinions) + 1)

    @property
    def _scratch(self) -> int:
        return len(self.members) * self.n_classes
