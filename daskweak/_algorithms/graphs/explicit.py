"""Graphs whose edges are all stored: nearest neighbours, a small full kernel, or the user's own."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from daskweak._algorithms.graphs import spectra
from daskweak._algorithms.graphs.anchors import Places
from daskweak._algorithms.graphs.extensions import AffinityMean, Extension, KernelMean
from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.graph import Graph
from daskweak._algorithms.graphs.labelled import LabelledGraph
from daskweak._algorithms.graphs.nodes import LabelledNodes
from daskweak._algorithms.graphs.sparse import Edges, Piece, SparseGraph
from daskweak._engine import Blocks, Regrouping, Rows
from daskweak._kernels.matrices import dense
from daskweak._types import Float64s, Ints, Matrix


def _matrix_edges(weights: Matrix, positions: Ints, loops: bool) -> Edges:
    entries = csr_array(weights).tocoo()
    if (entries.data < 0).any():
        raise ValueError(
            f"Negative values in data: a precomputed graph holds similarities, but has the weight "
            f"{entries.data.min():g}. Clip them at 0, or turn distances into exp(-gamma * d**2)."
        )
    sources, halves = positions[entries.row], entries.data.astype(np.float64) / 2
    kept = (halves > 0) & (loops | (sources != entries.col))
    return Edges(sources[kept], entries.col[kept].astype(np.int64), halves[kept])


def matrix_graph(weights: Blocks[Matrix], loops: bool) -> SparseGraph:
    """(W + Wᵀ) / 2, from W's rows. The diagonal is dropped unless `loops` is set."""
    return SparseGraph.of(weights.map(_matrix_edges, weights.row_numbers(), loops))


def _pooled_votes(codes: Ints, leaders: Ints, n_classes: int) -> Float64s:
    """Copies are one point, so the labels of them all are their leader's."""
    votes, labelled = np.zeros((len(codes), n_classes)), np.flatnonzero(codes >= 0)
    np.add.at(votes, (leaders[labelled], codes[labelled]), 1)
    return votes


def _themselves(piece: Piece) -> Ints:
    return np.arange(len(piece))


def _ones(piece: Piece) -> Float64s:
    return np.ones(len(piece))


@dataclass(frozen=True, repr=False)
class ExplicitGraph(Graph):
    source: Rows
    graph: SparseGraph
    regrouping: Regrouping
    places: Places | None = None  # None for the user's own graph
    ties: bool = False  # whether stray components are tied to their nearest rows
    gamma: float | None = None  # for a full Gaussian kernel
    leaders: Blocks[Ints] | None = None  # for each row, the first in its block that it is a copy of

    def to_scipy(self) -> csr_array:
        positions = np.concatenate(self.regrouping.positions.gather())
        return self.graph.gather()[positions][:, positions]

    def labelled(self, codes: Blocks[Ints], n_classes: int, fixed: bool) -> LabelledGraph:
        leaders = self.leaders or self.graph.pieces.map(_themselves)
        votes = self.regrouping.forward(codes).map(_pooled_votes, leaders, n_classes)
        return LabelledNodes.of(self.graph, votes, leaders, self._tying_places, self._class_field)

    def eigenvectors(self, k: int, normalized: bool, tol: float | None) -> tuple[Float64s, Field]:
        ones = self.graph.pieces.map(_ones)
        degrees = self.graph.pieces.field("degrees")
        # A row without edges is left out: it would be a cluster of its own.
        masses = degrees if normalized else degrees.map(np.sign)
        values, vectors = spectra.eigenvectors(self.graph, masses, ones, k, tol, self._tying_places)
        if self.ties and self.leaders is not None:
            # Asked for more vectors than there are distinct rows, it would set copies apart.
            vectors = vectors.map(np.take, self.leaders, 0).hold()
        return values, self._field(vectors)

    def field_of(self, values: Float64s) -> Field:
        """Vectors for all rows, found on the client."""
        return self._field(self.regrouping.forward(self.source.aligned(values)).hold())

    @property
    def _tying_places(self) -> Places | None:
        return self.places if self.ties else None

    def _class_field(self, scores: Blocks[Float64s]) -> Field:
        field = self._field(scores)
        if self.places is None or self.gamma is None:
            return field
        points = np.vstack([dense(X) for X in self.places.grouped.rows.field("X").gather()])
        values = np.vstack(scores.gather())
        mean = KernelMean(self.places.space, points, self.gamma, values, np.ones(len(values)))
        return replace(field, extension=mean)

    def _field(self, values: Blocks[Float64s]) -> Field:
        in_order = self.regrouping.back(values).detach()
        extension: Extension
        if self.places is None:
            extension = AffinityMean(np.vstack(in_order.gather()))
        else:
            extension = self.places.interpolation(values)
        return Field(self.source, in_order, extension)
