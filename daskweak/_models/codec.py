"""A model as a JSON tree beside numbered arrays.

None, booleans, integers, finite floats, text and lists are themselves. Any other value is an
object whose "type" is one of a fixed list, so a file can never choose what code runs. Types are
matched exactly: a subclass would silently come back as its base, so it is refused.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
import pandas as pd
import sklearn
from scipy.sparse import csr_array
from sklearn.pipeline import Pipeline

from daskweak._data.records import RECORDS
from daskweak._models import foreign
from daskweak._models.registry import savable
from daskweak._types import Values

Json: TypeAlias = Any


class Encoder:
    """Turns values into JSON, setting aside the arrays that the JSON refers to by name."""

    def __init__(self) -> None:
        self.arrays: dict[str, Values] = {}
        self.lazy_arrays: dict[str, da.Array] = {}
        self._learners: dict[int, Json] = {}
        self._estimator_names = {cls: name for name, cls in savable().items()}
        self._record_names = {cls: name for name, cls in RECORDS.items()}

    def encode(self, value: Any, where: str) -> Json:
        """`where` is the value's place in the model, for the message that refuses it."""
        cls = type(value)
        if value is None or cls in (bool, int, str):
            return value
        if cls is float:
            return value if math.isfinite(value) else {"type": "float", "value": repr(value)}
        if cls is list:
            return [self.encode(item, f"{where}[{i}]") for i, item in enumerate(value)]
        if cls is tuple:
            return {"type": "tuple", "items": self.encode(list(value), where)}
        if cls in (slice, range):
            bounds = self.encode([value.start, value.stop, value.step], where)
            return {"type": cls.__name__, "bounds": bounds}
        if cls is dict:
            items = [
                [self.encode(k, where), self.encode(v, f"{where}[{k!r}]")] for k, v in value.items()
            ]
            return {"type": "dict", "items": items}
        if cls in (np.ndarray, np.memmap):
            return self._array(value, where)
        if isinstance(value, np.generic):
            return {"type": "scalar", "array": self._array(np.asarray(value), where)}
        if isinstance(value, np.dtype) and value.kind in "biuf":
            return {"type": "dtype", "name": value.name}
        if cls is pd.Index:  # Such as a frame's columns.
            return {"type": "index", "items": self.encode(value.tolist(), where)}
        if cls is csr_array:
            parts = {name: getattr(value, name) for name in ("data", "indices", "indptr", "shape")}
            return {"type": "csr", "fields": self._fields(parts, where)}
        if cls is np.random.RandomState:
            return {"type": "random_state", "state": self.encode(value.get_state(False), where)}
        if cls is da.Array and type(value._meta) is np.ndarray and value.dtype.kind in "biuf":
            name = f"lazy{len(self.lazy_arrays)}"
            self.lazy_arrays[name] = value
            return {"type": "lazy_array", "name": name}
        if cls in self._record_names:
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            name = self._record_names[cls]
            return {"type": "record", "name": name, "fields": self._fields(fields, where)}
        if cls in self._estimator_names:
            return self._estimator(value, where)
        if cls is Pipeline:  # Its steps may be ours.
            return {"type": "pipeline", "params": self._fields(value.get_params(False), where)}
        if foreign.is_from_scikit_learn(value):
            return self._learner(value, where)
        found = repr(value) if cls is da.Array else f"a {cls.__module__}.{cls.__qualname__}"
        raise ValueError(
            f"Cannot save {where}: it is {found}. A saved model holds only numbers, text, arrays "
            "and the estimators of daskweak and scikit-learn."
        )

    def _fields(self, fields: Mapping[str, Any], where: str) -> dict[str, Json]:
        return {name: self.encode(value, f"{where}.{name}") for name, value in fields.items()}

    def _array(self, array: Values, where: str) -> Json:
        if array.dtype.kind in "OT":  # .npy would pickle these.
            return {
                "type": "objects" if array.dtype == object else "strings",
                "shape": list(array.shape),
                "items": self.encode(array.ravel().tolist(), where),
            }
        if array.dtype.hasobject:
            raise ValueError(f"Cannot save {where}: its dtype {array.dtype} has object fields.")
        name = f"array{len(self.arrays)}"
        self.arrays[name] = array
        return {"type": "array", "name": name}

    def _learner(self, learner: Any, where: str) -> Json:
        """Stored once, though a model may also show it as a public attribute."""
        if id(learner) not in self._learners:
            data = np.frombuffer(foreign.to_bytes(learner, where), np.uint8)
            self._learners[id(learner)] = {
                "type": "skops",
                "name": type(learner).__name__,
                "scikit-learn": sklearn.__version__,
                "bytes": self._array(data, where),
            }
        return self._learners[id(learner)]

    def _estimator(self, model: Any, where: str) -> Json:
        params = model.get_params(deep=False)
        fitted = {
            name: value
            for name, value in vars(model).items()
            # A public lazy array, such as labels_, is a result about the training rows.
            if name not in params and (name.startswith("_") or not isinstance(value, da.Array))
        }
        return {
            "type": "estimator",
            "name": self._estimator_names[type(model)],
            "params": self._fields(params, where),
            "fitted": self._fields(fitted, where),
        }


@dataclasses.dataclass(frozen=True, slots=True)
class Decoder:
    """The inverse of `Encoder`."""

    arrays: Mapping[str, Values]
    open_lazy_array: Callable[[str], da.Array]

    def decode(self, node: Json) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self.decode(item) for item in node]
            case {"type": "float", "value": text}:
                return float(text)
            case {"type": "tuple", "items": items}:
                return tuple(self.decode(items))
            case {"type": "slice", "bounds": bounds}:
                return slice(*self.decode(bounds))
            case {"type": "range", "bounds": bounds}:
                return range(*self.decode(bounds))
            case {"type": "dict", "items": items}:
                return dict(self.decode(items))
            case {"type": "array", "name": name}:
                return self.arrays[name]
            case {"type": "objects", "shape": shape, "items": items}:
                return np.fromiter(self.decode(items), object, len(items)).reshape(shape)
            case {"type": "strings", "shape": shape, "items": items}:
                return np.array(items, np.dtypes.StringDType()).reshape(shape)
            case {"type": "scalar", "array": array}:
                return self.decode(array)[()]
            case {"type": "dtype", "name": name}:
                return np.dtype(name)
            case {"type": "index", "items": items}:
                return pd.Index(self.decode(items))
            case {"type": "csr", "fields": fields}:
                return _csr(**self._fields(fields))
            case {"type": "random_state", "state": state}:
                random_state = np.random.RandomState(0)
                random_state.set_state(self.decode(state))
                return random_state
            case {"type": "lazy_array", "name": name}:
                return self.open_lazy_array(name)
            case {"type": "record", "name": name, "fields": fields}:
                return _known(RECORDS, name)(**self._fields(fields))
            case {"type": "estimator", "name": name, "params": params, "fitted": fitted}:
                model = _known(savable(), name)(**self._fields(params))
                vars(model).update(self._fields(fitted))
                return model
            case {"type": "pipeline", "params": params}:
                return Pipeline(**self._fields(params))
            case {"type": "skops", "scikit-learn": version, "bytes": data}:
                return foreign.from_bytes(self.decode(data).tobytes(), version)
        raise ValueError(f"it holds an entry of no known type: {str(node)[:80]}")

    def _fields(self, fields: Mapping[str, Json]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in fields.items()}


def _known(classes: Mapping[str, type], name: str) -> type:
    if name not in classes:
        raise ValueError(f"this daskweak has no {name!r}, which a later release may have")
    return classes[name]


def _csr(data: Values, indices: Values, indptr: Values, shape: tuple[int, int]) -> csr_array:
    matrix = csr_array((data, indices, indptr), shape=shape)
    matrix.check_format()  # Compiled code trusts the indices.
    return matrix
