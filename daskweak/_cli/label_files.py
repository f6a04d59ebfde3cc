"""--labels: a table of labels, joined to the input by id."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import pandas as pd

from daskweak._cli.reading import Reading
from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks
from daskweak._data.columns import label_roles
from daskweak._data.converting import write_store
from daskweak._data.label_tables import LabelTable, as_table
from daskweak._data.reading import bags_of, open_input
from daskweak._data.tables import Table
from daskweak._locations import Location
from daskweak.tables import join_labels
from daskweak.tables._join import JoinedLabels


@dataclass(frozen=True)
class LabelFile:
    table: pd.DataFrame
    label: Any
    group: Any
    input_id: Any

    @staticmethod
    def split_from(reading: Reading, takes_bags: bool) -> tuple[LabelFile | None, Reading]:
        """The file, with its columns checked, and the options that are left for the input."""
        if reading.labels is None:
            return None, reading
        table = as_table(reading.labels)
        has_no_columns = takes_bags and reading.bag is None
        group = reading.group if has_no_columns or reading.group in table else None
        LabelTable.of(table, None, reading.label_columns, group)
        file = LabelFile(table, reading.label_columns, group, reading.id or reading.bag)
        return file, replace(reading, label=(), group=reading.group if group is None else None)

    def join(self, data: Table | Bags) -> JoinedLabels:
        ids = data if isinstance(data, Bags) else data.ids
        id = (
            self.input_id
            if isinstance(self.input_id, str) and self.input_id in self.table
            else None
        )
        if ids is None:
            assert isinstance(data, Table)
            if "row" not in self.table:
                raise ValueError(
                    "--labels joins by id. Name the input's column of ids with --id, or give the "
                    "labels a column 'row' that counts the input's rows from 0."
                )
            ids, id = da.arange(sum(data.heights), chunks=(data.heights,)), "row"
        return join_labels(ids, self.table, id=id, label=self.label, group=self.group)


def convert_with_labels(
    source: Location, store: Location, reading: Reading, overwrite: bool
) -> tuple[Table | Bags, JoinedLabels]:
    if any(store.contains(Location.of(path)) for path in (source, str(reading.labels))):
        raise ValueError(f"The input is inside the store, {store}. Choose another path for it.")
    labels, reading = LabelFile.split_from(reading, takes_bags=False)
    assert labels is not None
    found = open_input(source, reading.columns, files_are_bags=None, **reading.arguments)
    if not isinstance(found, Table | Bags):
        raise ValueError(f"{source} has shape {found.shape}, not (n_rows, n_features).")
    data = bags_of(found) if isinstance(found, Table) and "bag" in found.by_role else found
    join = labels.join(data)
    data = _labelled(data, join, labels)
    write_store(data, store, overwrite)
    return data, join


def _labelled(data: Table | Bags, join: JoinedLabels, labels: LabelFile) -> Table | Bags:
    names, is_matrix = join.label_names, join.y.ndim == 2
    if is_matrix and join.n_labelled < join.n_rows:
        raise ValueError(
            f"A store keeps several label columns only if all rows have them, but {join}\n"
            "Convert without --labels, and give those to `fit`."
        )
    if isinstance(data, Bags):
        y = pd.DataFrame(join.y, columns=names) if is_matrix else join.y
        return data.with_labels(y, join.groups)
    roles = label_roles(names if is_matrix else names[0])
    arrays = dict(zip(roles, join.y.T if is_matrix else [join.y], strict=True))
    if join.groups is not None:
        roles["group"], arrays["group"] = labels.group, as_row_blocks(join.groups)
    columns = replace(data.columns, roles=data.columns.roles | roles)
    return replace(data, by_role={**data.by_role, **arrays}, columns=columns)
