"""Serial, GIL-free numba loops over one block. They know nothing of dask."""
