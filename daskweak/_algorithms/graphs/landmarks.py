"""The landmark graph, which works at any number of rows.

Z (n, m) holds each row's weights for its few nearest landmarks and is recomputed when needed. The
graph is W = Z Λ⁻¹ Zᵀ with Λ = diag(Zᵀ1), whose degrees are all 1. Each of its problems is the same
problem on the graph ZᵀZ of the m landmarks, and a row's value is Z times theirs (Liu, He and
Chang, 2010).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array, diags_array, safely_cast_index_arrays, triu, vstack

from daskweak._algorithms.centers import seeding
from daskweak._algorithms.graphs import spectra
from daskweak._algorithms.graphs.anchors import Places
from daskweak._algorithms.graphs.balance import Moments, count_labels, one_hot
from daskweak._algorithms.graphs.extensions import (
    SHARPNESS,
    Interpolation,
    mixing_matrix,
    similarities,
)
from daskweak._algorithms.graphs.fields import ExtendedField, Field, Lookup
from daskweak._algorithms.graphs.graph import Graph
from daskweak._algorithms.graphs.labelled import LabelledGraph
from daskweak._algorithms.graphs.nodes import LabelledNodes
from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.graphs.sparse import SparseGraph
from daskweak._algorithms.neighbors.index import Index
from daskweak._algorithms.neighbors.search import calibrated, group
from daskweak._engine import (
    Blocks,
    Rows,
    new_seed,
    open_rows,
    sample,
    sample_size,
)
from daskweak._kernels.matrices import first_copies
from daskweak._types import Float64s, Ints, Matrix

_SAMPLE_ROWS_PER_LANDMARK = 16
# With fewer landmarks than this, searching all of them is as fast as choosing cells.
_EXACT_UP_TO = 1000
_RECALL = 0.98


def _memberships(index: Index, k: int, X: Matrix) -> csr_array:
    lists = index.nearest(X, k)
    return mixing_matrix(lists, len(index), similarities(lists))


def _gram(Z: csr_array) -> csr_array:
    """With narrow indices: it can have millions of entries."""
    gram = csr_array(Z.T @ Z)
    gram.indices, gram.indptr = safely_cast_index_arrays(gram)
    return gram


def _upper_gram(Z: csr_array) -> csr_array:
    return triu(_gram(Z), format="csr")


def _of_labelled(lookup: Any, codes: Ints, n_classes: int) -> tuple[csr_array, Float64s, Float64s]:
    """The labelled rows' ZᵀZ, how much of each class each landmark gets, and their counts."""
    labelled = np.flatnonzero(codes >= 0)
    Z = lookup[labelled]
    return _gram(Z), Z.T @ one_hot(codes[labelled], n_classes), count_labels(codes, n_classes)


def _without(whole: csr_array, part: csr_array, k: int) -> csr_array:
    """ZᵀZ of the other rows. What rounding leaves of an edge is far less than any row adds."""
    rest = whole - part
    rest.data[rest.data < (np.exp(-SHARPNESS) / k) ** 2 / 2] = 0
    rest.eliminate_zeros()
    return rest


def _expand(values: Float64s, Z: csr_array) -> Float64s:
    return np.asarray(Z @ values)


@dataclass(frozen=True)
class _Scores(ExtendedField):
    """Class scores, of which a fit learns all it needs without searching for every row again."""

    memberships: Blocks[Any]  # for taking a few rows of Z
    known_moments: Moments

    def moments(self, codes: Blocks[Ints]) -> Moments:
        return self.known_moments

    @property
    def lookups(self) -> Blocks[Any]:
        return self.memberships.map(Lookup, partial(_expand, self.extension.values))


@dataclass(frozen=True, repr=False)
class LandmarkGraph(Graph):
    source: Rows
    rows: Rows
    memberships: Blocks[csr_array]  # Z; its columns are the landmarks in the order of `places`
    lookups: Blocks[Any]  # the same, for taking a few rows of each block
    places: Places  # of the landmarks
    index: Index
    ties: bool

    @staticmethod
    def of(
        source: Rows, rows: Rows, space: Space, n_landmarks: int, k: int, ties: bool, rng: Generator
    ) -> LandmarkGraph:
        """`rows` is `source` in `space`. One pass for the landmarks, and one for Z if it fits."""
        size = sample_size(rows, _SAMPLE_ROWS_PER_LANDMARK * n_landmarks, n_landmarks)
        # Centres of sparse rows would be dense, so there the landmarks are rows.
        data = sample(rows, n_landmarks if rows.is_sparse else size, new_seed(rng))
        points = data.X
        if len(data) > n_landmarks:
            points = seeding.spread_centers(data, n_landmarks, rng).astype(rows.dtype)
        points = points[first_copies(points)]

        recall = 1 if points.shape[0] <= _EXACT_UP_TO else _RECALL
        grouped = group(open_rows(points, local=True), k, recall == 1, rng, whole=True)
        grouped = calibrated(grouped, None, k, recall, rng)
        index = Index.of(grouped)
        X, search = rows.field("X"), partial(_memberships, index, k)
        memberships, lookups = X.map(search), X.map(Lookup, search)
        if memberships.reserve(rows.n_rows * (16 * k + 8)):
            memberships = lookups = memberships.hold()
        places = Places(grouped, space, k)
        return LandmarkGraph(source, rows, memberships, lookups, places, index, ties)

    def to_scipy(self) -> csr_array:
        Z = vstack(self.memberships.gather(), format="csr")
        totals = Z.sum(axis=0)
        return csr_array(Z @ diags_array(1 / np.where(totals > 0, totals, 1)) @ Z.T)

    def labelled(self, codes: Blocks[Ints], n_classes: int, fixed: bool) -> LabelledGraph:
        labelled, votes, counts = self.lookups.reduce(_of_labelled, codes, n_classes)
        unlabelled = _without(self._gram, labelled, self.places.n_neighbors)
        graph = self._graph(unlabelled if fixed else self._gram)
        scores = partial(self._scores, unlabelled, counts)
        return LabelledNodes.of(
            graph, graph.pieces.aligned(votes), None, self._tying_places, scores
        )

    def eigenvectors(self, k: int, normalized: bool, tol: float | None) -> tuple[Float64s, Field]:
        # With unit degrees the normalised problem and the plain one are the same.
        graph = self._graph(self._gram)
        masses = graph.pieces.field("degrees")
        values, vectors = spectra.eigenvectors(graph, masses, masses, k, tol, self._tying_places)
        lengths = np.sqrt(np.maximum(1 - values, 1e-12))
        return values, self._field(vectors.map(np.divide, lengths))

    @cached_property
    def _gram(self) -> csr_array:
        """ZᵀZ. Unless Z is held, this is the one pass of a fit that searches for every row."""
        upper = self.memberships.reduce(_upper_gram, fan_in=2)
        return csr_array(upper + triu(upper, 1).T)

    @property
    def _tying_places(self) -> Places | None:
        return self.places if self.ties else None

    def _graph(self, gram: csr_array) -> SparseGraph:
        return SparseGraph.whole(self.places.grouped.rows.aligned(gram))

    def _field(self, vectors: Blocks[Float64s]) -> ExtendedField:
        values = np.vstack(vectors.gather())
        extension = Interpolation(
            self.places.space, self.index, values, self.places.n_neighbors, False
        )
        expanded = self.memberships.map(partial(_expand, values))
        return ExtendedField(self.source, expanded, extension, self.rows)

    def _scores(self, unlabelled: csr_array, counts: Float64s, solved: Blocks[Float64s]) -> Field:
        field = self._field(solved)
        moments = Moments.of_mixtures(field.extension.values, unlabelled, counts)
        return _Scores(**vars(field), memberships=self.lookups, known_moments=moments)
