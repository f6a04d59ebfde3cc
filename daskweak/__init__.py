"""Learning from few, weak or no labels, on dask arrays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from daskweak._data.reading import read
    from daskweak._models import load, save

__version__ = "0.3.0"
__all__ = ["__version__", "load", "read", "save"]

# Imported on first use: they bring in dask, zarr and scikit-learn, which take seconds.
_HOMES = {"read": "_data.reading", "save": "_models", "load": "_models"}

if not TYPE_CHECKING:  # So that a type checker still reports misspelt names.

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
