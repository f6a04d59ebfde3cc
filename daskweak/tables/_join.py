"""Labels from a separate table, aligned with the rows by their ids."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd

from daskweak._base import inputs
from daskweak._data.bags import Bags
from daskweak._data.cell_text import TEXT, as_text
from daskweak._data.columns import listing
from daskweak._data.id_matching import Candidates, holds_numbers
from daskweak._data.label_tables import LabelTable, Match, as_table, flag_matrix, usual_label
from daskweak._engine import session
from daskweak._types import Values
from daskweak.tables._partitions import blocks_of
from daskweak.tables._wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class JoinedLabels:
    """What `join_labels` found. Ids are given as text."""

    y: Any
    """A label for each row, or None; for several columns, a matrix of 0 and 1, or NaN."""
    labelled: Any
    """Whether each row has a label."""
    groups: Any
    """The group of each row, or None where the table has none."""
    label_names: list[Any]
    matched: list[str]
    """The ids that got a label."""
    unmatched: list[str]
    """The ids in the table that have a label and no row."""
    conflicting: list[str]
    """The ids with two different labels. They got neither."""
    unlabelled: list[str] | None
    """The ids that got no label. None for lazy ids, where they are too many to list."""
    n_rows: int
    n_labelled: int
    unit: str
    """What the ids belong to: "row" or "bag"."""

    def __repr__(self) -> str:
        lines = [f"{self.n_labelled:,} of {counted(self.n_rows, self.unit)} labelled"]
        for ids, fate in (
            (self.unmatched, f"with a label and no {self.unit}"),
            (self.conflicting, "with conflicting labels, left unlabelled"),
            (self.unlabelled, "without a label"),
        ):
            if ids:
                lines.append(f"{counted(len(ids), 'id')} {fate}: {listing(ids)}")
        return "\n".join(lines)


def join_labels(
    ids: Any,
    labels: Any,
    *,
    id: Hashable | None = None,
    label: Hashable | list[Hashable] | None = None,
    group: Hashable | None = None,
) -> JoinedLabels:
    """Look up each row's label by its id, in one pass over the ids. No row is added or moved.

    Parameters
    ----------
    ids : array or Series, lazy or not, or Bags
        The id of each row or bag.
    labels : DataFrame, Series, dict, or path of a CSV or Parquet file
        It is held in memory. An empty cell is no label.
    id : str, optional
        Its column of ids. By default, the index or the column that matches most ids.
    label : str or list of str, optional
        Its column of labels; a list makes a matrix. By default the one called "label", or else
        all that remain.
    group : str, optional
        Its column of groups, such as patients.

    Returns
    -------
    JoinedLabels
        `y` and `groups` are aligned with `ids`, and lazy if they are. Print it for a summary.
    """
    frame = as_table(labels)
    if frame.empty:
        raise ValueError("The table of labels is empty. Give it an id and a label in each row.")
    table = LabelTable.of(frame, id, usual_label(frame) if label is None else label, group)
    unit = "bag" if isinstance(ids, Bags) else "row"
    column = _as_ids(ids.ids if unit == "bag" else ids)
    with session("join_labels"):
        sieve = Candidates.of(table.id_choices.values())
        found = _Found(*zip(*blocks_of(column).map(_search, sieve).gather(), strict=True))
    rows_by_id: Counter[str] = Counter()
    for counts in found.rows_by_id:
        rows_by_id.update(counts)
    match = table.match(
        list(rows_by_id),
        are_numbers=all(found.are_numbers),
        are_files=unit == "bag",
        are_all=rows_by_id.total() == sum(found.heights),
        called=getattr(ids, "name", None),
    )
    _require_labels(match, [*chain(*found.examples)], unit)
    if isinstance(column, da.Array):
        column = da.Array(column.dask, column.name, (found.heights,), meta=column)
    return _joined(match, column, rows_by_id, unit)


class _Found(NamedTuple):
    """Each field has an entry for each block of ids."""

    heights: tuple[int, ...]
    rows_by_id: tuple[Counter[str], ...]
    are_numbers: tuple[bool, ...]
    examples: tuple[list[str], ...]


def _as_ids(ids: Any) -> Any:
    column: Any = inputs.as_lazy(ids)
    if column is None:
        is_plain = isinstance(getattr(ids, "dtype", None), np.dtype)
        column = np.asarray(ids, None if is_plain else object)
    if column.ndim != 1:
        raise ValueError(f"ids has shape {column.shape}. Give one column, with an id for each row.")
    return column


def _search(ids: Values, sieve: Candidates) -> tuple[int, Counter[str], bool, list[str]]:
    text = as_text(ids).dropna()
    are_numbers = text.empty or holds_numbers(ids[pd.notna(ids)])
    return len(ids), Counter(sieve.among(text).tolist()), are_numbers, text.head(1).tolist()


def _require_labels(match: Match, examples: list[str], unit: str) -> None:
    if match.owners.isna().all():
        sides = [listing(ids[:1]) or "empty" for ids in (examples, match.written.dropna().tolist())]
        raise ValueError(
            f"No id in the table of labels matches a {unit}: the {unit}s have ids such as "
            f"{sides[0]}, and the table such as {sides[1]}. Write them alike, or name the table's "
            "id column."
        )
    if not match.label_names:
        raise ValueError("The table of labels has only ids. Add a column with the labels.")


def _joined(match: Match, ids: Any, rows_by_id: Counter[str], unit: str) -> JoinedLabels:
    def count(known: pd.Index) -> int:
        return sum(rows_by_id[id] for id in known.tolist())

    def spread(known: pd.Index, values: Values) -> Any:
        """The values keep their dtype if no row lacks one."""
        if count(known) < len(ids):
            gap = np.full((1, *values.shape[1:]), None if values.ndim == 1 else np.nan)
            values = np.concatenate([values.astype(gap.dtype), gap])
        return _spread(ids, known, values)

    columns = [match.by_id(name) for name in match.label_names]
    conflicting = dict.fromkeys(id for column in columns for id in column.disputed.index)
    filled = dict.fromkeys(id for column in columns for id in column.agreed.index)
    matched = pd.Index([id for id in filled if id not in conflicting], dtype=TEXT)
    values = flag_matrix(columns, matched) if match.is_matrix else columns[0].of(matched)

    groups = None
    if match.table.group is not None:
        by_id = match.by_id(match.table.group).undisputed("The id")
        groups = spread(by_id.agreed.index, by_id.of(by_id.agreed.index))
    has_label = np.any([match.cells(name).notna() for name in match.label_names], axis=0)
    unlabelled = None
    if not isinstance(ids, da.Array):
        text = as_text(ids).dropna()
        unlabelled = text[matched.get_indexer(text) < 0].unique().tolist()
    return JoinedLabels(
        y=spread(matched, values),
        labelled=_spread(ids, matched, np.arange(len(matched) + 1) < len(matched)),
        groups=groups,
        label_names=match.label_names,
        matched=matched.tolist(),
        unmatched=match.written[has_label & match.owners.isna()].fillna("").unique().tolist(),
        conflicting=list(conflicting),
        unlabelled=unlabelled,
        n_rows=len(ids),
        n_labelled=count(matched),
        unit=unit,
    )


def _spread(ids: Any, known: pd.Index, values: Values) -> Any:
    """For each row, the value of its id among the `known` ones, or else the last value."""
    if not isinstance(ids, da.Array):
        return _look_up(ids, (known, values))
    return da.map_blocks(
        _look_up,
        ids,
        dask.delayed((known, values), traverse=False),
        new_axis=list(range(1, values.ndim)),
        chunks=(*ids.chunks, *values.shape[1:]),
        meta=values[:0],
    )


def _look_up(ids: Values, table: tuple[pd.Index, Values]) -> Values:
    known, values = table
    return np.asarray(values[known.get_indexer(as_text(ids))])
