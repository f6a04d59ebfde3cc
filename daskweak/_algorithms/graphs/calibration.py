"""Making a graph classifier no surer than it is right.

Scores are as decisive where classes overlap as where they don't: the graph follows every label's
noise. Only labels that the solver has not seen can tell the two apart.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv

from daskweak._algorithms.graphs.balance import Moments, Probabilities, unreached
from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.graph import Graph
from daskweak._algorithms.graphs.labelled import Stop
from daskweak._engine import Blocks, stack
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Float64s, Ints

_MOST_ROWS = 4096
_HIDDEN_SHARE, _LEAST_HIDDEN, _LEAST_OF_A_CLASS = 1 / 3, 15, 4
# The check has fewer labels than the fit, and its own luck, so the fit gets the benefit of doubt.
_BENEFIT = 0.9
_ROUGHLY = Stop(tol=0.06, max_iter=2000)
_FLATTEST = 0.01


class _Found(NamedTuple):
    inferred: list[Float64s]
    scores: list[Float64s]
    codes: list[Ints]


def _find(
    lookup: Any, codes: Ints, watched: Ints, numbers: Ints, chance: float, stride: int
) -> _Found:
    inferred = (numbers % stride == 0) & (codes < 0)
    kept = (watched >= 0) & (row_uniforms(1, numbers[0], len(numbers)) <= chance)
    rows = np.flatnonzero(inferred | kept)
    scores = lookup[rows]
    reached = ~unreached(scores, codes[rows])
    inferred, kept = inferred[rows] & reached, kept[rows] & reached
    return _Found([scores[inferred]], [scores[kept]], [watched[rows][kept]])


@dataclass(frozen=True)
class Survey:
    """What the client needs to know of a field of class scores."""

    moments: Moments
    inferred: Float64s  # the scores of some rows without a label
    scores: Float64s  # and those of some watched rows,
    codes: Ints  # with their classes

    @staticmethod
    def of(field: Field, codes: Blocks[Ints], watched: Blocks[Ints], n_watched: float) -> Survey:
        """`codes` are the labels that were solved with."""
        thinning = _MOST_ROWS / n_watched, -(-codes.n_rows // _MOST_ROWS)
        found = field.lookups.reduce(_find, codes, watched, codes.row_numbers(), *thinning)
        return Survey(field.moments(codes), *(stack(*part) for part in found))


def _shown(codes: Ints, numbers: Ints, chances: Float64s) -> Ints:
    return np.where(row_uniforms(0, numbers[0], len(codes)) <= chances[codes], -1, codes)


def _hidden(codes: Ints, shown: Ints) -> Ints:
    return np.where(shown < 0, codes, -1)


def best_plausible_accuracy(graph: Graph, codes: Blocks[Ints], counts: Float64s) -> float:
    """How often propagation may be right, going by labels hidden from it; 1 if they are too few."""
    chances = _HIDDEN_SHARE * (counts >= _LEAST_OF_A_CLASS)
    if (n_hidden := float(chances @ counts)) < _LEAST_HIDDEN:
        return 1.0
    shown = codes.map(_shown, codes.row_numbers(), chances)
    field, _ = graph.labelled(shown, len(counts), fixed=True).harmonic(_ROUGHLY)
    survey = Survey.of(field, shown, codes.map(_hidden, shown), n_hidden)
    guesses = Probabilities.of(survey.moments, balance=True)(survey.scores).argmax(axis=1)
    n_right = np.count_nonzero(guesses == survey.codes)
    return float(betaincinv(n_right + 1, len(guesses) - n_right + 1, _BENEFIT))


def tempered(rule: Probabilities, scores: Float64s, accuracy: float) -> Probabilities:
    """`rule`, flattened until its mean confidence in these rows is at most `accuracy`."""

    def excess(power: float) -> float:
        return float(replace(rule, power=power)(scores).max(axis=1).mean() - accuracy)

    if len(scores) == 0 or excess(rule.power) <= 0:
        return rule
    power = _FLATTEST if excess(_FLATTEST) >= 0 else brentq(excess, _FLATTEST, rule.power)
    return replace(rule, power=power)
