"""The Gaussian kernel graph by Nyström's method: W ≈ G Gᵀ, with degrees d = G Gᵀ1.

G (n, rank) is recomputed a slab at a time. Every solution is D⁻¹ G a for some small a, so each
problem takes one pass for its rank × rank matrices (Fowlkes, Belongie, Chung and Malik, 2004).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import eigh, pinvh
from scipy.sparse import csr_array

from daskweak._algorithms.graphs.extensions import KernelMean
from daskweak._algorithms.graphs.graph import ExtendedField, Field, Graph, one_hot
from daskweak._algorithms.graphs.lobpcg import rayleigh_ritz
from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.nystrom import NystromMap
from daskweak._engine import Block, Blocks, Iterations, Rows
from daskweak._kernels.matrices import slabs
from daskweak._types import Float64s, Ints


def _kernel_totals(block: Block, nystrom: NystromMap) -> Float64s:
    pieces = slabs(len(block), len(nystrom.landmarks))
    return reduce(np.add, (nystrom.kernel(block.X[slab]).sum(axis=0) for slab in pieces))


def _sum_over_slabs(
    block: Block, graph: tuple[NystromMap, Float64s], term: Callable[..., Float64s], *columns: Any
) -> Float64s:
    """The sum of `term(G, degrees, *columns)` over the block's slabs."""
    nystrom, totals = graph

    def of(slab: slice) -> Float64s:
        G = nystrom.kernel(block.X[slab]) @ nystrom.whitening
        # The approximation can give a degree below the row's similarity to itself, even below 0.
        degrees = np.maximum(G @ totals, np.einsum("ij,ij->i", G, G) + 1e-100)
        return term(G, degrees[:, None], *(column[slab] for column in columns))

    return reduce(np.add, map(of, slabs(len(block), len(nystrom.landmarks) // 4 + 1)))


def _normalized_gram(G: Float64s, degrees: Float64s) -> Float64s:
    scaled = G / np.sqrt(degrees)
    return scaled.T @ scaled


def _both_grams(G: Float64s, degrees: Float64s) -> Float64s:
    walk = G / degrees
    return np.stack([_normalized_gram(G, degrees), walk.T @ walk])


def _harmonic_terms(G: Float64s, degrees: Float64s, given: Float64s) -> Float64s:
    free = ~given.any(axis=1)
    return np.hstack([_normalized_gram(G[free], degrees[free]), G.T @ given])


def _features(block: Block, nystrom: NystromMap) -> Float64s:
    return nystrom.kernel(block.X) @ nystrom.whitening


@dataclass(frozen=True, repr=False)
class KernelGraph(Graph):
    source: Rows
    rows: Rows  # `source` in `space`
    space: Space
    nystrom: NystromMap
    totals: Float64s  # Gᵀ1

    @staticmethod
    def of(source: Rows, rows: Rows, space: Space, nystrom: NystromMap) -> KernelGraph:
        totals = rows.reduce(_kernel_totals, nystrom) @ nystrom.whitening
        return KernelGraph(source, rows, space, nystrom, totals)

    def to_scipy(self) -> csr_array:
        G = np.vstack(self.rows.map(_features, self.nystrom).gather())
        return csr_array(G @ G.T)

    def harmonic(
        self, codes: Blocks[Ints], n_classes: int, tol: float, max_iter: int
    ) -> tuple[Field, Iterations]:
        terms = self._sum(_harmonic_terms, codes.map(one_hot, n_classes))
        gram, inflow = np.hsplit(terms, [self.nystrom.rank])
        # A part of the graph that no label reaches is a null direction, and so gets zeros.
        coefficients = pinvh(np.eye(len(gram)) - gram, atol=1e-10) @ inflow
        loop = Iterations("direct solve", 1)
        loop.record(0, converged=True)
        return self._field(coefficients), loop

    def eigenvectors(self, k: int, normalized: bool, tol: float | None) -> tuple[Float64s, Field]:
        if normalized:
            values, vectors = eigh(self._sum(_normalized_gram), driver="evd")
            values, vectors = np.maximum(values[::-1][:k], 1e-100), vectors[:, ::-1][:, :k]
            return np.maximum(1 - values, 0), self._field(vectors / np.sqrt(values))
        # The best vectors of the form B a with B = D⁻¹G, for which Bᵀ L B = H − H².
        H, mass = self._sum(_both_grams)
        values, vectors = rayleigh_ritz(H - H @ H, mass, k)
        return np.maximum(values, 0), self._field(vectors)

    def _sum(self, term: Callable[..., Float64s], *columns: Blocks[Any]) -> Float64s:
        return self.rows.reduce(_sum_over_slabs, (self.nystrom, self.totals), term, *columns)

    def _field(self, coefficients: Float64s) -> Field:
        nystrom = self.nystrom
        weights = nystrom.whitening @ coefficients, nystrom.whitening @ self.totals
        extension = KernelMean(self.space, nystrom.landmarks, nystrom.gamma, *weights)
        values = self.rows.field("X").map(replace(extension, space=Space()))
        return ExtendedField(self.source, values, extension, self.rows)
