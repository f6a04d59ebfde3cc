"""How each kind of column becomes numbers. One unit is a deviation of a column of numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from daskweak._algorithms.taming import Taming, placeholder
from daskweak._data.records import stored
from daskweak._types import Float32s, Float64s
from daskweak.tables import _kinds
from daskweak.tables._survey import Column, Survey

# The distance between two categories, however many there are and however rare.
MISMATCH = 1.0
# A category, or emptiness, that fewer rows have gets no column of its own.
_LEAST_SHARE, _LEAST_EMPTY = 0.001, 0.01
# No vector lies further from the centre than this many times what 95% of them do.
_VECTOR_REACH, _PAIRED_VECTORS = 1.5, 1000


@stored("number-encoding")
@dataclass(frozen=True)
class Numbers:
    taming: Taming
    blank: float  # a value that stands for none, or NaN

    @staticmethod
    def fit(values: Float64s) -> Numbers:
        blank = placeholder(values) or np.nan
        return Numbers(Taming.fit(values[values != blank], MISMATCH), blank)

    @property
    def suffixes(self) -> list[str]:
        return [""]

    def __call__(self, values: Float64s, name: str) -> Float64s:
        return self.taming(np.where(values == self.blank, np.nan, values))[:, None]


@stored("emptiness-encoding")
@dataclass(frozen=True)
class Emptiness:
    step: float

    @property
    def suffixes(self) -> list[str]:
        return [" is empty"]

    def __call__(self, values: Any, name: str) -> Float64s:
        return np.asarray(self.step * _kinds.is_empty(values)[:, None])


@stored("category-encoding")
@dataclass(frozen=True)
class Levels:
    """A column for each common category; two make a single column."""

    common: list[str]
    lookalikes: list[str]
    """Rare categories that would otherwise be taken for a common one, as 7 for 007."""
    suffixes: list[str]
    codes: Float64s  # a row for each common category, then for empty cells and for all others

    @staticmethod
    def fit(shares: pd.Series, least_share: float, most: int) -> Levels | None:
        common = sorted(shares[shares >= least_share].index[:most])
        rare = shares.drop(common)
        empty, other = max(1 - shares.sum(), 0), rare.sum()
        has_empty = empty >= max(least_share, _LEAST_EMPTY)
        has_other = other > 0
        suffixes = [f"={level}" for level in common]
        suffixes += [" is empty"] * bool(has_empty) + [" is rare"] * bool(has_other)
        if not common or len(suffixes) < 2:
            return None
        # What has no column lies equally far from all that have one.
        is_kept = np.array([True] * len(common) + [has_empty, has_other])
        codes = np.eye(len(is_kept))[:, is_kept]
        if len(suffixes) == 2:
            codes, suffixes = np.where(is_kept, codes[:, 1], 0.5)[:, None], suffixes[1:]
        else:
            codes = codes / np.sqrt(2)
        lookalikes = rare.index[_kinds.positions(rare.index.to_series(), common) >= 0].tolist()
        return Levels(common, lookalikes, suffixes, MISMATCH * codes)

    def __call__(self, values: pd.Series, name: str) -> Float64s:
        rows = _kinds.positions(values, self.common + self.lookalikes)
        rows[rows >= len(self.common)] = -1
        rows[values.isna()] = -2
        return self.codes[rows]


@stored("vector-encoding")
@dataclass(frozen=True)
class Vectors:
    """One scale for the whole vector, which keeps its geometry."""

    center: Float32s
    reach: float
    factor: float

    @staticmethod
    def fit(vectors: Float32s) -> Vectors | None:
        """Scaled so that it makes squared distances vary as much as one column of numbers does."""
        few = vectors[:: -(-len(vectors) // _PAIRED_VECTORS)]
        median = np.ma.median(np.ma.masked_invalid(few), axis=0).filled(0).astype(np.float32)
        lengths = np.linalg.norm(np.nan_to_num(few - median).astype(np.float64), axis=1)
        if not lengths.any():
            return None
        reach = _VECTOR_REACH * float(np.quantile(lengths[lengths > 0], 0.95, method="lower"))
        tame = np.nan_to_num(Vectors(median, reach, 1 / reach)(few, "")).astype(np.float64)
        mean = tame.mean(axis=0)
        products = (tame - mean) @ (tame - mean).T
        np.fill_diagonal(products, 0)
        # The mean square of products between rows is the sum of the covariance's squares.
        spread = (np.square(products).sum() / (len(few) * (len(few) - 1))) ** 0.25
        center = (median + reach * mean).astype(np.float32)
        return Vectors(center, reach, float(1 / (reach * spread)))

    @property
    def suffixes(self) -> list[str]:
        return [f"[{i}]" for i in range(len(self.center))]

    def __call__(self, values: Float32s, name: str) -> Float32s:
        offsets = _kinds.of_width(values, len(self.center), name) - self.center
        filled = np.nan_to_num(offsets)
        lengths = np.sqrt(np.einsum("ij,ij->i", filled, filled, dtype=np.float64))
        offsets *= (self.factor / np.maximum(lengths / self.reach, 1))[:, None]
        return offsets


Encoding: TypeAlias = Numbers | Emptiness | Levels | Vectors


def choose(column: Column, survey: Survey, max_categories: int) -> list[Encoding] | str:
    """A column's encodings, or the reason to leave it out."""
    empty = column.empty
    rows = "every row" if len(empty) == survey.n_rows else f"all of {len(empty):,} sampled rows"
    if empty.all():
        return f"it is empty in {rows}"
    if column.identifies_rows(survey.n_rows):
        return "nearly every row has its own value, as with names or ids"
    found: list[Encoding | None] = []
    if column.kind == "category":
        shares = survey.shares(column)
        least_share = max(_LEAST_SHARE, 1.5 / survey.n_rows * (len(shares) > max_categories))
        if shares.iloc[0] < least_share:
            return "none of its values is common"
        found.append(Levels.fit(shares, least_share, max_categories))
    else:
        filled = column.values[~empty]
        if column.kind == "vector":
            found.append(Vectors.fit(filled))
        elif filled.min() < filled.max():
            found.append(Numbers.fit(filled))
        if empty.mean() >= _LEAST_EMPTY:
            found.append(Emptiness(MISMATCH))
    encodings = [encoding for encoding in found if encoding is not None]
    rows = "nearly every row" if empty.any() else rows
    return encodings or f"it has the same value in {rows}"
