"""Textbook self-training on all rows: a pseudo-label, once adopted, stays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from daskweak._algorithms.pseudo_labels.jury import Member, Pupil
from daskweak._algorithms.pseudo_labels.labelling import is_labelled, refit, with_codes, with_picks
from daskweak._engine import Block, Blocks, Iterations, Rows, sized
from daskweak._kernels.matrices import slabs
from daskweak._types import Float64s, Ints


@sized
@dataclass(frozen=True)
class Adopted:
    """Each row's code, and the round that gave it: 0 for a given label. Both are -1 for none."""

    codes: Ints
    rounds: Ints

    @staticmethod
    def of(block: Block) -> Adopted:
        return Adopted(np.asarray(block.y), is_labelled(block).astype(np.int32) - 1)


Rule: TypeAlias = Callable[[Block], Ints]
"""The codes of a block after one round."""
Criterion: TypeAlias = Callable[[Member, Blocks[Block]], Rule]


class _Guesses(NamedTuple):
    numbers: Ints
    codes: Ints
    confidence: Float64s


def _guess(block: Block, member: Member) -> _Guesses:
    waiting = np.flatnonzero(~is_labelled(block))
    codes, confidence = np.empty(len(waiting), np.int32), np.empty(len(waiting))
    for slab in slabs(len(waiting), member.n_classes):
        probabilities = member.probabilities(block.X[waiting[slab]])
        codes[slab], confidence[slab] = probabilities.argmax(axis=1), probabilities.max(axis=1)
    return _Guesses(block.start + waiting, codes, confidence)


def _adopt_these(numbers: Ints, codes: Ints, block: Block) -> Ints:
    return np.asarray(with_picks(block, numbers, codes).y)


def _adopt_above(threshold: float, member: Member, block: Block) -> Ints:
    numbers, codes, confidence = _guess(block, member)
    return _adopt_these(numbers, np.where(confidence > threshold, codes, -1), block)


def above(threshold: float, member: Member, rows: Blocks[Block]) -> Rule:
    return partial(_adopt_above, threshold, member)


def _surest(k: int, *parts: _Guesses) -> _Guesses:
    numbers, codes, confidence = map(np.concatenate, zip(*parts, strict=True))
    kept = np.lexsort((numbers, -confidence))[:k]
    return _Guesses(numbers[kept], codes[kept], confidence[kept])


def k_best(k: int, member: Member, rows: Blocks[Block]) -> Rule:
    """One pass, which merges the blocks' own best."""
    surest = partial(_surest, k)
    numbers, codes, _ = rows.map(_guess, member).reduce(surest, merge=surest)
    return partial(_adopt_these, numbers, codes)


def _advance(block: Block, before: Adopted, rule: Rule, step: int) -> Adopted:
    codes = rule(with_codes(block, before.codes))
    return Adopted(codes, np.where(codes == before.codes, before.rounds, step))


def replay(block: Block, rules: Sequence[Rule]) -> Adopted:
    """What these rounds made of a block, from its given labels."""
    return reduce(
        lambda before, step: _advance(block, before, rules[step], step + 1),
        range(len(rules)),
        Adopted.of(block),
    )


def _count_waiting(adopted: Adopted) -> int:
    return int(np.count_nonzero(adopted.codes < 0))


class Outcome(NamedTuple):
    member: Member
    adopted: Blocks[Adopted]
    rules: list[Rule]
    n_waiting: int


def self_train(rows: Rows, pupil: Pupil, criterion: Criterion, loop: Iterations) -> Outcome:
    """Adopt and refit, until a round adopts nothing or every row has a label."""
    adopted, rules = rows.map(Adopted.of).hold(), []
    n_waiting, member = adopted.reduce(_count_waiting), pupil.fit(rows)
    taught: Blocks[Block] = rows
    while n_waiting and not loop.done:
        rules.append(criterion(member, taught))
        adopted = rows.map(_advance, adopted, rules[-1], len(rules)).detach()
        n_adopted = n_waiting - adopted.reduce(_count_waiting)
        n_waiting -= n_adopted
        loop.record(n_adopted, converged=n_adopted == 0)
        if n_adopted:
            taught = rows.map(with_codes, adopted.field("codes"))
            member = refit(pupil, rows, taught, member)
    return Outcome(member, adopted, rules, n_waiting)
