"""The Gaussian kernel graph by Nyström's method: W ≈ G Gᵀ, with degrees d = G Gᵀ1.

G (n, rank) is recomputed a slab at a time. Every solution is D⁻¹ G a for some small a, so each
problem takes one pass for its rank × rank matrices (Fowlkes, Belongie, Chung and Malik, 2004).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy.linalg import eigh, pinvh
from scipy.sparse import csr_array

from daskweak._algorithms.graphs.balance import one_hot
from daskweak._algorithms.graphs.extensions import KernelMean
from daskweak._algorithms.graphs.fields import ExtendedField, Field
from daskweak._algorithms.graphs.graph import Graph
from daskweak._algorithms.graphs.labelled import (
    ALMOST_1,
    LabelledGraph,
    Regression,
    Stop,
    certain_spread,
    dipoles,
)
from daskweak._algorithms.graphs.lobpcg import rayleigh_ritz
from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.nystrom import NystromMap
from daskweak._engine import Block, Blocks, Iterations, Rows
from daskweak._kernels.matrices import shares_of, slabs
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

    def labelled(self, codes: Blocks[Ints], n_classes: int, fixed: bool) -> LabelledGraph:
        return _LabelledKernel(self, codes.map(one_hot, n_classes))

    def eigenvectors(self, k: int, normalized: bool, tol: float | None) -> tuple[Float64s, Field]:
        values, coefficients = self.spectrum(k, normalized)
        return values, self.field(coefficients)

    def spectrum(self, k: int, normalized: bool) -> tuple[Float64s, Float64s]:
        """The smallest eigenvalues, and their vectors' coefficients."""
        if normalized:
            values, vectors = eigh(self.sum(_normalized_gram), driver="evd")
            values, vectors = np.maximum(values[::-1][:k], 1e-100), vectors[:, ::-1][:, :k]
            return np.maximum(1 - values, 0), vectors / np.sqrt(values)
        # The best vectors of the form B a with B = D⁻¹G, for which Bᵀ L B = H − H².
        H, mass = self.sum(_both_grams)
        values, vectors = rayleigh_ritz(H - H @ H, mass, k)
        return np.maximum(values, 0), vectors

    def sum(self, term: Callable[..., Float64s], *columns: Blocks[Any]) -> Float64s:
        """One pass: `term(G, degrees, *columns)`, summed over slabs of rows."""
        return self.rows.reduce(_sum_over_slabs, (self.nystrom, self.totals), term, *columns)

    def field(self, coefficients: Float64s, divisor: Float64s | None = None) -> Field:
        """G · coefficients, divided by the degrees or else by G · divisor."""
        nystrom, divisor = self.nystrom, self.totals if divisor is None else divisor
        weights = nystrom.whitening @ coefficients, nystrom.whitening @ divisor
        extension = KernelMean(self.space, nystrom.landmarks, nystrom.gamma, *weights)
        values = self.rows.field("X").map(replace(extension, space=Space()))
        return ExtendedField(self.source, values, extension, self.rows)


def _harmonic_terms(G: Float64s, degrees: Float64s, votes: Float64s) -> Float64s:
    free = ~votes.any(axis=1)
    return np.hstack([_normalized_gram(G[free], degrees[free]), G.T @ votes])


def _source_terms(exponent: float, G: Float64s, degrees: Float64s, sources: Float64s) -> Float64s:
    return np.hstack([_normalized_gram(G, degrees), G.T @ (sources * degrees ** (exponent - 1))])


def _absolute_sum(coefficients: Float64s, G: Float64s, degrees: Float64s) -> Float64s:
    return abs(G @ coefficients).sum()


def _column_sums(votes: Float64s) -> Float64s:
    return votes.sum(axis=0)


def _direct() -> Iterations:
    loop = Iterations("direct solve", 1)
    loop.record(0, converged=True)
    return loop


@dataclass(frozen=True)
class _LabelledKernel(LabelledGraph):
    graph: KernelGraph
    votes: Blocks[Float64s]

    def harmonic(self, stop: Stop) -> tuple[Field, Iterations]:
        gram, inflow = np.hsplit(self.graph.sum(_harmonic_terms, self.votes), [self._rank])
        # A part of the graph that no label reaches is a null direction, and so gets zeros.
        return self.graph.field(pinvh(np.eye(len(gram)) - gram, atol=1e-10) @ inflow), _direct()

    def spreading(
        self, alpha: float, weights: Float64s | None, stop: Stop
    ) -> tuple[Field, Iterations]:
        if weights is None:
            coefficients = self._diffuse(alpha, self.votes, exponent=0.5)
        else:
            coefficients = self._diffuse(alpha, self.votes.map(np.multiply, weights))
        return self.graph.field(coefficients, coefficients.sum(axis=1)), _direct()

    def poisson(self, prior: Float64s | None, stop: Stop) -> tuple[Field, Iterations]:
        counts, ones = self.votes.reduce(_column_sums), self.graph.totals  # G · ones = degrees
        coefficients = self._diffuse(ALMOST_1, self.votes.map(dipoles, counts, prior is not None))
        coefficients -= np.outer(ones, ones @ coefficients) / (ones @ ones)
        spread = self.graph.sum(partial(_absolute_sum, coefficients)) / (ones @ ones)
        base = shares_of(np.sign(counts)) if prior is None else prior
        coefficients *= certain_spread(base) / (spread or 1)
        return self.graph.field(coefficients + np.outer(ones, base)), _direct()

    def eigenmap(self, regression: Regression) -> Field:
        graph = self.graph
        values, basis = graph.spectrum(regression.n_vectors, regression.normalized)
        mass = graph.totals @ graph.totals if regression.normalized else graph.rows.n_rows
        vectors = graph.field(basis).values
        return graph.field(
            basis @ regression.coefficients(values, vectors, float(mass), self.votes, self.votes)
        )

    def minimum_cut(self, balance: bool, stop: Stop) -> tuple[Field, Iterations]:
        raise ValueError(
            "A flow needs weights that are not negative, and those of Nyström's approximation can "
            "be. Build a 'knn' or 'landmarks' graph, or an 'rbf' one with a landmark for each row."
        )

    @property
    def _rank(self) -> int:
        return self.graph.nystrom.rank

    def _diffuse(self, alpha: float, sources: Blocks[Float64s], exponent: float = 0) -> Float64s:
        """The coefficients of (D / α − W)⁻¹ D^exponent · sources, at the rows without a source."""
        terms = self.graph.sum(partial(_source_terms, exponent), sources)
        gram, inflow = np.hsplit(terms, [self._rank])
        values, vectors = eigh(gram, driver="evd")
        return (vectors / (1 / alpha - np.minimum(values, 1))) @ (vectors.T @ inflow)
