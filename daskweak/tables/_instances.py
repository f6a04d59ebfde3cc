"""A table with a row for each instance of some bags."""

import dask.array as da
import numpy as np

from daskweak._data.bags import Bags
from daskweak._data.blocks import from_readers, offsets_of, unique_name
from daskweak._types import Ints, Values
from daskweak.tables._sheets import Sheet


def instance_sheet(bags: Bags, scores: da.Array) -> Sheet:
    """`bag`; `tile`, which counts within the bag; the extras; and `score`."""
    heights = scores.chunks[0]
    spans = [
        _Span(bags, start, height)
        for start, height in zip(offsets_of(heights), heights, strict=False)
    ]
    ids = [span.ids for span in spans]
    tiles = [span.tiles for span in spans]
    columns = {
        "bag": from_readers(unique_name("bag"), ids, heights, (), bags.ids.dtype),
        "tile": from_readers(unique_name("tile"), tiles, heights, (), np.int64),
    }
    last = _flattened("score", scores)
    for name, extra in bags.extras.items():
        for heading, column in _flattened(name, extra).items():
            columns[f"extra_{heading}" if heading in columns | last else heading] = column
    return Sheet(columns | last, heights)


def _flattened(name: str, array: da.Array) -> dict[str, da.Array]:
    if array.ndim == 1:
        return {name: array}
    places = np.ndindex(array.shape[1:])
    return {"_".join([name, *map(str, place)]): array[:, *place] for place in places}


class _Span:
    """What a task needs to know of the bags that a block of instances touches."""

    def __init__(self, bags: Bags, start: int, height: int) -> None:
        first = np.searchsorted(bags.offsets, start, "right") - 1
        stop = np.searchsorted(bags.offsets, start + height)
        self._ids, offsets = bags.ids[first:stop], bags.offsets[first : stop + 1] - start
        self._starts, self._sizes = offsets[:-1], np.diff(offsets.clip(0, height))

    def ids(self) -> Values:
        return self._ids.repeat(self._sizes)

    def tiles(self) -> Ints:
        return np.arange(self._sizes.sum()) - self._starts.repeat(self._sizes)
