"""Neighbour lists, and the search of one block of candidates for one block of queries."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from daskweak._engine import sized
from daskweak._kernels import neighbors as kernels
from daskweak._kernels.matrices import dense, frozen, squared_norms
from daskweak._types import Float64s, Ints, Matrix


class Lists(NamedTuple):
    """Each query's nearest candidates so far, nearest first; inf and -1 where there are too few."""

    squared: Float64s
    ids: Ints

    @staticmethod
    def empty(n_queries: int, k: int) -> Lists:
        return Lists(np.full((n_queries, k), np.inf), np.full((n_queries, k), -1, np.int64))

    def copy(self) -> Lists:
        return Lists(self.squared.copy(), self.ids.copy())

    @property
    def short(self) -> Ints:
        """The queries whose cells held too few candidates. They search again, everywhere."""
        return np.flatnonzero(self.ids[:, -1] < 0)

    def completed(self, of_short: Lists) -> Lists:
        lists, short = self.copy(), self.short
        lists.squared[short], lists.ids[short] = of_short
        return lists

    def merge(self, other: Lists) -> Lists:
        squared, ids = np.hstack([self.squared, other.squared]), np.hstack([self.ids, other.ids])
        order = np.lexsort((ids, squared))[:, : self.ids.shape[1]]
        return Lists(np.take_along_axis(squared, order, 1), np.take_along_axis(ids, order, 1))


@sized
@dataclass(frozen=True)
class Queries:
    X: Matrix
    ids: Ints  # a query never finds the candidate with its own id
    probes: Ints | None  # (n, p): the cells to search, nearest first; None for all

    @staticmethod
    def outside(X: Matrix, probes: Ints | None = None) -> Queries:
        """Queries that are not among the candidates."""
        return Queries(X, np.full(X.shape[0], -1, np.int64), probes)


@sized
@dataclass(frozen=True)
class Candidates:
    X: Matrix  # grouped by cell
    ids: Ints
    cell_starts: Ints

    @staticmethod
    def of(X: Matrix) -> Candidates:
        """All in one cell, with their positions as ids."""
        return Candidates(X, np.arange(X.shape[0]), np.array([0, X.shape[0]]))

    def nearest(self, queries: Queries, k: int) -> Lists:
        lists = Lists.empty(len(queries.ids), k)
        self.offer(queries, lists)
        return lists

    def offer(self, queries: Queries, lists: Lists) -> None:
        """Improve `lists` in place."""
        if not isinstance(self.X, np.ndarray):
            self._offer_sparse(queries, lists)
            return
        dtype = np.result_type(queries.X.dtype, self.X.dtype)
        X, candidates = frozen(dense(queries.X), dtype), frozen(self.X, dtype)
        for visitors, visitor_starts, cell_starts in self._visits(queries):
            kernels.search_cells(
                X, queries.ids, visitors, visitor_starts, candidates, self.ids, cell_starts, *lists
            )

    def _visits(self, queries: Queries) -> list[tuple[Ints, Ints, Ints]]:
        n = len(queries.ids)
        if queries.probes is None:
            return [(np.arange(n, dtype=np.int32), np.array([0, n]), np.array([0, len(self.ids)]))]
        # The nearest cell goes first: what it finds rules out most rows of the others.
        rounds, sizes = (queries.probes[:, :1], queries.probes[:, 1:]), np.diff(self.cell_starts)
        return [
            (*kernels.visitors_by_cell(np.ascontiguousarray(probes), sizes), self.cell_starts)
            for probes in rounds
        ]

    def _offer_sparse(self, queries: Queries, lists: Lists) -> None:
        by_row, by_feature = csr_array(queries.X), csc_array(self.X)
        kernels.search_sparse(
            (by_row.data, by_row.indices, by_row.indptr),
            queries.ids,
            (by_feature.data, by_feature.indices, by_feature.indptr),
            squared_norms(self.X),
            self.ids,
            *lists,
        )
