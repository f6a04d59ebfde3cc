"""`daskweak convert`."""

from collections.abc import Iterator

from daskweak._cli.reading import Reading
from daskweak._data import converting
from daskweak._data.bags import Bags
from daskweak._data.columns import listing
from daskweak._data.tables import Table
from daskweak._locations import Location


def convert(
    source: Location, store: Location, reading: Reading, files_are_bags: bool, overwrite: bool
) -> str:
    """Returns what to print."""
    labels, lines = None, []
    if reading.labels is not None:
        from daskweak._cli.label_files import LabelFile  # It brings in scikit-learn.

        if store.contains(Location.of(reading.labels)):
            raise ValueError(f"The labels are inside the store, {store}. Choose another path.")
        labels, reading = LabelFile.split_from(reading, files_are_bags)

    def labelled(data: Table | Bags) -> Table | Bags:
        if labels is None:
            return data
        lines.append(str(join := labels.join(data)))
        return labels.attached(data, join)

    options = {"files_are_bags": files_are_bags or None, "finish": labelled, **reading.arguments}
    data = converting.convert(source, store, overwrite, reading.columns, **options)
    return "\n".join([*lines, *_describe(data), f"In {store}"])


def _describe(data: Table | Bags) -> Iterator[str]:
    if isinstance(data, Bags):
        yield str(data)
        return
    yield f"{data.X.shape[0]:,} rows of {data.X.shape[1]:,} features"
    if data.columns.are_named:
        yield f"Features: {listing(data.features)}"
    if data.columns.unused:
        yield f"Not used: {listing(data.columns.unused)}"
