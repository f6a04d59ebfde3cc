"""Any input as one zarr store, which opens at once and needs no options."""

from collections.abc import Callable, Sequence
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
    finish: Callable[[Table | Bags], Table | Bags] = lambda data: data,
) -> Table | Bags:
    """Write the table or the bags at `source` to `store`, and return them as read from there.

    `finish` may add labels to what was read. The other arguments are those of `open_input`.
    """
    kind, files = find_format(source)
    if any(map(store.contains, [source, *files])):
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
        data = finish(bags_of(data) if isinstance(data, Table) and "bag" in data.by_role else data)
        if isinstance(data, Bags):
            data.to_zarr(locked, overwrite=overwrite)
        else:
            draft = draft or stack.enter_context(new_store(locked, table_stores.KIND, overwrite))
            table_stores.fill(draft, data)
    return Bags.from_zarr(store) if isinstance(data, Bags) else table_stores.read(store, Columns())
