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
from daskweak._data.label_tables import LabelTable, as_table, usual_label
from daskweak._data.tables import Table
from daskweak.tables import join_labels
from daskweak.tables._join import JoinedLabels


@dataclass(frozen=True)
class LabelFile:
    table: pd.DataFrame
    label: Any
    group: Any
    id: str | None
    """The input's column of ids or bags, if the file has one of that name."""

    @staticmethod
    def split_from(reading: Reading, takes_bags: bool) -> tuple[LabelFile | None, Reading]:
        """The file, with its columns checked, and the options that are left for the input."""
        if reading.labels is None:
            return None, reading
        table = as_table(reading.labels)
        label = reading.label_columns if reading.label else usual_label(table)
        has_no_columns = takes_bags and reading.bag is None
        group = reading.group if has_no_columns or reading.group in table else None
        named = LabelTable.of(table, None, label, group)
        id = reading.id or reading.bag
        file = LabelFile(table, label, group, id if isinstance(id, str) and id in table else None)
        # A copy of the labels among the features would give the answers away.
        withheld = [*(named.labels or table), named.group]
        left = reading.group if group is None else None
        return file, replace(reading, label=(), group=left, withheld=withheld)

    def join(self, data: Table | Bags) -> JoinedLabels:
        ids, id = data if isinstance(data, Bags) else data.ids, self.id
        if ids is None:
            assert isinstance(data, Table)
            if "row" not in self.table:
                raise ValueError(
                    "--labels joins by id. Name the input's column of ids with --id, or give the "
                    "labels a column 'row' that counts the input's rows from 0. To convert a "
                    "folder with a table for each bag, pass --files-are-bags."
                )
            ids, id = da.arange(sum(data.heights), chunks=(data.heights,)), "row"
        return join_labels(ids, self.table, id=id, label=self.label, group=self.group)

    def attached(self, data: Table | Bags, join: JoinedLabels) -> Table | Bags:
        """The data with its labels, for a store."""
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
            roles["group"], arrays["group"] = self.group, as_row_blocks(join.groups)
        columns = replace(data.columns, roles=data.columns.roles | roles)
        return replace(data, by_role={**data.by_role, **arrays}, columns=columns)
