"""Sums of rows by key, as a product that suits dense and sparse rows alike."""

import numpy as np
from scipy.sparse import csr_array

from daskweak._types import Float64s, Ints


def indicator(keys: Ints, n_keys: int, weights: Float64s | None = None) -> csr_array:
    """(n_keys, rows), with each row's weight, or 1, at its key."""
    values = np.ones(len(keys)) if weights is None else weights
    return csr_array((values, keys, np.arange(len(keys) + 1)), (len(keys), n_keys)).T.tocsr()
