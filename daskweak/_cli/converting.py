"""`daskweak convert`."""

from daskweak._cli.reading import Reading
from daskweak._data import converting
from daskweak._data.bags import Bags
from daskweak._data.columns import listing
from daskweak._data.tables import Table
from daskweak._locations import Location


def convert(source: Location, store: Location, reading: Reading, overwrite: bool) -> str:
    """Returns what to print."""
    if reading.labels is None:
        data = converting.convert(source, store, overwrite, reading.columns, **reading.arguments)
        return _describe(data, store)
    from daskweak._cli.label_files import convert_with_labels  # It brings in scikit-learn.

    data, join = convert_with_labels(source, store, reading, overwrite)
    return f"{join}\n{_describe(data, store)}"


def _describe(data: Table | Bags, store: Location) -> str:
    if isinstance(data, Bags):
        return f"{data}\nIn {store}"
    lines = [f"{data.X.shape[0]:,} rows of {data.X.shape[1]:,} features"]
    if data.columns.are_named:
        lines.append(f"Features: {listing(data.features)}")
    if data.columns.unused:
        lines.append(f"Not used: {listing(data.columns.unused)}")
    return "\n".join([*lines, f"In {store}"])
