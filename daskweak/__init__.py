"""Learning from few, weak or no labels, on dask arrays."""

__version__ = "0.1.0"
