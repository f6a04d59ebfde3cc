"""The labels and groups of bags, from a table that must have a row for each."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from daskweak._data.cell_text import as_text
from daskweak._data.columns import listing
from daskweak._data.label_tables import LabelTable, flag_matrix
from daskweak._engine import warn
from daskweak._types import Values


def look_up(
    table: pd.DataFrame, ids: Values, label: Any, group: Hashable | None
) -> tuple[Any, Values | None]:
    """The labels and groups of the bags `ids`. By default, labels are all other columns."""
    names = pd.Index(as_text(ids))
    match = LabelTable.of(table, None, label, group).match(names.tolist(), are_files=True)
    if len(missing := ids[~names.isin(match.owners)]):
        raise ValueError(
            f"The table has no row for bag {listing(missing.tolist())}. Its ids seem to be "
            f"{listing(match.written.tolist())}. Add the rows, or leave out the files."
        )
    if len(spare := match.written[match.owners.isna()].dropna()):
        warn(f"The table's bag {listing(spare.tolist())} has no file.")
    groups = None if group is None else match.by_id(match.table.group).undisputed("Bag").of(names)
    columns = [match.by_id(name).undisputed("Bag") for name in match.label_names]
    if not columns:
        return None, groups
    if match.is_matrix:
        return pd.DataFrame(flag_matrix(columns, names), columns=match.label_names), groups
    return columns[0].of(names), groups
