"""Datasets in HDF5 files. A task holds the path and a name, never an open file."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskweak._locations import Location
from daskweak._types import Values


@contextmanager
def _opened(location: Location) -> Iterator[Any]:
    try:
        import h5py
    except ImportError as error:
        raise ImportError(f"{location} needs h5py: pip install 'daskweak[hdf5]'.") from error
    with ExitStack() as stack:
        source = location.url if location.is_local else stack.enter_context(location.open())
        try:
            yield stack.enter_context(h5py.File(source, "r"))
        except (FileNotFoundError, PermissionError, ConnectionError):
            raise
        except OSError as error:
            raise ValueError(f"{location} cannot be read as HDF5: {error}") from error


@dataclass(frozen=True, slots=True)
class Hdf5Array:
    location: Location
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice) -> Values:
        with _opened(self.location) as file:
            dataset = file.get(self.name)
            if getattr(dataset, "shape", None) != self.shape:
                raise ValueError(f"{self.location} has changed since it was opened. Open it again.")
            values = (dataset.asstr() if self.dtype == object else dataset)[rows]
        return np.asarray(values, self.dtype)


def hdf5_members(location: Location) -> dict[str, Hdf5Array]:
    """The datasets with rows, by their paths in the file. Text is read as objects."""
    found = {}

    def note(name: str, node: Any) -> None:
        if getattr(node, "shape", None):
            dtype = np.dtype(object) if node.dtype.kind in "OS" else node.dtype.newbyteorder("=")
            found[name] = Hdf5Array(location, name, node.shape, dtype)

    with _opened(location) as file:
        file.visititems(note)
    return found
