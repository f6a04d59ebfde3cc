"""Bags as bits: whether they have an instance in each cluster, for several clusterings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskweak._algorithms.bags.bag_rows import Reduction
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.records import stored
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Floats, Ints, Values


def _either(packed: Values, cuts: Ints) -> Values:
    return np.bitwise_or.reduceat(packed, cuts[:-1])


@stored("occupancy")
@dataclass(frozen=True)
class Occupancy:
    scaling: Scaling
    centers: list[Float64s]  # scaled, of each clustering

    @property
    def reduction(self) -> Reduction:
        """To the bits of all clusterings, packed into `n_bytes` for each bag."""
        return Reduction(self._packed, _either, max(len(self.scaling.origin) // 4, 1))

    @property
    def n_bytes(self) -> int:
        return sum(-(-len(centers) // 8) for centers in self.centers)

    def bits(self, packed: Values) -> Iterator[Values]:
        """(n_bags, n_clusters) of 0 and 1 for each clustering, unpacked in turn."""
        start = 0
        for size in map(len, self.centers):
            stop = start + -(-size // 8)
            yield np.unpackbits(packed[:, start:stop], axis=1, count=size)
            start = stop

    @cached_property
    def _prototypes(self) -> list[Prototypes]:
        return [Prototypes(centers, np.float64) for centers in self.centers]

    def _packed(self, X: Floats, cuts: Ints) -> Values:
        Z, pieces = self.scaling(X), np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        parts = []
        for prototypes in self._prototypes:
            bits = np.zeros((len(cuts) - 1, len(prototypes.points)), bool)
            bits[pieces, prototypes.labels(Z)] = True
            parts.append(np.packbits(bits, axis=1))
        return np.hstack(parts)
