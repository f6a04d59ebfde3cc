"""First guesses at the classes of a sample's unlabelled rows.

EM keeps much of its start, and no one start suits all data. The nearest class mean is right for
noisy round classes, and propagation over neighbours for curved ones. Standardised columns are right
for mixed units, and wrong for principal components.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.mixtures.starts import clusters_of
from daskweak._algorithms.propagation import propagator
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._engine import Sample
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Bools, Ints

# Columns whose spreads are within this factor give the same guesses whether standardised or not.
_SAME_SPREAD = 1.5
_FOLDS = 3


@dataclass(frozen=True)
class Guesser:
    """A rule that completes the codes of a sample, given with -1 for unknown ones."""

    data: Sample  # in the rule's own units
    rule: Callable[[Ints], Ints]
    sees_shapes: bool  # whether it can tell the parts of a class apart from other classes

    def __call__(self, codes: Ints) -> Ints:
        return np.where(codes < 0, self.rule(codes), codes)


def guessers(data: Sample, n_classes: int, rng: Generator) -> list[Guesser]:
    """The first goes by the means of standardised columns."""
    is_complete, found = np.asarray(data.y).min() >= 0, []
    for scaled in _in_each_unit(data):
        found.append(Guesser(scaled, partial(_nearest_mean, scaled, n_classes), is_complete))
        if not is_complete:
            found.append(Guesser(scaled, propagator(scaled.X, n_classes, rng), sees_shapes=True))
    return found


@dataclass(frozen=True)
class Standard:
    """How well the best guess does on labels that are hidden from it."""

    rows: Ints  # of the sample
    wrong: Bools

    def is_met(self, wrong: Bools, deviations: float = 1) -> bool:
        """Whether these mistakes on `rows` are not clearly more, by a sign test."""
        excess = wrong.astype(int) - self.wrong
        return bool(excess.sum() <= deviations * np.sqrt(np.count_nonzero(excess)))


def credible(candidates: list[Guesser], codes: Ints) -> tuple[list[Guesser], Standard]:
    """Those that meet the standard which the best of them sets."""
    fold = _folds(codes)
    rows = np.flatnonzero(fold >= 0)
    mistakes = [_cross_validated(guess, codes, fold)[rows] != codes[rows] for guess in candidates]
    standard = Standard(rows, min(mistakes, key=np.count_nonzero))
    return list(compress(candidates, map(standard.is_met, mistakes))), standard


def _folds(codes: Ints) -> Ints:
    """When to hide each label: never (-1) if it is its class's only one."""
    fold = np.full(len(codes), -1)
    for code in np.flatnonzero(np.bincount(codes[codes >= 0]) > 1):
        members = np.flatnonzero(codes == code)
        fold[members] = np.arange(len(members)) % _FOLDS
    return fold


def _cross_validated(guess: Guesser, codes: Ints, fold: Ints) -> Ints:
    guessed = codes.copy()
    for hidden in (fold == each for each in range(fold.max() + 1)):
        guessed[hidden] = guess(np.where(hidden, -1, codes))[hidden]
    return guessed


def _in_each_unit(data: Sample) -> Iterator[Sample]:
    scaling = data.rows().reduce(ColumnMoments.of).scaling()
    yield replace(data, X=scaling(data.X).astype(data.X.dtype))
    factors = scaling.factors[scaling.factors > 0]
    if len(factors) and factors.max() > _SAME_SPREAD * factors.min():
        yield data


def _nearest_mean(data: Sample, n_classes: int, codes: Ints) -> Ints:
    known = codes >= 0
    means = clusters_of(data[known], codes[known], n_classes, diagonal=True).means
    return Prototypes(means, data.X.dtype).labels(data.X)
