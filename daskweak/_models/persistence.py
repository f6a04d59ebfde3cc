"""`save` and `load`."""

import json
import math
import zipfile
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from daskweak import __version__
from daskweak._data.blocks import as_row_blocks
from daskweak._data.formats.npy_arrays import npz_members
from daskweak._data.stores import StoreError, new_store, open_store
from daskweak._data.zarr_arrays import StoredArray, read_lazily, write_lazily
from daskweak._locations import Location, PathLike
from daskweak._models.codec import Decoder, Encoder
from daskweak._models.registry import savable

_TREE = "model.json"
_ARRAYS = "arrays.npz"


def save(model: BaseEstimator, path: PathLike, overwrite: bool = False) -> None:
    """Write a fitted estimator, or a pipeline that ends in one, to `path` as arrays and JSON.

    Lazy per-row results, such as `labels_`, are not part of a model. With `overwrite`, a model at
    `path` is replaced once the new one is complete; nothing else there ever is.
    """
    last = model[-1] if isinstance(model, Pipeline) else model
    if type(last) not in savable().values():
        raise ValueError(
            f"Cannot save a {type(last).__module__}.{type(last).__qualname__}: "
            "save takes one of daskweak's own estimators, or a pipeline that ends in one."
        )
    check_is_fitted(last)
    save_value(model, Location.of(path), "model", overwrite)


def save_value(value: Any, location: Location, kind: str, overwrite: bool = False) -> None:
    """Anything that a model may hold, as a store of this kind."""
    encoder = Encoder()
    tree = encoder.encode(value, kind)
    with new_store(location, kind, overwrite) as draft:
        document = {"daskweak": __version__, kind: tree}
        (draft / _TREE).write_text(json.dumps(document, indent=1, allow_nan=False))
        with (draft / _ARRAYS).open("wb") as stream:
            np.savez(stream, allow_pickle=False, **encoder.arrays)
        lazy = encoder.lazy_arrays.items()
        dask.compute([write_lazily(draft, name, as_row_blocks(array)) for name, array in lazy])


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. No code from the file is run.

    Training rows that a model keeps lazily stay on disk, so leave its folder in place.
    """
    return load_value(Location.of(path), "model")


def load_value(location: Location, kind: str) -> Any:
    mark = open_store(location, kind)

    def open_lazy_array(name: str) -> da.Array:
        return read_lazily(StoredArray.open(location, mark, name))

    try:
        tree = json.loads((location / _TREE).read_text())[kind]
        _check_sizes(location / _ARRAYS)
        with (location / _ARRAYS).open() as stream, np.load(stream, allow_pickle=False) as arrays:
            return Decoder(arrays, open_lazy_array).decode(tree)
    except (
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        FileNotFoundError,
        zipfile.BadZipFile,
    ) as error:
        raise StoreError(f"Cannot load the {kind} at {location}: {error}.") from error


def _check_sizes(file: Location) -> None:
    """NumPy allocates whatever a header claims. `save` compresses nothing."""
    claimed = sum(math.prod(a.shape) * a.dtype.itemsize for a in npz_members(file).values())
    if claimed > (file.size() or math.inf):
        raise ValueError(f"{_ARRAYS} is smaller than the arrays that it claims to hold")
