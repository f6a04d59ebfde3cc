"""The result of a pass as bytes, and back. Reading builds only data, and so runs no code of theirs.

It is a pickle that may name just the three builders below: numbers, text, containers and bytes need
no name. A result with anything else in it is not written.
"""

import io
import pickle
import sys
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

_HOMES = ("daskweak._kernels.", "daskweak._engine.", "daskweak._algorithms.")


def _array(dtype: str, shape: tuple[int, ...], order: Any, data: Any, is_scalar: bool) -> Any:
    flat = np.fromiter(data, object) if isinstance(data, list) else np.frombuffer(data, dtype)
    array = flat.copy().reshape(shape, order=order)
    return array[()] if is_scalar else array


def _csr(shape: tuple[int, int], *arrays: Any) -> csr_array:
    matrix = csr_array(arrays, shape=shape)
    matrix.check_format()  # Compiled code trusts the indices.
    return matrix


def _field_names(cls: Any) -> tuple[str, ...] | None:
    """None but for a dataclass or named tuple of a kernel, the engine or an algorithm."""
    if not cls.__module__.startswith(_HOMES):
        return None
    if is_dataclass(cls):
        return tuple(field.name for field in fields(cls))
    return getattr(cls, "_fields", None)


def _record(module: str, name: str, *values: Any) -> Any:
    cls = vars(sys.modules[module])[name]
    if not isinstance(cls, type) or (names := _field_names(cls)) is None:
        raise pickle.UnpicklingError(f"{module}.{name} is no summary.")
    if issubclass(cls, tuple):
        return tuple.__new__(cls, values)
    record = object.__new__(cls)
    for field, value in zip(names, values, strict=True):
        object.__setattr__(record, field, value)
    return record


_BUILDERS = {builder.__name__: builder for builder in (_array, _csr, _record)}


class _Writer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        cls = type(value)
        if (cls is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind not in "VT":
            array = np.asarray(value)
            order: Any = "F" if np.isfortran(array) else "C"  # BLAS rounds by the layout
            data = list(array.ravel(order)) if array.dtype == object else array.tobytes(order)
            return _array, (array.dtype.str, array.shape, order, data, cls is not np.ndarray)
        if cls is csr_array:
            return _csr, (value.shape, value.data, value.indices, value.indptr)
        if (names := _field_names(cls)) is not None:
            return _record, (cls.__module__, cls.__name__, *(getattr(value, n) for n in names))
        if any(value is builder for builder in _BUILDERS.values()):
            return NotImplemented
        raise pickle.PicklingError(f"A {cls.__name__} is not plain data.")


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        builder = _BUILDERS[name]
        return lambda *parts: builder(*parts)  # A pickle can set attributes on what it is given.


def to_bytes(summary: Any) -> bytes:
    """Raises `pickle.PicklingError` for what `from_bytes` could not build."""
    stream = io.BytesIO()
    _Writer(stream, protocol=4).dump(summary)
    return stream.getvalue()


def from_bytes(data: bytes) -> Any:
    return _Reader(io.BytesIO(data)).load()
