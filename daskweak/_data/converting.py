"""Any input as one zarr store, which opens at once and needs no options."""

from collections.abc import Sequence
from contextlib import ExitStack

from daskweak._data import table_stores
from daskweak._data.bags import Bags
from daskweak._data.columns import Columns
from daskweak._data.dialect import DETECT, Dialect
from daskweak._data.reading import bags_of, find_format, open_input
from daskweak._data.stores import check_writable, new_store, read_mark, scratch_beside, sole_writer
from daskweak._data.tables import Table
from daskweak._locations import Location


def convert(
    source: Location,
    store: Location,
    overwrite: bool,
    wanted: Columns,
    *,
    dialect: Dialect = DETECT,
    key: str | None = None,
    extras: Sequence[str] = (),
    files_are_bags: bool | None = None,
) -> Table | Bags:
    """Write the table or the bags at `source` to `store`, and return them as read from there.

    The other arguments are those of `open_input`.
    """
    kind, _ = find_format(source)
    if store.contains(source):
        raise ValueError(f"The input is inside the store, {store}. Choose another path for it.")
    mark = read_mark(store)  # What the input holds is not known yet, so either kind passes here.
    check_writable(store, "bags" if mark and mark.kind == "bags" else table_stores.KIND, overwrite)
    is_text_table = kind == "csv" and wanted.roles.get("bag") is None and not files_are_bags
    with ExitStack() as stack:
        locked = stack.enter_context(sole_writer(store))
        # A CSV file's features go straight into the store, which saves a copy of them all.
        draft = None
        if is_text_table:
            draft = stack.enter_context(new_store(locked, table_stores.KIND, overwrite))
        data = open_input(
            source,
            wanted,
            scratch_beside(locked),
            dialect=dialect,
            key=key,
            extras=extras,
            files_are_bags=files_are_bags,
            matrix=draft and draft / table_stores.MATRIX,
        )
        if not isinstance(data, Table | Bags):
            raise ValueError(f"{source} has shape {data.shape}, not (n_rows, n_features).")
        if draft and isinstance(data, Table):
            table_stores.fill(draft, data)
        else:
            write_store(data, locked, overwrite)
    if isinstance(data, Bags) or "bag" in data.by_role:
        return Bags.from_zarr(store)
    return table_stores.read(store, Columns())


def write_store(data: Table | Bags, store: Location, overwrite: bool = False) -> None:
    """A table with a bag column is written as bags."""
    if isinstance(data, Table) and "bag" not in data.by_role:
        with new_store(store, table_stores.KIND, overwrite) as draft:
            table_stores.fill(draft, data)
    else:
        (bags_of(data) if isinstance(data, Table) else data).to_zarr(store, overwrite=overwrite)
