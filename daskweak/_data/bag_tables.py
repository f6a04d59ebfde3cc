"""The labels and groups of bags, looked up by id in a table with a row for each."""

import posixpath
import re
import warnings
from collections.abc import Hashable, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from daskweak._data.columns import Columns, label_roles, listing
from daskweak._data.flags import as_flags
from daskweak._locations import Location
from daskweak._types import Values

# What pandas and DuckDB call a first column without a name.
_UNNAMED = re.compile(r"|Unnamed: 0|column0+")


def as_table(table: Any) -> pd.DataFrame:
    """A frame from a frame, a Series, a dict by id, or the path of a CSV or Parquet file."""
    if hasattr(table, "compute"):
        table = table.compute()
    if isinstance(table, Mapping):
        table = pd.DataFrame(list(table.values()), index=pd.Index(list(table), name="id"))
    if isinstance(table, pd.Series | pd.DataFrame):
        return pd.DataFrame(table)
    location = Location.of(table)
    if not location.exists():
        raise FileNotFoundError(f"{location} does not exist.")
    with location.open() as stream:
        if stream.read(4) == b"PAR1":
            return pd.read_parquet(stream)
    from daskweak._data.csv_tables import read_small_csv  # DuckDB is slow to import.

    return read_small_csv(location)


def look_up(
    table: pd.DataFrame, ids: Values, label: Any, group: Hashable | None
) -> tuple[Any, Values | None]:
    """The labels and groups of the bags `ids`. By default, labels are all other columns."""
    named = {
        role: Columns(features=[name]).find(list(table), "The table of labels").features[0]
        for role, name in {**label_roles(label), "group": group}.items()
        if name is not None
    }
    group = named.pop("group", None)
    rows = _rows_of(table, ids, list(named.values()), group)
    groups = None if group is None else _column(rows, group)
    names = list(named.values()) or [name for name in rows if name != group]
    if not names:
        return None, groups
    if len(names) == 1 and not isinstance(label, list):
        return _column(rows, names[0]), groups
    try:
        flags = {name: as_flags(_column(rows, name), name, ids) for name in names}
    except ValueError as error:
        raise ValueError(f"{error} Choose among {listing(names)} with label=.") from None
    return pd.DataFrame(flags), groups


def _rows_of(table: pd.DataFrame, ids: Values, labels: list[Any], group: Any) -> pd.DataFrame:
    """The rows with each bag's id, indexed by it. Ids are the column that matches most bags."""
    # Row numbers, pandas' own or saved with the table, would match numbered files and shift labels.
    unnamed = [name for name in table if _UNNAMED.fullmatch(str(name))]
    choices = {name: table[name] for name in table if name not in labels and table.shape[1] > 1}
    is_row_numbers = table.index.name is None and pd.api.types.is_integer_dtype(table.index)
    if not (is_row_numbers and choices):
        choices = {None: table.index.to_series(), **choices}
    owners = {name: _owners(cells, ids) for name, cells in choices.items()}
    merits = {name: (len(set(own) - {None}), name not in unnamed) for name, own in owners.items()}
    id_column, *ties = [name for name in merits if merits[name] == max(merits.values())]
    rivals = [name for name in ties if owners[name] != owners[id_column]]
    if rivals and id_column is not None:
        raise ValueError(
            f"In the table of labels, both {id_column!r} and {rivals[0]!r} could hold the bags' "
            "ids. Pass a frame that has the right one as its index, as set_index makes it."
        )
    own = pd.Index(owners[id_column], dtype=object)
    if len(missing := ids[~pd.Index(ids, dtype=object).isin(own)]):
        raise ValueError(
            f"The table has no row for bag {listing(missing.tolist())}. Its ids seem to be "
            f"{listing(choices[id_column].tolist())}. Add the rows, or leave out the files."
        )
    if len(spare := choices[id_column][own.isna()].dropna()):
        warnings.warn(f"The table's bag {listing(spare.tolist())} has no file.", stacklevel=4)
    spent = {id_column, *unnamed} - {*labels, group}
    return table[[name for name in table if name not in spent]].set_axis(own).loc[ids]


def _owners(cells: pd.Series, ids: Values) -> list[str | None]:
    """The bag that each cell names: as its id, as the name of a file, or as its number."""
    by_text = {normalize("NFC", name): name for name in ids}  # macOS splits accents off.
    by_number: dict[Any, str | None] = {}
    for name in filter(str.isdecimal, ids):
        by_number[int(name)] = None if int(name) in by_number else name

    def owner(cell: Any) -> str | None:
        if not isinstance(cell, str):
            return by_text.get(str(cell)) or by_number.get(cell if np.isscalar(cell) else None)
        path = normalize("NFC", cell).strip().replace("\\", "/")
        stem, suffix = posixpath.splitext(path)
        stem = stem if suffix[1:2].isalpha() else path
        return by_text.get(path) or by_text.get(stem) or by_text.get(posixpath.basename(stem))

    return [owner(cell) for cell in cells.tolist()]


def _column(rows: pd.DataFrame, name: Any) -> Values:
    """One value for each bag, whose rows must agree."""
    cells = rows[name].astype(object).where(rows[name].notna(), None)
    pairs = pd.DataFrame({"bag": rows.index, "cell": cells.array}).drop_duplicates()
    if (repeated := pairs["bag"].duplicated()).any():
        bag = pairs["bag"][repeated].iloc[0]
        raise ValueError(
            f"Bag {bag!r} has more than one {name!r} in the table: "
            f"{listing(cells[[bag]].unique().tolist())}. Give it one row."
        )
    return cells[~rows.index.duplicated()].infer_objects().to_numpy(na_value=None)
