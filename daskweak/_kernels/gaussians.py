"""Weighted Gaussians made ready for the density and moment kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from daskweak._kernels import em
from daskweak._kernels.densities import GROUP, Table, Tile
from daskweak._kernels.matrices import frozen
from daskweak._kernels.moments import PANEL, Batch, Sums, add_chosen
from daskweak._kernels.vectors import LANES
from daskweak._types import Float64s, Floats, Ints, Values

# A tile's rows and shares stay in the second-level cache, unless there are very many Gaussians.
_TILE_ROWS = 256
_MOST_SHARES = 2**17


class Moments(NamedTuple):
    """Of k groups of rows, with z = x − the group's pivot."""

    masses: Float64s  # (k,): Σ w
    offsets: Float64s  # (k, d): Σ wz
    products: Float64s  # (k, d): Σ wz², or (k, d, d): Σ wzzᵀ, of which the upper triangle counts


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _padded(array: Floats, width: int, dtype: DTypeLike) -> Values:
    """With zeros added, to make every axis but the first this wide."""
    padded = np.zeros((len(array), *[width] * (array.ndim - 1)), dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def _codes(classes: Ints | None) -> Ints:
    return frozen(np.empty(0) if classes is None else classes, np.int32)


def _new_sums(pivots: Float64s, diagonal: bool) -> Sums:
    k, width = len(pivots), _round_up(pivots.shape[1], PANEL)
    shapes = (k,), (k, width), (k, width), (0 if diagonal else k, width, width)
    return Sums(_padded(pivots, width, np.float64), *map(np.zeros, shapes))


def _new_batch(size: int, width: int) -> Batch:
    panels = np.empty((2, size * width))
    return Batch(np.zeros((size, width)), np.empty(size, np.int32), np.empty(size), *panels)


def _unpadded(sums: Sums, d: int) -> Moments:
    products = sums.products[:, :d, :d] if sums.products.size else sums.squares[:, :d]
    return Moments(sums.masses, sums.offsets[:, :d], products)


def group_moments(
    X: Floats, weights: Float64s, labels: Ints, pivots: Float64s, diagonal: bool
) -> Moments:
    """The moments of the rows with each label, about that label's row of `pivots` (k, d)."""
    sums, d = _new_sums(pivots, diagonal), X.shape[1]
    batch = _new_batch(_TILE_ROWS, sums.pivots.shape[1])
    batch.chosen[:] = np.arange(_TILE_ROWS)
    for group in range(len(pivots)):
        members = np.flatnonzero(labels == group)
        for first in range(0, len(members), _TILE_ROWS):
            rows = members[first : first + _TILE_ROWS]
            batch.rows[: len(rows), :d], batch.weights[: len(rows)] = X[rows], weights[rows]
            add_chosen(batch, len(rows), sums, group, d)
    return _unpadded(sums, d)


class Gaussians:
    """A mixture, for rows of the given dtype.

    `factors` whiten x − mean: they are (k, d) scales, or upper triangles (k, d, d), or one triangle
    (1, d, d) for all. `owners` are the Gaussians' classes, and `handicaps` are taken off the logs
    of their densities.
    """

    def __init__(
        self,
        weights: Float64s,
        means: Float64s,
        factors: Float64s,
        dtype: DTypeLike,
        owners: Ints | None = None,
        handicaps: Float64s | float = 0.0,
    ) -> None:
        (k, d), diagonal = means.shape, factors.ndim == 2
        scales = factors if diagonal else np.diagonal(factors, axis1=1, axis2=2)
        with np.errstate(divide="ignore"):
            constants = np.log(weights) + np.log(scales).sum(axis=1) - handicaps
        # What the constants have in common depends on the data's units, and stays in float64.
        self._common = float(constants.max() - d / 2 * np.log(2 * np.pi))
        # Shares below these add up to less than one rounding of the Gaussian's present mass.
        self._least_shares = weights * (np.finfo(dtype).eps / 2)

        width, factors = d if diagonal else _round_up(d, GROUP), factors / np.sqrt(2)
        lost = means.astype(dtype) - means
        corrections = lost * factors if diagonal else (lost[:, None] @ factors)[:, 0]
        packed = _padded(factors, width, dtype)
        if not diagonal:
            panels = packed.reshape(len(packed), width, -1, GROUP).swapaxes(1, 2)
            packed = np.ascontiguousarray(panels).reshape(len(packed), -1)
        self._table = Table(
            diagonal,
            _padded(means, width, dtype),
            _padded(corrections, width, dtype),
            packed,
            (constants - constants.max()).astype(dtype),
            float(np.finfo(dtype).min),
            _codes(owners),
        )
        self._tile_rows = min(_TILE_ROWS, _round_up(max(_MOST_SHARES // k, 1), em.WORD))

    def moments(
        self, X: Floats, weights: Float64s | None, pivots: Float64s, classes: Ints | None = None
    ) -> tuple[float, Moments]:
        """Σ w ln p(x), and the moments of each Gaussian's shares of the rows about its pivot."""
        sums = _new_sums(pivots, self._table.diagonal)
        total = em.add_expected_moments(
            frozen(X),
            _codes(classes),
            frozen(np.empty(0) if weights is None else weights),
            self._frozen_table(),
            frozen(self._least_shares),
            self._new_tile(),
            _new_batch(self._tile_rows, sums.pivots.shape[1]),
            sums,
        )
        mass = len(X) if weights is None else weights.sum()
        return total + self._common * mass, _unpadded(sums, X.shape[1])

    def labels(self, X: Floats) -> Ints:
        """The Gaussian with the greatest share of each row."""
        return self._describe(X, labels=True)[0]

    def log_densities(self, X: Floats) -> Float64s:
        return self._describe(X, log_densities=True)[1] + self._common

    def shares(self, X: Floats) -> Floats:
        """The responsibilities, (n, k)."""
        return self._describe(X, shares=True)[2]

    def _describe(
        self, X: Floats, labels: bool = False, log_densities: bool = False, shares: bool = False
    ) -> tuple[Ints, Float64s, Floats]:
        results = (
            np.empty(len(X) if labels else 0, np.int32),
            np.empty(len(X) if log_densities else 0),
            np.empty((len(X) if shares else 0, len(self._table.means)), X.dtype),
        )
        em.describe_rows(frozen(X), self._frozen_table(), self._new_tile(), *results)
        return results

    def _frozen_table(self) -> Table:
        """On a worker, each array may or may not have arrived read-only."""
        return Table._make(frozen(v) if isinstance(v, np.ndarray) else v for v in self._table)

    def _new_tile(self) -> Tile:
        (k, width), rows = self._table.means.shape, self._tile_rows
        sizes = rows * width, LANES * width, rows * k, rows, rows, rows
        return Tile(*(np.zeros(size, self._table.means.dtype) for size in sizes))
