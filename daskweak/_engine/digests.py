"""Digests that are equal, in any process, only for equal values. Nothing here is ever unpickled."""

import hashlib
import pickle
from dataclasses import fields, is_dataclass
from types import FunctionType, SimpleNamespace
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np
from scipy import sparse

from daskweak._engine.session import retrying


def _has_import_name(code: FunctionType | type) -> bool:
    return code.__module__ != "__main__" and "<" not in code.__qualname__


def _parts(value: Any) -> tuple[Any, ...] | None:
    """What stands for `value`, where its pickle would say too little or too much."""
    if isinstance(value, FunctionType | type):
        return None if _has_import_name(value) else (cloudpickle.dumps(value),)
    if type(value) in (np.ndarray, np.memmap) and value.dtype.kind not in "OT":
        content = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return value.dtype.descr, value.shape, content.digest()
    if isinstance(value, sparse.csr_array | sparse.csr_matrix):
        return value.shape, value.data, value.indices, value.indptr
    if hasattr(type(value), "lineage") or dask.is_dask_collection(value):
        if (lineage := getattr(value, "lineage", None)) is None:
            raise pickle.PicklingError("Its values are not known without computing them.")
        return (lineage,)
    if is_dataclass(value) and type(value).__module__.startswith("daskweak."):
        # Without its cached properties, which depend on the passes that ran in this process.
        return tuple(getattr(value, field.name) for field in fields(value))
    return None


class _Describer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if (parts := _parts(value)) is None:
            return NotImplemented
        return tuple, ((type(value).__module__, type(value).__qualname__, *parts),)


def digest(*values: Any) -> bytes | None:
    """None if one of the values can't be described, such as a lock or a lazy array."""
    state = hashlib.sha256()
    describer = _Describer(SimpleNamespace(write=state.update), protocol=4)
    describer.fast = True  # Without a memo, two equal objects are the same as one object twice.
    try:
        describer.dump(values)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RecursionError):
        return None
    return state.digest()


def content_digest(array: Any, whole: bool = True) -> bytes | None:
    """One pass over a dask array, or one read of its first rows.

    Its name is no guide: a zarr store keeps it when rewritten, and equal arrays can have two.
    """
    if not isinstance(array, da.Array):
        return digest(array)
    first = int(np.argmax(np.array(array.chunks[0]) > 0))
    read = array if whole else array.blocks[first]
    tasks = list(map(dask.delayed(digest), read.to_delayed().ravel()))
    with retrying():
        chunks = dask.compute(*tasks)
    return None if None in chunks else digest(array.chunks, array.dtype, chunks)
