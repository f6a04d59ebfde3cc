"""Textbook co-training (Blum and Mitchell, 1998)."""

from collections.abc import Sequence

import numpy as np

from daskweak._algorithms.pseudo_labels.curriculum import best_of_each
from daskweak._algorithms.pseudo_labels.jury import Member, Pupil
from daskweak._algorithms.pseudo_labels.labelling import Pool, refit, with_picks
from daskweak._engine import Iterations, Rows
from daskweak._kernels.matrices import sums_by
from daskweak._types import Float64s, Ints, Matrix


def co_train(
    rows: Rows, n_classes: int, pupils: Sequence[Pupil], pool_size: int, loop: Iterations, seed: int
) -> list[Member]:
    """In each round both learners label their surest rows of a small pool, for both to learn."""
    source = Pool.of(rows, n_classes, seed)
    given, unlabelled = source.labelled, source.unlabelled
    totals = sums_by(np.asarray(given.y), given.weights, n_classes)
    quotas = np.round(totals / totals.min())
    queue = np.random.default_rng(seed).permutation(len(unlabelled))
    picked, codes = np.empty(0, int), np.empty(0, np.int32)
    members = [pupil.fit(given.rows()) for pupil in pupils]
    for _ in loop:
        pool = queue[:pool_size]
        claims = _claims(members, unlabelled.X[pool], quotas) if len(pool) else pool
        taken = np.flatnonzero(claims >= 0)
        loop.record(len(taken), converged=len(taken) in (0, len(queue)))
        if len(taken):
            picked, codes = np.append(picked, pool[taken]), np.append(codes, claims[taken])
            queue, taught = np.delete(queue, taken), source.rows(picked, codes, np.ones(len(codes)))
            members = [p.fit(taught, start=m) for p, m in zip(pupils, members, strict=True)]
    if len(given) == totals.sum() or not pupils[0].reads_all_rows:
        return members
    # The labelled rows were too many for the rounds to have them all.
    everything = rows.map(with_picks, unlabelled.numbers[picked], codes)
    return [refit(p, rows, everything, m) for p, m in zip(pupils, members, strict=True)]


def _claims(members: Sequence[Member], X: Matrix, quotas: Float64s) -> Ints:
    """The class that each row is claimed for; -1 if for none, or for two."""
    claimed = np.zeros((X.shape[0], len(quotas)), bool)
    for member in members:
        probabilities = member.probabilities(X)
        codes = probabilities.argmax(axis=1)
        best = best_of_each(codes, probabilities.max(axis=1), quotas)
        claimed[best, codes[best]] = True
    return np.where(claimed.sum(axis=1) == 1, claimed.argmax(axis=1), -1)
