"""Whether a table's columns have shifted since the fit.

A profile holds conditions, such as "empty", "below 12.5" or "'pro'", with the share of rows that
met each. A column has shifted if some share differs both beyond chance, which keeps small tables
quiet, and by enough to matter, which keeps large ones quiet.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskweak._data.records import stored
from daskweak._engine import session
from daskweak.tables import _kinds, _survey
from daskweak.tables._distributions import Categories, Judge, Measurements, VectorParts
from daskweak.tables._partitions import Table
from daskweak.tables._survey import Column, Survey
from daskweak.tables._wording import counted, percent

_MOST_SENTENCES = 12


@dataclass(frozen=True, repr=False)
class Shift:
    """How a table differs from the one at the fit. It is true if a column has shifted."""

    shifted: dict[str, str]
    """A sentence for each column that has."""
    unseen: dict[str, int]
    """For each column that has any, the number of rows with a category that the fit never saw."""
    examples: dict[str, str]
    """One of those categories."""

    def __bool__(self) -> bool:
        return bool(self.shifted)

    @property
    def sentences(self) -> list[str]:
        return [*self.shifted.values()] + [
            f"{name}: {counted(count, 'row')} with a category that the fit never saw, such as "
            f"{self.examples[name]!r}"
            for name, count in self.unseen.items()
        ]

    def __repr__(self) -> str:
        lines = self.sentences or ["No column has shifted."]
        more = [f"and {len(lines) - _MOST_SENTENCES:,} more"] * (len(lines) > _MOST_SENTENCES)
        return "\n".join(lines[:_MOST_SENTENCES] + more)


@stored("column-profile")
@dataclass(frozen=True)
class ColumnProfile:
    kind: str
    n_sampled: int
    empty: float
    filled: Measurements | Categories | VectorParts | None

    @staticmethod
    def of(column: Column, survey: Survey) -> ColumnProfile:
        empty = column.empty
        values = column.values[~empty]
        filled: Measurements | Categories | VectorParts | None = None
        if column.kind == "category":
            counts = survey.counts[column.name]
            filled = Categories.of(values, None if counts is None else sorted(counts.index))
        elif column.kind == "vector":
            filled = VectorParts.of(values)
        elif len(values):
            filled = Measurements.of(values, column.kind)
        return ColumnProfile(column.kind, len(empty), float(empty.mean()), filled)

    def changes(self, cells: pd.Series, judge: Judge) -> list[str]:
        values = _kinds.read(cells, self.kind)
        empty, changes = _kinds.is_empty(values), []
        if self.filled is not None and not empty.all():
            changes += self.filled.changes(values[~empty], str(cells.name), judge)
        if judge.strongest([self.empty], self.n_sampled, [empty.mean()], len(empty)) is not None:
            changes.append(f"{percent(self.empty)} empty at the fit, {percent(empty.mean())} now")
        return changes


@stored("table-profile")
@dataclass(frozen=True)
class Profile:
    """A summary of a table's columns, whose size doesn't grow with its rows."""

    names: list[str]
    columns: dict[str, ColumnProfile]

    @staticmethod
    def of(X: Any, names: Sequence[Any] | None = None) -> Profile:
        """Of a frame, or an array with optional names: one pass, once its chunks are known."""
        with session("profile"):
            survey = Survey.of(Table.of(X, names).with_heights())
        watched = [column for column in survey.columns if not column.identifies_rows(survey.n_rows)]
        return Profile.from_survey(survey, watched)

    @staticmethod
    def from_survey(survey: Survey, watched: list[Column]) -> Profile:
        names = [column.name for column in survey.columns]
        return Profile(names, {column.name: ColumnProfile.of(column, survey) for column in watched})

    def compare(self, X: Any, names: Sequence[Any] | None = None) -> Shift:
        """One pass, once the chunks are known. Columns are matched by name if X has names."""
        seen = {
            name: column.filled.seen
            for name, column in self.columns.items()
            if isinstance(column.filled, Categories) and column.filled.seen is not None
        }
        with session("compare"):
            table = Table.of(X, names).as_fitted(self.names, self.columns, "the model")
            parts = table.with_heights().parts
            chance = _survey.sample_size(table) / parts.n_rows
            samples, counts, examples = parts.reduce(
                _look, parts.each(parts.spans), chance, seen, merge=_merge
            )
        sample, judge = _survey.joined(samples), Judge(len(self.columns))
        changes = {
            name: column.changes(sample[name], judge) for name, column in self.columns.items()
        }
        return Shift(
            {name: f"{name}: {'; '.join(found)}" for name, found in changes.items() if found},
            {name: int(count) for name, count in zip(seen, counts, strict=True) if count},
            examples,
        )


_Seen = tuple[list[pd.DataFrame], Any, dict[str, str]]


def _look(
    part: pd.DataFrame, span: tuple[int, int], chance: float, seen: dict[str, list[str]]
) -> _Seen:
    unseen = {}
    for name, known in seen.items():
        text = _kinds.read(part[name], "category").dropna()
        unseen[name] = text[_kinds.positions(text, known) < 0]
    counts = np.array([len(cells) for cells in unseen.values()], int)
    examples = {name: cells.iloc[0] for name, cells in unseen.items() if len(cells)}
    return [_survey.take(part, _survey.draw(span, chance))], counts, examples


def _merge(left: _Seen, right: _Seen) -> _Seen:
    return left[0] + right[0], left[1] + right[1], right[2] | left[2]
