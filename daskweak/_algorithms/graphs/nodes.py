"""The labelling problems on a sparse graph, whose nodes are rows or else landmarks.

A component whose labels all agree takes their class, and one without labels gets zeros or is tied
to the nearest other nodes. Only the contested rest is solved for.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from daskweak._algorithms.graphs import cg, flows, spectra
from daskweak._algorithms.graphs.anchors import Places
from daskweak._algorithms.graphs.balance import Moments, Probabilities
from daskweak._algorithms.graphs.components import Census, census, components
from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.labelled import (
    ALMOST_1,
    LabelledGraph,
    Regression,
    Stop,
    certain_spread,
    dipoles,
)
from daskweak._algorithms.graphs.sparse import Piece, SparseGraph
from daskweak._engine import Blocks, Iterations, at_one_worker
from daskweak._kernels.matrices import shares_of
from daskweak._types import Bools, Float64s, Ints

# Each further component uses up an eigenvector. Beyond these, some just take their majority.
_MOST_EXTRA_VECTORS = 100
# A regression needs smooth vectors, not exact ones. Small graphs get more steps, being cheap.
_LEAST_STEPS, _ROW_STEPS = 4, 60_000


@dataclass(frozen=True)
class LabelledNodes(LabelledGraph):
    graph: SparseGraph
    votes: Blocks[Float64s]  # how many of each class's labels lie on a node
    leaders: Blocks[Ints] | None  # for rows, the node that each is a copy of; None for landmarks
    places: Places | None  # None leaves components without labels unreached
    field: Callable[[Blocks[Float64s]], Field]
    names: Blocks[Ints]  # each node's component
    labels: Census  # the votes in each
    contested: Blocks[Bools]

    @staticmethod
    def of(
        graph: SparseGraph,
        votes: Blocks[Float64s],
        leaders: Blocks[Ints] | None,
        places: Places | None,
        field: Callable[[Blocks[Float64s]], Field],
    ) -> LabelledNodes:
        votes, names = votes.hold(), components(graph)
        labels = census(names, votes)
        contested = names.map(np.isin, labels.names[_is_contested(labels)]).hold()
        return LabelledNodes(graph, votes, leaders, places, field, names, labels, contested)

    def harmonic(self, stop: Stop) -> tuple[Field, Iterations]:
        scores, loop = self._harmonic(stop)
        return self._completed(scores), loop

    def spreading(
        self, alpha: float, weights: Float64s | None, stop: Stop
    ) -> tuple[Field, Iterations]:
        # Between landmarks a loop is the weight between rows of the same landmark, and must stay.
        graph = self.graph if self.leaders is None else self.graph.without_loops()
        degrees = graph.pieces.field("degrees")
        if weights is not None:
            sources = self.votes.map(np.multiply, weights)
        elif self.leaders is None:  # the rows behind landmarks have a degree of 1
            sources = self.votes
        else:
            sources = self.votes.map(_scaled, degrees.map(np.sqrt))
        diagonal = degrees.map(np.multiply, self.contested).map(np.divide, alpha)
        scores, loop = cg.solve_shares(graph, diagonal, sources.map(_scaled, self.contested), *stop)
        loop.warn_unless_converged()
        return self._completed(scores), loop

    def poisson(self, prior: Float64s | None, stop: Stop) -> tuple[Field, Iterations]:
        names, degrees = self.names, self._degrees.hold()
        sources = self.votes.map(dipoles, names.map(self.labels.at), prior is not None)
        diagonal = degrees.map(np.divide, ALMOST_1)
        solution, loop = cg.solve(self.graph, diagonal, sources.map(_scaled, self.contested), *stop)
        loop.warn_unless_converged()

        centered = solution.map(np.subtract, self._means(solution, degrees)).hold()
        spreads = self._means(centered.map(_absolute_sums), degrees)
        present = np.sign(self.labels.totals)
        bases = Census(self.labels.names, shares_of(present if prior is None else present * prior))
        return self._completed(centered.map(_stretched, spreads, names.map(bases.at))), loop

    def eigenmap(self, regression: Regression) -> Field:
        majorities = self.names.map(self.labels.at).map(shares_of)
        n_contested = np.count_nonzero(_is_contested(self.labels))
        masses = self._degrees
        if self.leaders is not None and not regression.normalized:
            masses = masses.map(np.sign)
        if n_contested == 0 or (mass := masses.reduce(np.sum)) == 0:
            return self._completed(majorities)
        k = regression.n_vectors + min(int(n_contested) - 1, _MOST_EXTRA_VECTORS)
        enough = None if regression.tol else max(_LEAST_STEPS, _ROW_STEPS // self.graph.n_rows)
        values, vectors = spectra.eigenpairs(self.graph, masses, k, regression.tol, enough)
        residuals = self.votes.map(_unexplained, majorities)
        mix = regression.coefficients(values, vectors, mass, self.votes, residuals)
        return self._completed(vectors.map(np.matmul, mix).map(np.add, majorities))

    def minimum_cut(self, balance: bool, stop: Stop) -> tuple[Field, Iterations]:
        graph, n_classes = self.graph, self.labels.totals.shape[1]
        if not flows.fits(graph.pieces, graph.count_edges(), n_classes):
            raise flows.too_large(graph.n_rows)
        guesses, loop = self._harmonic(stop)
        rows = graph.pieces.map(Piece.whole_rows, graph.n_rows)
        parts = rows, guesses.map(_of_leaders, self.leaders), self.votes, self.contested
        scores = at_one_worker(_cut, parts, self.leaders is not None, balance)
        return self._completed(scores.hold()), loop

    @property
    def _degrees(self) -> Blocks[Float64s]:
        """0 for the nodes that are not contested, which leaves them out of any solver."""
        return self.graph.pieces.field("degrees").map(np.multiply, self.contested)

    def _harmonic(self, stop: Stop) -> tuple[Blocks[Float64s], Iterations]:
        if self.leaders is None:
            inflow = self.votes.map(_scaled, self.contested)
            diagonal = self._degrees.map(np.add, inflow.map(_absolute_sums).map(np.ravel))
            scores, loop = cg.solve(self.graph, diagonal, inflow, *stop)
        else:
            given = self.votes.map(shares_of).map(_of_leaders, self.leaders).hold()
            diagonal = self._degrees.map(_where_free, given)
            inflow = self.graph.product(diagonal, given).map(np.negative)
            scores, loop = cg.solve(self.graph, diagonal, inflow, *stop)
            scores = scores.map(np.add, given)
        loop.warn_unless_converged()
        return scores, loop

    def _means(self, values: Blocks[Float64s], degrees: Blocks[Float64s]) -> Blocks[Float64s]:
        """One pass: for each node, the degree-weighted mean over its component."""
        names, sums = census(self.names, values.map(_after_ones).map(_scaled, degrees))
        return self.names.map(Census(names, sums[:, 1:] / sums[:, :1]).at)

    def _completed(self, solved: Blocks[Float64s]) -> Field:
        scores = solved.map(_complete, self.names, self.contested, self.labels, self.leaders).hold()
        reached = self.names.map(np.isin, self.labels.names)
        if self.places is not None and not reached.reduce(np.all, merge=min):
            scores = self.places.tie(scores, self.names, reached.hold())
        return self.field(scores)


def _is_contested(labels: Census) -> Bools:
    return np.count_nonzero(labels.totals, axis=1) > 1


def _scaled(vectors: Float64s, factors: Float64s) -> Float64s:
    return vectors * factors[:, None]


def _after_ones(vectors: Float64s) -> Float64s:
    return np.column_stack([np.ones(len(vectors)), vectors])


def _absolute_sums(vectors: Float64s) -> Float64s:
    return abs(vectors).sum(axis=1, keepdims=True)


def _where_free(degrees: Float64s, given: Float64s) -> Float64s:
    return degrees * ~given.any(axis=1)


def _of_leaders(scores: Float64s, leaders: Ints | None) -> Float64s:
    return scores if leaders is None else scores[leaders]


def _stretched(centered: Float64s, spreads: Float64s, bases: Float64s) -> Float64s:
    # The potentials of a row sum to 0, but for the solver's error, which faint edges magnify.
    centered = centered - centered.sum(axis=1, keepdims=True) * shares_of(np.sign(bases))
    return bases + centered * certain_spread(bases)[:, None] / np.where(spreads > 0, spreads, 1)


def _unexplained(votes: Float64s, scores: Float64s) -> Float64s:
    return votes - votes.sum(axis=1, keepdims=True) * scores


def _complete(
    scores: Float64s, names: Ints, contested: Bools, labels: Census, leaders: Ints | None
) -> Float64s:
    if not contested.all():
        scores = np.where(contested[:, None], scores, shares_of(labels.at(names)))
    return _of_leaders(scores, leaders)


def _cut(
    weights: sparse.csr_array,
    scores: Float64s,
    votes: Float64s,
    contested: Bools,
    are_rows: bool,
    balance: bool,
) -> Float64s:
    """Harmonic scores are the guesses. With `balance`, the surest of them are tied like labels."""
    labelled = votes.any(axis=1) & are_rows
    masses = (contested & ~labelled) * (1.0 if are_rows else weights.sum(axis=1))
    squares = masses @ (scores**2).sum(axis=1)
    sums = Moments(votes.sum(axis=0), masses.sum(), masses @ scores, squares)
    guesses = Probabilities.of(sums, balance=True)(scores)
    guesses[labelled] = scores[labelled]
    tied = labelled | ~contested | (balance and flows.surest(guesses, masses))
    return flows.cut_scores(weights, guesses, tied, votes)
