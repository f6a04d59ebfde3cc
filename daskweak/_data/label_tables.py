"""A table of labels by id, matched to the ids of rows or of bags."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskweak._data import id_matching
from daskweak._data.cell_text import TEXT, as_text
from daskweak._data.columns import Columns, label_roles, listing
from daskweak._data.flags import as_flags
from daskweak._locations import Location
from daskweak._types import Ints, Values

# What pandas and DuckDB call a first column without a name.
_UNNAMED = re.compile(r"|Unnamed: 0|column0+")
# A column that matches this share of what the best one does could be the ids, with a few mistyped.
_CLOSE = 0.8
_INDEX = object()
_FILE = "daskweak.file"

_Owners = dict[Any, list[Any]]


def as_table(table: Any) -> pd.DataFrame:
    """A frame from a frame, a Series, a dict by id, or the path of a CSV or Parquet file."""
    if hasattr(table, "compute"):
        table = table.compute()
    if isinstance(table, Mapping):
        table = pd.DataFrame(list(table.values()), index=pd.Index(list(table), name="id"))
    if isinstance(table, pd.Series | pd.DataFrame):
        return pd.DataFrame(table)
    if isinstance(table, list | tuple) or hasattr(table, "shape"):
        raise ValueError(
            f"labels is a {type(table).__name__}, which has no ids. Pass a frame, a Series or a "
            "dict by id, or the path of a CSV or Parquet file."
        )
    location = Location.of(table)
    if not location.exists():
        raise FileNotFoundError(f"{location} does not exist.")
    frame = _read(location)
    frame.attrs[_FILE] = str(location)
    return frame


def usual_label(frame: pd.DataFrame) -> Any:
    """The column called "label", in any case, if there is one."""
    return next((name for name in frame if str(name).lower() == "label"), None)


def _read(location: Location) -> pd.DataFrame:
    with location.open() as stream:
        if stream.read(4) == b"PAR1":
            return pd.read_parquet(stream)
    from daskweak._data.formats.csv_tables import read_small_csv  # DuckDB is slow to import.

    return read_small_csv(location)


@dataclass(frozen=True)
class LabelTable:
    """A table, and what the user has said of its columns."""

    frame: pd.DataFrame
    id_choices: dict[Any, pd.Series]
    labels: list[Any]
    wants_matrix: bool
    group: Any

    @staticmethod
    def of(frame: pd.DataFrame, id: Hashable | None, label: Any, group: Any) -> LabelTable:
        is_index = id is not None and id == frame.index.name and id not in frame
        roles = {**label_roles(label), "group": group, "id": None if is_index else id}
        file = frame.attrs.get(_FILE)
        named = {
            role: Columns(features=[name]).find([*frame], file or "The table of labels").features[0]
            for role, name in roles.items()
            if name is not None
        }
        id, group = named.pop("id", None), named.pop("group", None)
        labels, index = list(named.values()), {_INDEX: frame.index.to_series()}
        if id is not None or is_index:
            choices = index if is_index else {id: frame[id]}
        else:
            choices = {n: frame[n] for n in frame if n not in labels and frame.shape[1] > 1}
            choices = {name: cells for name, cells in choices.items() if _is_flat(cells)}
            # pandas' own row numbers would match numbered ids, and shift the labels.
            is_row_numbers = frame.index.name is None and frame.index.dtype.kind in "iu"
            if file and not choices and is_row_numbers and isinstance(frame.index, pd.RangeIndex):
                raise ValueError(
                    f"{file} has only {listing([*frame])}. It needs a column of ids, and one of "
                    "labels."
                )
            choices = choices if is_row_numbers and choices else index | choices
        return LabelTable(frame, choices, labels, isinstance(label, list), group)

    def match(
        self,
        ids: list[str],
        *,
        are_numbers: bool = False,
        are_files: bool = False,
        are_all: bool = True,
        called: Hashable = None,
    ) -> Match:
        """With the distinct `ids`, or unless they `are_all`, with those that could be in it."""
        owners = {
            name: id_matching.owners(cells, ids, are_numbers=are_numbers, are_files=are_files)
            for name, cells in self.id_choices.items()
        }
        names = (str(called).lower(), "id")
        n_ids = len(ids) if are_all else None
        id_column = _likeliest(self._plausible(owners, n_ids, names), n_ids, names)
        if len(owners) > 1 and not self.labels and str(id_column).lower() not in names:
            _require_header(id_column, ids, are_numbers, are_files)
        spent = {id_column, self.group, *filter(_is_unnamed, self.frame)}
        return Match(
            self,
            as_text(self.id_choices[id_column]),
            pd.Index(owners[id_column], dtype=TEXT),
            self.labels or [name for name in self.frame if name not in spent],
        )

    def _plausible(self, owners: _Owners, n_ids: int | None, names: tuple[str, ...]) -> _Owners:
        """Classes 0 and 1 match numbered rows too, and must not win if the real ids are amiss."""
        variety = {name: cells.nunique() for name, cells in self.id_choices.items()}
        is_named = {name: str(name).lower() in names for name in owners}
        is_settled = self.frame.shape[1] == 2 and any(is_named.values())
        return {
            name: own
            for name, own in owners.items()
            if is_named[name]
            or _count(own) == n_ids
            or (2 * variety[name] >= max(variety.values()) and not is_settled)
        }


def _require_header(name: Any, ids: list[str], are_numbers: bool, are_files: bool) -> None:
    """Or the label on the first line would be lost."""
    if isinstance(name, str):
        cell = pd.Series([name])
        if id_matching.owners(cell, ids, are_numbers=are_numbers, are_files=are_files) != [None]:
            raise ValueError(
                f"The table of labels seems to lack a header: its first line has the id {name!r}. "
                "Start it with a line that names the columns, such as 'id,label'."
            )


def _count(owners: list[Any]) -> int:
    return len(set(owners) - {None})


def _is_flat(cells: pd.Series) -> bool:
    return all(map(pd.api.types.is_hashable, cells.dropna().head(1)))


def _is_unnamed(name: Any) -> bool:
    return bool(_UNNAMED.fullmatch(str(name)))


def _likeliest(owners: _Owners, n_ids: int | None, names: tuple[str, ...]) -> Any:
    """The column that matches most ids; among close ones, the index or one named like the ids."""
    counts: dict[Any, float] = {name: _count(own) for name, own in owners.items()}
    # A column without a name may hold row numbers that were saved with the table.
    counts = {n: c / 2 if _is_unnamed(n) and c != n_ids else c for n, c in counts.items()}
    most = max(counts.values())
    least = most if most == n_ids else _CLOSE * most
    close = [name for name, count in counts.items() if count >= least]
    close = [name for name in close if not _is_unnamed(name)] or close
    for hint in names:
        close = [name for name in close if str(name).lower() == hint] or close
    best = _INDEX if _INDEX in close else max(close, key=counts.__getitem__)
    rivals = [name for name in close if owners[name] != owners[best]]
    if rivals and best is not _INDEX:
        raise ValueError(
            f"In the table of labels, both {best!r} and {rivals[0]!r} could hold the ids. Call "
            "the right one 'id'; or in Python, name it as id, or make it the index with set_index."
        )
    return best


@dataclass(frozen=True)
class Match:
    """For each row of the table: its id as it is written there, and the id that this names."""

    table: LabelTable
    written: pd.Series
    owners: pd.Index
    label_names: list[Any]

    @property
    def is_matrix(self) -> bool:
        return self.table.wants_matrix or len(self.label_names) > 1

    def cells(self, name: Any) -> pd.Series:
        """A column as objects, with None for empty cells, indexed by owner."""
        column = self.table.frame[name]
        cells = [(cell.strip() or None) if isinstance(cell, str) else cell for cell in column]
        tidy = pd.Series(cells, self.owners, object)
        # Whole numbers that pandas made floats for the sake of the empty cells.
        if column.dtype.kind == "f" and column.hasnans and not (column.dropna() % 1).any():
            tidy = pd.Series(column.astype("Int64").astype(object).array, self.owners, object)
        return tidy.where(tidy.notna(), None)

    def by_id(self, name: Any) -> ById:
        cells = self.cells(name)
        cells = cells[cells.notna().to_numpy() & cells.index.notna()]
        pairs = pd.DataFrame({"id": cells.index, "cell": cells.array})
        cells = cells[~pairs.duplicated().to_numpy()]
        is_disputed = cells.index.duplicated(keep=False)
        return ById(name, cells[~is_disputed], cells[is_disputed])


@dataclass(frozen=True)
class ById:
    """A column's filled cells, by id."""

    name: Any
    agreed: pd.Series
    disputed: pd.Series

    def undisputed(self, noun: str) -> ById:
        if len(self.disputed):
            first = self.disputed.index[0]
            raise ValueError(
                f"{noun} {first!r} has more than one {self.name!r} in the table: "
                f"{listing(self.disputed[[first]].tolist())}. Give it one row."
            )
        return self

    def of(self, ids: pd.Index) -> Values:
        """Objects if any of the ids has no value, which is then None."""
        values = np.array([*self.agreed, None], object)[self.agreed.index.get_indexer(ids)]
        if pd.isna(values).any():
            return values
        return np.asarray(pd.Series(values, dtype=object).infer_objects().to_numpy())


def flag_matrix(columns: list[ById], ids: pd.Index) -> Ints:
    """Several columns of labels as 0 and 1, (ids, columns)."""
    try:
        flags = [as_flags(column.of(ids), column.name, ids.to_numpy(object)) for column in columns]
    except ValueError as error:
        names = listing([column.name for column in columns])
        raise ValueError(f"{error} Choose among {names} with --label (label=).") from None
    return np.column_stack(flags)
