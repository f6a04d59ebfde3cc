"""MIMLSVM (Zhou and Zhang, 2006): an SVM for each label, on a bag's distances to medoid bags."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from dask.utils import format_bytes

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.bag_samples import sample_bags
from daskweak._algorithms.bags.hausdorff import MAXIMAL, BagSet, compare, whole_bags
from daskweak._algorithms.bags.misvm import svm_objective
from daskweak._algorithms.linear import solver
from daskweak._algorithms.linear.solver import LinearModel, totals_by_class
from daskweak._algorithms.rbf_features import RbfFeatures
from daskweak._algorithms.standardizing import ColumnMoments, Scaling
from daskweak._data.records import stored
from daskweak._engine import Block, Blocks, Iterations, Rows, sample, sample_size, sized
from daskweak._kernels.matrices import frozen
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Bools, Float64s, Floats, Ints

SAMPLE_ROWS = 2**15
_SAMPLE_BAGS = 2500
_MEDOID_ROUNDS = 100
_ALWAYS_HELD = 64 * 2**20  # bytes of distances, whatever the budget
_SOLVER_STEPS, _SOLVER_TOL = 1000, 1e-6


@stored("medoid-bags")
@sized
@dataclass(frozen=True)
class Medoids:
    scaling: Scaling
    bags: BagSet  # scaled

    def distances(self, bags: BagSet) -> Floats:
        """The maximal Hausdorff distances, (n_bags, n_medoids)."""
        dtype = self.bags.X.dtype
        slabs = bags.scaled(self.scaling, dtype).slabs(len(self.bags))
        return np.concatenate([one.distances(self.bags, MAXIMAL) for _, one in slabs], dtype=dtype)

    def of(self, bags: BagRows) -> Blocks[Floats]:
        """A recipe for `distances`, whose bounds count bags."""
        return compare(_distances, whole_bags(bags), self)


def _distances(bags: BagSet, medoids: Medoids) -> Floats:
    return medoids.distances(bags)


def require_distances(bags: BagRows, k: int) -> None:
    """Reserve room for every bag's distances to k medoids, or refuse before the first pass."""
    nbytes = len(bags) * k * bags.rows.dtype.itemsize
    if not bags.rows.reserve(nbytes) and nbytes > _ALWAYS_HELD:
        raise ValueError(
            f"The distances of {len(bags):,} bags to {k} medoids need {format_bytes(nbytes)}, "
            "which is over the memory budget (daskweak.memory-budget in dask.config). Lower "
            "n_medoids, add workers, or use MIMLBoost, which takes any number of bags."
        )


def find_medoids(bags: BagRows, scaling: Scaling, k: int, seed: int) -> tuple[Medoids, Ints]:
    """One pass: at most k medoids of a sample of bags, and their positions among all bags."""
    n_rows = sample_size(bags.rows, SAMPLE_ROWS)
    few = sample_bags(bags, n_rows, seed, most_bags=max(_SAMPLE_BAGS, k))
    everyone = Medoids(scaling, BagSet(few.X, few.offsets).scaled(scaling, few.X.dtype))
    chosen = k_medoids(np.concatenate(everyone.of(few.bag_rows(effort=16)).gather()), k, seed + 1)
    return replace(everyone, bags=everyone.bags[chosen]), few.numbers[chosen]


def k_medoids(distances: Floats, k: int, seed: int) -> Ints:
    """From random points, move each medoid to its cluster's most central member until all rest."""
    medoids = np.sort(np.argsort(row_uniforms(seed, 0, len(distances)))[:k])
    for _ in range(_MEDOID_ROUNDS):
        labels = distances[:, medoids].argmin(axis=1)
        labels[medoids] = np.arange(len(medoids))  # copies would leave a cluster empty
        costs = distances.sum(axis=1, dtype=np.float64, where=labels[:, None] == labels)
        # Scaled distances that differ only by rounding are tied.
        order = np.lexsort((np.round(costs, 9), labels))
        moved = np.sort(order[np.searchsorted(labels[order], np.arange(len(medoids)))])
        if np.array_equal(moved, medoids):
            break
        medoids = moved
    return medoids


@stored("medoid-svms")
@sized
@dataclass(frozen=True)
class MedoidSvms:
    medoids: Medoids
    features: RbfFeatures
    model: LinearModel

    @staticmethod
    def fit(
        bags: BagRows,
        Y: Bools,
        medoids: Medoids,
        C: float,
        gamma: float | None,
        n_landmarks: int,
        seed: int,
    ) -> MedoidSvms:
        """One pass over the instances. The distances are held: they are too dear to repeat."""
        rows = _as_rows(medoids.of(bags), Y, bags.rows, len(medoids.bags)).hold()
        scaling = rows.reduce(ColumnMoments.of).scaling()
        features = RbfFeatures.on(sample(rows, n_landmarks, seed), scaling, False, gamma, reach=0.5)
        return MedoidSvms(medoids, features, _svms(features.of(rows), Y, C))

    def scores(self, bags: BagRows) -> Float64s:
        """One pass: (n_bags, n_labels)."""
        return np.concatenate(compare(_scores, whole_bags(bags), self).gather())


def _scores(bags: BagSet, svms: MedoidSvms) -> Float64s:
    return svms.features.scores(svms.model, svms.medoids.distances(bags))


def _as_rows(distances: Blocks[Floats], Y: Bools, instances: Rows, width: int) -> Rows:
    labels = distances.each((first, Y[first:stop]) for first, stop in distances.spans)
    rows = replace(instances, bounds=distances.bounds, total_weight=float(len(Y)))
    return rows.of(distances.map(_labelled, labels), width)


def _labelled(X: Floats, labels: tuple[int, Bools]) -> Block:
    return Block(labels[0], frozen(X), labels[1])


def _for_label(block: Block, label: int) -> Block:
    return replace(block, y=np.asarray(block.y)[:, label])


def _svms(rows: Rows, Y: Bools, C: float) -> LinearModel:
    """With the squared hinge. A label that never varies scores 1 or −1."""
    objective = svm_objective(rows.reduce(ColumnMoments.of).scaling(), False, C)
    theta = np.zeros((Y.shape[1], rows.n_features + 1))
    theta[:, -1] = np.where(Y[0], 1, -1)
    for label in np.flatnonzero(Y.any(axis=0) & ~Y.all(axis=0)):
        own = rows.of(rows.map(_for_label, label))
        start = solver.cold_start(own, objective, totals_by_class(Y[:, label], None, 2))
        loop = Iterations("MIMLSVM's linear model", _SOLVER_STEPS)
        theta[label] = solver.solve(own, objective, start, loop, _SOLVER_TOL).theta[0]
    return LinearModel(*objective.in_user_units(theta))
