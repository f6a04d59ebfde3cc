"""Small operations that treat dense and sparse rows alike."""

from collections.abc import Callable, Iterator
from typing import TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from daskweak._kernels.scans import hash_rows
from daskweak._types import Float64s, Floats, Ints, Matrix, Values

AnyMatrix = TypeVar("AnyMatrix", bound=Matrix)

# Float64 scratch of this many values stays in the processor's cache.
_SLAB_VALUES = 2**17


def dense(X: Matrix) -> Floats:
    return X if isinstance(X, np.ndarray) else X.toarray()


def squared_norms(X: Matrix) -> Float64s:
    if isinstance(X, np.ndarray):
        return np.einsum("ij,ij->i", X, X, dtype=np.float64)
    return X.astype(np.float64).power(2).sum(axis=1)


def unit_rows(X: AnyMatrix) -> AnyMatrix:
    """Each row scaled to length 1. A row of zeros stays one."""
    norms = np.sqrt(squared_norms(X))
    factors = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
    if isinstance(X, np.ndarray):
        return cast(AnyMatrix, np.multiply(X, factors[:, None], out=np.empty_like(X)))
    scaled = X.copy()
    scaled.data *= np.repeat(factors, np.diff(X.indptr))
    return scaled


def shares_of(amounts: Float64s) -> Float64s:
    """Each row scaled to sum to 1. A row of zeros stays one."""
    totals = amounts.sum(axis=-1, keepdims=True)
    return np.divide(amounts, totals, out=np.zeros(amounts.shape), where=totals > 0)


def margins(scores: Float64s) -> Float64s:
    """By how much each row's best score beats its second; 0 where there is only one."""
    best = np.sort(scores, axis=1)[:, -2:]
    return best[:, -1] - best[:, 0]


def sums_by(keys: Ints, values: Floats, n_keys: int = 0) -> Float64s:
    return np.bincount(keys, values, n_keys).astype(np.float64, copy=False)


def row_hashes(X: Matrix) -> Values:
    """Equal for equal rows, and as good as never for others."""
    if not isinstance(X, np.ndarray):
        return hash_rows(frozen(X.data), X.indices.astype(np.int64), X.indptr.astype(np.int64))
    return hash_rows(frozen(X).ravel(), np.empty(0, np.int64), np.arange(len(X) + 1) * X.shape[1])


def first_copies(X: Matrix) -> Ints:
    """The rows that no earlier row equals, ascending."""
    return np.sort(np.unique(row_hashes(X), return_index=True)[1])


def slabs(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows short enough that scratch of (rows, width) stays small."""
    step = max(_SLAB_VALUES // width, 128)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def by_slabs(
    function: Callable[[Matrix], Values], X: Matrix, width: int, dtype: DTypeLike, scratch: int
) -> Values:
    """`function(X)`, of shape (n, width), where it needs `scratch` values for each row."""
    result = np.empty((X.shape[0], width), dtype)
    for slab in slabs(X.shape[0], scratch):
        result[slab] = function(X[slab])
    return result


def frozen(array: Values, dtype: DTypeLike | None = None) -> Values:
    """A contiguous view that kernels can't change, so numba compiles them for one kind only."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
