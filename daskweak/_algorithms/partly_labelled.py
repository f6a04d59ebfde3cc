"""Rows whose y is a class code, or -1 for a row without a label."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from daskweak._engine import Block, Blocks, Rows, Sample, sample
from daskweak._types import Float64s, Ints, Matrix, Values


def label_counts(block: Block, n_classes: int) -> Float64s:
    """The rows of each class, then those without one: so a code, -1 too, is an index into it."""
    codes = np.asarray(block.y) % (n_classes + 1)
    return np.bincount(codes, minlength=n_classes + 1).astype(np.float64)


def sample_with_labels(rows: Rows, counts: Float64s, size: int, seed: int) -> Sample:
    """One pass: a weighted sample in which no class is left out.

    It has every labelled row of a class that has no more than its part of a quarter of `size`.
    """
    importance = np.maximum(rows.n_rows / (2 * (len(counts) - 1) * np.maximum(counts, 1)), 1)
    importance[-1] = 1
    return sample(rows, size, seed, partial(_by_code, importance))


def _by_code(values: Float64s, block: Block) -> Float64s:
    return values.take(np.asarray(block.y))


def split(data: Sample) -> tuple[Sample, Sample]:
    """The rows that have a label, and the others."""
    has_label = np.asarray(data.y) >= 0
    return data[has_label], data[~has_label]


def discounted(rows: Rows, weight: float, unlabelled_total: float) -> Rows:
    """A recipe in which the unlabelled rows, of that total weight, count `weight` times as much."""
    total = rows.total_weight + (weight - 1) * unlabelled_total
    return replace(rows.of(rows.map(_discounted, weight)), total_weight=total)


def discounted_sample(data: Sample, weight: float) -> Sample:
    return replace(data, weights=data.weights * _discounts(data.y, weight))


def _discounted(block: Block, weight: float) -> Block:
    return replace(block, weights=block.weighted(_discounts(block.y, weight)))


def _discounts(codes: Values | None, weight: float) -> Float64s:
    return np.where(np.asarray(codes) < 0, weight, 1.0)


def completed(block: Block, guess: Callable[[Matrix], Ints], codes: Ints | None = None) -> Ints:
    """The codes, by default the block's own, with `guess(X)` for the rows that have none."""
    codes = np.asarray(block.y) if codes is None else codes
    return codes if (codes >= 0).all() else np.where(codes >= 0, codes, guess(block.X))


def transduction(
    rows: Rows, guess: Callable[[Matrix], Ints], classes: Values, codes: Blocks[Ints] | None = None
) -> Any:
    """`completed` as labels for the user. For dask input, it is a recipe if `rows` is one."""
    return rows.result(rows.map(completed, guess, codes).map(classes.take), classes.dtype)
