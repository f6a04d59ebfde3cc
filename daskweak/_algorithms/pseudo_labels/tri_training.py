"""Textbook tri-training (Zhou and Li, 2005), on all rows."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor
from typing import NamedTuple

import numpy as np
from scipy.special import pdtr

from daskweak._algorithms.pseudo_labels.jury import Member, Pupil, agreed
from daskweak._algorithms.pseudo_labels.labelling import is_labelled, refit, with_codes
from daskweak._algorithms.strata import Strata
from daskweak._engine import Block, Iterations, Rows
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Bools, Ints

_POISSON_CDF = pdtr(np.arange(20), 1)


class _Lesson(NamedTuple):
    """What a learner last accepted: the error of its teachers, and how many rows they labelled."""

    error: float = 0.5
    size: int = 0


def tri_train(
    rows: Rows, n_classes: int, pupils: Sequence[Pupil], loop: Iterations, seed: int
) -> list[Member]:
    """Each learns from the rows that the other two agree on, while their error keeps falling."""
    members = [pupil.fit(_bootstrap(rows, n_classes, seed + i)) for i, pupil in enumerate(pupils)]
    lessons = [_Lesson()] * len(pupils)
    for step in loop:
        offers = rows.map(_offers, list(members)).hold()
        n_accepted = 0
        for i, (n_checked, n_wrong, n_offered) in enumerate(rows.reduce(_tally, offers).tolist()):
            error = n_wrong / n_checked if n_checked else 1.0
            if size := _accepted_size(lessons[i], error, n_offered):
                draw = seed + len(pupils) * step + i
                taught = rows.map(_taught, offers, i, size / n_offered, draw)
                members[i] = refit(pupils[i], rows, taught, members[i])
                lessons[i], n_accepted = _Lesson(error, size), n_accepted + 1
        loop.record(n_accepted, converged=n_accepted == 0)
    return members


def _accepted_size(last: _Lesson, error: float, n_offered: int) -> int:
    """As many of the offered rows as hold fewer errors than the last lesson; or 0, if no more."""
    if error >= last.error:
        return 0
    least = error / (last.error - error)
    size = last.size or floor(least + 1)
    if size >= n_offered:
        return 0
    if error * n_offered < last.error * size:
        return n_offered
    return ceil(last.error * size / error - 1) if size > least else 0


def _offers(block: Block, members: list[Member]) -> Ints:
    """(3, n): for each member, the code that the other two agree on."""
    votes = [member.codes(block.X) for member in members]
    return np.array([agreed(votes[:i] + votes[i + 1 :]) for i in range(len(votes))])


def _tally(block: Block, offers: Ints) -> Ints:
    offered, labelled = offers >= 0, is_labelled(block)
    kinds = [labelled, labelled & (offers != block.y), ~labelled]
    return np.column_stack([(offered & kind).sum(axis=1) for kind in kinds])


def _taught(block: Block, offers: Ints, member: int, chance: float, seed: int) -> Block:
    drawn = ~is_labelled(block) & (row_uniforms(seed, block.start, len(block)) <= chance)
    return with_codes(block, np.where(drawn, offers[member], np.asarray(block.y)))


def _resampled(block: Block, seed: int, kept_whole: Bools) -> Block:
    copies = np.searchsorted(_POISSON_CDF, row_uniforms(seed, block.start, len(block)))
    return replace(block, weights=np.where(kept_whole[np.asarray(block.y)], 1.0, copies))


def _bootstrap(rows: Rows, n_classes: int, seed: int) -> Rows:
    """One pass: a Poisson number of copies of each row. A class that would vanish is kept whole."""
    drawn = rows.of(rows.map(_resampled, seed, np.zeros(n_classes, bool)))
    vanished = Strata.of(drawn, n_classes).counts.sum(axis=0) == 0
    return rows.of(rows.map(_resampled, seed, vanished))
