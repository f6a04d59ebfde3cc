"""A tree over points, which is also a hierarchy: its edges, shortest first, are the merges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskweak._data.records import stored
from daskweak._kernels import forests
from daskweak._kernels.matrices import frozen
from daskweak._types import Bools, Float64s, Ints

# A part with less than this share of an even cluster's rows is strays.
STRAY_SHARE = 0.1


@stored("point-tree")
@dataclass(frozen=True)
class Tree:
    ends: Ints  # (m − 1, 2)
    lengths: Float64s  # ascending

    @staticmethod
    def of(ends: Ints, lengths: Float64s) -> Tree:
        order = np.argsort(lengths, kind="stable")
        return Tree(ends[order], lengths[order])

    @property
    def n_points(self) -> int:
        return len(self.ends) + 1

    @property
    def n_distinct(self) -> int:
        """Copies count as one."""
        return int(np.count_nonzero(self.lengths)) + 1

    def parts(self, kept: Bools | slice) -> Ints:
        """Each point's component with only these edges, numbered in order of appearance."""
        return forests.components(self.n_points, frozen(self.ends[kept]))[0]

    def cut(self, n_parts: int) -> Ints:
        """The parts left without the longest edges."""
        return self.parts(slice(self.n_points - n_parts))

    def linkage_matrix(self) -> Float64s:
        return forests.linkage_matrix(frozen(self.ends), frozen(self.lengths))

    def spread(self, codes: Ints) -> Ints:
        """The class that reaches each point by the path whose longest edge is shortest."""
        return forests.spread_classes(frozen(self.ends), frozen(codes, np.int32))
