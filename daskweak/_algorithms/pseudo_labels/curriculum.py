"""Pseudo-labels for a growing share of each class, drawn afresh in every round.

Under few labels the textbook methods fail in two ways. A class that starts a little ahead wins
more rows, and so grows until it has them all; and the pseudo-labels come to outweigh the given
ones and the learner's regularisation. So here they weigh no more in all than the given labels do,
and each class keeps the part of that weight that the given labels alone predict for it.

See Zou et al. (2018) for shares by class, and Cascante-Bonilla et al. (2021) for the growing share.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from daskweak._algorithms.partly_labelled import completed
from daskweak._algorithms.pseudo_labels.jury import Jury, Member, Pupil, agreed
from daskweak._algorithms.pseudo_labels.labelling import Pool, is_labelled, refit
from daskweak._engine import Block, Blocks, Iterations, Rows
from daskweak._kernels.matrices import margins, sums_by
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Float64s, Ints, Matrix

ROUNDS = 10
# Forests and neighbours give many rows the same margin, and rows are often sorted by class.
_TIE_BREAK = 1e-9
# Many light rows make an SVM slow and mislead trees, so other libraries get fewer and heavier ones.
_LEAST_FOREIGN_WEIGHT = 0.25


def teach(
    rows: Rows,
    n_classes: int,
    pupils: Sequence[Pupil],
    finalists: Sequence[Pupil],
    loop: Iterations,
    seed: int,
) -> tuple[list[Member], list[Member]]:
    """The `pupils` after the rounds, and the `finalists`, who learn from them in the last one.

    One or two pupils learn from their joint verdict, and each of three from that of the other two.
    All rounds run on a pool of rows; finalists who can then repeat the last one on all rows.
    """
    pool = Pool.of(rows, n_classes, seed)
    given = pool.labelled.rows()
    finals = [finalist.fit(given) for finalist in finalists]
    members = finals if pupils is finalists else [pupil.fit(given) for pupil in pupils]
    lesson = None
    if len(pool.unlabelled) == 0:
        loop.record(0, converged=True)
    elif not loop.done:
        course = _Course.of(pool, Jury(finals), pupils[0].is_native, seed)
        for step in range(1, loop.max_iter):
            lessons = course.lessons(members, step / loop.max_iter)
            members = [
                pupil.fit(lesson.rows, start=member)
                for pupil, member, lesson in zip(pupils, members, lessons, strict=True)
            ]
            loop.record(lessons[0].rows.n_rows)
        lesson = course.lesson(course.opinions(members), 1)
        starts = members if pupils is finalists else finals
        finals = [f.fit(lesson.rows, start=s) for f, s in zip(finalists, starts, strict=True)]
        loop.record(lesson.rows.n_rows, converged=True)
    if len(pool) < rows.n_rows and finalists[0].reads_all_rows:
        finals = _on_all_rows(rows, members, lesson, finalists, finals)
    return finals if pupils is finalists else members, finals


@dataclass(frozen=True)
class _Lesson:
    rows: Rows
    row_weights: Float64s  # for each class, the weight of one pseudo-labelled row of the data
    mean_weight: float


@dataclass(frozen=True)
class _Course:
    pool: Pool
    budgets: Float64s  # the most that each class's pseudo-labels may weigh
    draws: Float64s  # a uniform number for each unlabelled row
    least_weight: float

    @staticmethod
    def of(pool: Pool, first: Jury, is_native: bool, seed: int) -> _Course:
        unlabelled = pool.unlabelled
        # Not the counts of its verdicts: an unsure model gives most of those to one class.
        sizes = unlabelled.weights @ first.probabilities(unlabelled.X) + 1
        budgets = pool.labelled.weights.sum() * sizes / sizes.sum()
        draws = row_uniforms(seed + 1, 0, len(unlabelled))
        return _Course(pool, budgets, draws, 0 if is_native else _LEAST_FOREIGN_WEIGHT)

    def opinions(self, members: Sequence[Member]) -> list[Float64s]:
        return [member.log_probabilities(self.pool.unlabelled.X) for member in members]

    def lessons(self, members: Sequence[Member], share: float) -> list[_Lesson]:
        opinions = self.opinions(members)
        if len(members) < 3:
            return [self.lesson(opinions, share)] * len(members)
        return [self.lesson(opinions[:i] + opinions[i + 1 :], share) for i in range(len(members))]

    def lesson(self, opinions: Sequence[Float64s], share: float) -> _Lesson:
        """The surest `share` of the rows of each class, as far as the opinions agree on them."""
        joint, n_classes = np.sum(opinions, axis=0), len(self.budgets)
        codes = agreed([opinion.argmax(axis=1) for opinion in opinions])
        quotas = np.ceil(share * np.bincount(joint.argmax(axis=1), minlength=n_classes))
        picked = best_of_each(codes, margins(joint) + _TIE_BREAK * self.draws, quotas)
        codes, weights = codes[picked], self.pool.unlabelled.weights[picked]
        sizes = sums_by(codes, weights, n_classes)
        row_weights = np.minimum(self.budgets / np.maximum(sizes, 1), 1) * (sizes > 0)
        weights = weights * row_weights[codes]
        kept = weights >= self.least_weight * self.draws[picked]
        rows = self.pool.rows(picked[kept], codes[kept], weights[kept].clip(self.least_weight))
        return _Lesson(rows, row_weights, float(row_weights[codes].mean()) if len(codes) else 1)


def best_of_each(codes: Ints, confidence: Float64s, quotas: Float64s) -> Ints:
    """The positions, ascending, of the most confident rows of each class, up to its quota."""
    order = np.lexsort((-confidence, codes))
    ranked = codes[order]
    ranks = np.arange(len(order)) - np.searchsorted(ranked, ranked)
    return np.sort(order[(ranked >= 0) & (ranks < quotas[ranked])])


def _on_all_rows(
    rows: Rows,
    teachers: Sequence[Member],
    lesson: _Lesson | None,
    finalists: Sequence[Pupil],
    starts: Sequence[Member],
) -> list[Member]:
    taught: Blocks[Block] = rows
    if lesson is not None:
        # Streamed gradients would hardly move under weights that add up to a few rows.
        weights = lesson.row_weights / (1 if finalists[0].is_native else lesson.mean_weight)
        codes = rows.map(completed, partial(_unanimous, teachers))
        narrow = np.min_scalar_type(-len(weights))
        if rows.reserve(narrow.itemsize * rows.n_rows):
            codes = codes.map(np.asarray, narrow).hold().map(np.asarray, np.int32)
        taught = rows.map(_taught, codes, weights)
    return [refit(f, rows, taught, start) for f, start in zip(finalists, starts, strict=True)]


def _unanimous(members: Sequence[Member], X: Matrix) -> Ints:
    return agreed([member.codes(X) for member in members])


def _taught(block: Block, codes: Ints, row_weights: Float64s) -> Block:
    return replace(block, y=codes, weights=np.where(is_labelled(block), 1, row_weights[codes]))
