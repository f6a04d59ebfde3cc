"""Learning from a sample how labels are mixed up, and which of them are probably wrong.

transitions[a, b] is the chance that a row of class a is labelled b. The estimate is the matrix
under which the labels are likeliest, given a linear model of the true classes; the two are fitted
in turn. A model that has learnt wrong labels by heart shows no noise. So where rows are few for the
coefficients, each is scored by a model that has not seen it, and those scores also choose C.
"""

from __future__ import annotations

from dataclasses import replace
from math import prod, sqrt

import numpy as np
from scipy.special import softmax
from sklearn.neighbors import NearestNeighbors

from daskweak._algorithms.linear import solver
from daskweak._algorithms.linear.objective import Objective, log_chances
from daskweak._algorithms.linear.solver import LinearModel, Solution
from daskweak._algorithms.linear.transitions import Scored, confusions, doubted, likeliest
from daskweak._engine import Block, Iterations, Rows, Sample, sample_size, stack
from daskweak._kernels.matrices import by_slabs, first_copies, slabs
from daskweak._types import Float64s

# So many rows a class measure a chance to about 0.01.
_ROWS_PER_CLASS, _LEAST_ROWS, _MOST_SCORES = 2000, 10_000, 2**22
# With so many rows for each coefficient, a model can't learn its labels by heart.
_AMPLE = 30
_N_FOLDS = 3
_STEPS, _TOL = 50, 1e-4
_MOST_ROUNDS, _SETTLED = 6, 0.01
_DOUBT_AT_START = 0.05
# In nats: what noise must explain, beside the ½ that each kind of mistake explains by chance.
_LEAST_EVIDENCE = 2
_TIE = 0.03
# Neighbours' residuals correlate below the first with noise, and above the second without any.
_NEIGHBOR_ROWS, _ALIKE = 4000, (0.15, 0.3)
_C_STEP, _MOST_SHRINKS, _MOST_GROWTHS = 4, 8, 2


class Rehearsal:
    """Fits on a sample, each of which starts where the last one ended. Making it is one pass."""

    def __init__(self, rows: Rows, plain: Objective, class_totals: Float64s) -> None:
        k, ample = len(class_totals), _AMPLE * prod(plain.shape)
        wanted = max(_ROWS_PER_CLASS * k, _LEAST_ROWS, 2 * ample)
        size = sample_size(rows, min(wanted, _MOST_SCORES // k))
        data = solver.stratified(rows, size, class_totals)
        # A sampled row must count as itself, or the sample would seem as sure as all the data.
        self._share = min(size / rows.n_rows, 1)
        data = replace(data, weights=data.weights * self._share)
        self._plain, self._holds_out = plain, bool(data.weights.sum() < ample)
        folds = _folds(data, plain) if self._holds_out else [(data, data)]
        self._trains, self._tests = [train.rows() for train, _ in folds], [t for _, t in folds]
        totals = class_totals * self._share
        self._solutions = [solver.cold_start(train, plain, totals) for train in self._trains]

    def estimate_transitions(self, C: float | None) -> Float64s:
        """The identity, unless the labels show noise."""
        identity = transitions = np.eye(len(self._plain.costs))
        C = C or self.choose_C("forward", identity)
        scored = plain = self._scored("forward", identity, C)
        for _ in range(_MOST_ROUNDS):
            before = transitions
            transitions, loss = likeliest(scored, doubted(before, _DOUBT_AT_START))
            if np.abs(transitions - before).max() < _SETTLED:
                break
            scored = self._scored("forward", transitions, C)

        clean, n_mistakes = likeliest(plain, identity), np.count_nonzero(transitions - identity > 0)
        if clean.loss - loss < _LEAST_EVIDENCE + n_mistakes / 2:
            # A blunt model explains the labels as well. If one without any doubt does too, the
            # classes are far apart, and what lies on the wrong side is noise all the same.
            transitions, loss = confusions(plain)
            if loss - clean.loss > _TIE * (plain.blind_loss - clean.loss):
                return identity
        if np.array_equal(transitions, identity):
            return identity
        misfit = self._misfit(scored.residuals(transitions))
        return transitions + misfit * (identity - transitions)

    def _misfit(self, residuals: Float64s) -> float:
        """From 0 to 1: how far the seeming noise is a pattern that no plane can follow.

        Noise strikes each row by itself, but where the model is wrong, so are near rows alike.
        """
        X = stack(*(test.X for test in self._tests))
        distinct = first_copies(X)
        distinct = distinct[:: -(-len(distinct) // _NEIGHBOR_ROWS)]
        if len(distinct) < 2:
            return 0.0
        X, scaling, residuals = X[distinct], self._plain.scaling, residuals[distinct]
        Z = scaling(X) if isinstance(X, np.ndarray) else X.multiply(scaling.factors).tocsr()
        search = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(Z)
        nearest = search.kneighbors(return_distance=False)[:, 0]
        correlation = np.vdot(residuals, residuals[nearest]) / np.vdot(residuals, residuals)
        return float(np.interp(correlation - 1 / sqrt(len(distinct)), _ALIKE, (0, 1)))

    def choose_C(self, correction: str, transitions: Float64s) -> float:
        """1, or less for as long as that makes the scored labels likelier; or else more.

        More is for small data whose noise is explained: the model can be as sharp as the classes.
        """
        is_unbounded = self._plain.corrected(correction, transitions).is_unbounded
        C, is_noisy = 1.0, transitions.trace() < len(transitions)
        if self._holds_out or is_unbounded:
            C = self._while_better(correction, transitions, 1 / _C_STEP, _MOST_SHRINKS)
        if C == 1 and is_noisy and self._share == 1 and not is_unbounded:
            return self._while_better(correction, transitions, _C_STEP, _MOST_GROWTHS)
        # What pulls an unbounded loss down is chance, which grows as the root of the rows.
        return C * sqrt(self._share) if is_unbounded else C

    def _while_better(
        self, correction: str, transitions: Float64s, factor: float, most_steps: int
    ) -> float:
        C, best = 1.0, self._scored(correction, transitions, 1.0).loss(transitions)
        for _ in range(most_steps):
            kept = self._solutions
            loss = self._scored(correction, transitions, C * factor).loss(transitions)
            if loss >= best:
                # Too small a C can lose a class, which later fits would not find again.
                self._solutions = kept
                break
            best, C = loss, C * factor
        return C

    def start(self, objective: Objective) -> Solution:
        """Where to start minimising `objective` on all rows."""
        self._fit(objective.times(1 / sqrt(self._share)) if objective.is_unbounded else objective)
        theta = np.mean([solution.theta for solution in self._solutions], axis=0)
        growth = sqrt(self._share) if objective.is_unbounded else self._share
        return Solution(theta, self._solutions[0].influence / growth)

    def _fit(self, objective: Objective) -> None:
        self._solutions = [
            solver.solve(train, objective, start, Iterations("noise on a sample", _STEPS), _TOL)
            for train, start in zip(self._trains, self._solutions, strict=True)
        ]

    def _scored(self, correction: str, transitions: Float64s, C: float) -> Scored:
        self._fit(self._plain.times(C).corrected(correction, transitions))
        parts = []
        for test, solution in zip(self._tests, self._solutions, strict=True):
            model = LinearModel(*self._plain.in_user_units(solution.theta))
            k, scratch = len(transitions), model.scratch(test.X)
            scores = by_slabs(model.class_scores, test.X, k, np.float64, scratch)
            parts.append((scores.T, np.asarray(test.y), test.weights))
        return Scored(*(np.ascontiguousarray(np.hstack(part)) for part in zip(*parts, strict=True)))


def _folds(data: Sample, objective: Objective) -> list[tuple[Sample, Sample]]:
    """Rows to fit and rows to score, dealt out class by class. A weight is dealt as its copies.

    They are dealt in their order along a fixed direction, so their order in X doesn't matter.
    """
    direction = np.sqrt(np.arange(data.X.shape[1]) + 2) * objective.scaling.factors
    data = data[np.lexsort((data.X @ direction, np.asarray(data.y)))]
    copies = np.maximum(np.floor(data.weights), 1)
    ends, folds = np.append(0, copies.cumsum()), []
    for fold in range(_N_FOLDS):
        held = np.diff((ends + fold) // _N_FOLDS) / copies
        train, test = (replace(data, weights=data.weights * share) for share in (1 - held, held))
        folds.append((train[held < 1], test[held > 0]))
    return folds


def noise_scores(block: Block, model: LinearModel, transitions: Float64s) -> Float64s:
    """The chance that each row's class is not its label, given the row and the label."""
    logs, y, wrong = log_chances(transitions.T), np.asarray(block.y), np.empty(len(block))
    for slab in slabs(len(block), model.scratch(block.X)):
        # With the classes along the first axis, NumPy's sums over them run across rows.
        joint = np.add(model.class_scores(block.X[slab]).T, logs[y[slab]].T, order="C")
        posterior = softmax(joint, axis=0)
        # Summed over the other classes, since 1 − p would round the safest rows to a tie.
        posterior[y[slab], np.arange(joint.shape[1])] = 0
        wrong[slab] = np.minimum(posterior.sum(axis=0), 1)
    return wrong
