"""Merging neighbouring groups in Ward's order, until valleys part all that are left."""

import heapq
from collections.abc import Callable
from functools import cache

import numpy as np

from daskweak._algorithms.centers.valleys import Group, significance
from daskweak._kernels.matrices import squared_norms

_NEIGHBORS = 6
# Even on flat data two groups narrow where they meet, and their ragged parts more so. A valley's
# density is below these shares of both peaks'.
_DEPTH, _DEPTH_FOR_PARTS = 0.85, 0.75
# Chance leaves gaps around smaller groups.
_LEAST_ROWS_FOR_PARTS = 30


def merge(pieces: list[Group], least: float) -> list[Group]:
    """A valley counts if its significance is at least `least`."""
    queue = _Queue(pieces)
    parted = cache(lambda a, b: significance(a, b, _DEPTH_FOR_PARTS) >= least)
    while (pair := queue.pop()) is not None:
        a, b = (queue.groups[i] for i in pair)
        if significance(a, b, _DEPTH) < least and not _parts_apart(a, b, parted):
            queue.replace(pair, Group.of(a.data, np.concatenate([a.members, b.members]), (a, b)))
    return [queue.groups[i] for i in queue.neighbors]


def _parts_apart(a: Group, b: Group, parted: Callable[[Group, Group], bool]) -> bool:
    """Whether valleys part the narrower group from all that the wider was merged from.

    Else two overlapping clusters, once merged, would be wide enough to swallow their neighbours.
    """
    narrow, wide = (a, b) if a.radius <= b.radius else (b, a)
    if not wide.parts or len(narrow.members) < _LEAST_ROWS_FOR_PARTS:
        return False
    waiting = list(wide.parts)
    while waiting:
        part = waiting.pop()
        if not parted(narrow, part):
            if not part.parts or len(part.members) < len(narrow.members):
                return False
            waiting += part.parts
    return True


class _Queue:
    """Pairs of neighbours, by what merging them would add to the squared error."""

    def __init__(self, pieces: list[Group]) -> None:
        self.groups = list(pieces)
        self.neighbors: dict[int, set[int]] = {i: set() for i in range(len(pieces))}
        self._centers = np.array([piece.center for piece in pieces] * 2)
        self._masses = [piece.weights.sum() for piece in pieces]
        self._heap: list[tuple[float, int, int]] = []
        for i in range(len(pieces)):
            self._link(i, set())

    def pop(self) -> tuple[int, int] | None:
        while self._heap:
            _, i, j = heapq.heappop(self._heap)
            if i in self.neighbors and j in self.neighbors:
                return i, j
        return None

    def replace(self, pair: tuple[int, int], union: Group) -> None:
        new = len(self.groups)
        self.groups.append(union)
        self._masses.append(union.weights.sum())
        self._centers[new], self.neighbors[new] = union.center, set()
        self._link(new, self.neighbors.pop(pair[0]) | self.neighbors.pop(pair[1]))

    def _link(self, i: int, inherited: set[int]) -> None:
        alive = np.fromiter(self.neighbors, int)
        squares = np.empty(len(self.groups))
        squares[alive] = squared_norms(self._centers[alive] - self._centers[i])
        nearest = alive[np.argsort(squares[alive], kind="stable")[: _NEIGHBORS + 1]]
        for j in inherited.union(nearest.tolist()) - self.neighbors[i] - {i}:
            if j in self.neighbors:
                self.neighbors[i].add(j)
                self.neighbors[j].add(i)
                cost = squares[j] / (1 / self._masses[i] + 1 / self._masses[j])
                heapq.heappush(self._heap, (cost, i, j))
