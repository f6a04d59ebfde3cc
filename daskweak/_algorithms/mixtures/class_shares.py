"""What a mixture whose components have classes says of a block of rows."""

from dataclasses import dataclass

import numpy as np

from daskweak._algorithms.mixtures.mixture import Mixture
from daskweak._kernels.matrices import by_slabs
from daskweak._types import Float64s, Floats, Ints, Values


@dataclass(frozen=True)
class ClassShares:
    mixture: Mixture  # whose owners ascend, and leave out no class

    def probabilities(self, X: Floats) -> Float64s:
        gaussians, owners = self.mixture.gaussians(X.dtype), np.asarray(self.mixture.owners)
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))

        def of_slab(slab: Floats) -> Float64s:
            shares = np.add.reduceat(gaussians.shares(slab), firsts, axis=1, dtype=np.float64)
            return shares / shares.sum(axis=1, keepdims=True)

        return by_slabs(of_slab, X, len(firsts), np.float64, len(owners))

    def codes(self, X: Floats) -> Ints:
        return self.probabilities(X).argmax(axis=1)

    def labels(self, classes: Values, X: Floats) -> Values:
        return classes[self.codes(X)]
