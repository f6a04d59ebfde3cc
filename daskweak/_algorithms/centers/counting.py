"""The number of clusters: cut a sample into far too many pieces, and merge what no valley parts.

Merging is greedy, so each result is then cut again on its own. k-means, whose borders are cleaner,
redraws them while that shows more clusters. It all happens on the client, on a bounded sample.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from daskweak._algorithms.centers import evidence, kmeans, seeding
from daskweak._algorithms.centers.lloyd import refine
from daskweak._algorithms.centers.merging import merge
from daskweak._algorithms.centers.valleys import Group
from daskweak._algorithms.graphs.space import N_COMPONENTS, Space
from daskweak._engine import Rows, Sample, logger, sample_size
from daskweak._kernels.matrices import dense, squared_norms
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

# A valley's significance, in standard errors. Splitting looks for one, so chance gets more tries.
_KEEPS_APART, _SPLITS = 2.5, 3.3
_FIRST_PIECES, _MOST_PIECES = 256, 2048
_ROWS_PER_PIECE = _PIECES_PER_CLUSTER = 4
_CUTTING_STEPS = 8
_REDRAWINGS, _SPARE = 3, 1.2
# Wider rows are judged by their principal components.
_MOST_FEATURES = 128
# So few distinct rows, if they repeat, are each a cluster.
_FEW_ROWS = 32
# Long clusters side by side part only once they are made round. That takes a covariance, and stops
# at this ratio of variances, since a column in tiny units should not decide.
_ROWS_PER_FEATURE, _MOST_STRETCH = 20, 100
_STRAY_RADII = 10


@dataclass(frozen=True)
class Clusters:
    data: Sample  # distinct rows
    labels: Ints
    centers: Float64s

    def agreement(self, centers: Float64s) -> float:
        """The share of the rows whose nearest of these centres mostly has their own cluster's."""
        nearest = Prototypes(centers, self.data.X.dtype).labels(self.data.X)
        table = csr_array((self.data.weights, (nearest, self.labels)))
        return float(table.max(axis=1).sum() / table.sum())


def find_clusters(rows: Rows, rng: Generator) -> Clusters:
    """Two passes, and two more each time that the pieces prove too few."""
    n_pieces = _FIRST_PIECES
    while True:
        size = sample_size(rows, seeding.search_size(n_pieces), n_pieces)
        data = evidence.distinct(seeding.weighted_sample(rows, n_pieces, size, rng))
        if len(data) <= min(_FEW_ROWS, rows.total_weight / 2):
            return Clusters(data, np.arange(len(data)), dense(data.X).astype(np.float64))
        found = clusters_in(data, rng, n_pieces)
        logger.info("%d clusters in a sample of %d rows", len(found.centers), len(data))
        if not _needs_more_pieces(len(found.centers), n_pieces, len(data)):
            return found
        n_pieces *= 2


def clusters_in(data: Sample, rng: Generator, n_pieces: int = _FIRST_PIECES) -> Clusters:
    """Of a sample of distinct rows, numbered by their first rows."""
    points, origins = evidence.smoothed(_narrowed(data, rng), rng)
    groups = _settle(_cut(points, np.arange(len(points)), n_pieces, rng), rng)
    for _ in range(_REDRAWINGS):
        if len(groups) == 1 or _needs_more_pieces(len(groups), n_pieces, len(data)):
            break
        if (redrawn := _redraw(points, len(groups), rng)) is None:
            break
        groups = redrawn
    groups = sorted(_strays_apart(groups), key=lambda group: group.members.min())

    members = origins[np.concatenate([group.members for group in groups])]
    owners = np.repeat(np.arange(len(groups)), [len(group.members) for group in groups])
    pulls = csr_array((np.concatenate([group.pulls for group in groups]), (owners, members)))
    labels = np.empty(len(data), np.int32)
    labels[members] = owners
    return Clusters(data, labels, dense(pulls @ data.X).astype(np.float64))


def _needs_more_pieces(k: int, n_pieces: int, n_rows: int) -> bool:
    return n_pieces < min(_PIECES_PER_CLUSTER * k, n_rows // _ROWS_PER_PIECE, _MOST_PIECES)


def _narrowed(data: Sample, rng: Generator) -> Sample:
    """With dense rows of a width that is cheap to judge."""
    if data.X.shape[1] <= _MOST_FEATURES or len(data) <= N_COMPONENTS:
        return replace(data, X=dense(data.X))
    return replace(data, X=Space().reduced(data.rows(), rng)(data.X))


def _cut(data: Sample, members: Ints, n_pieces: int, rng: Generator) -> list[Group]:
    k = max(min(n_pieces, len(members) // _ROWS_PER_PIECE), 1)
    return _cells(data, members, seeding.plus_plus(data[members], k, rng))


def _cells(data: Sample, members: Ints, centers: Float64s) -> list[Group]:
    """The members by their nearest centre, after a few steps of k-means."""
    part = data[members]
    centers = refine(part.rows(effort=len(centers) / 512), centers, _CUTTING_STEPS, tol=0)
    labels = Prototypes(centers, np.float64).labels(part.X)
    return [Group.of(data, members[labels == label]) for label in np.unique(labels)]


def _settle(pieces: list[Group], rng: Generator) -> list[Group]:
    waiting, settled = merge(pieces, _KEEPS_APART), []
    while waiting:
        group = waiting.pop()
        parts = _split(group, rng)
        if len(parts) > 1:
            waiting += parts
        else:
            settled.append(group)
    return settled


def _redraw(data: Sample, k: int, rng: Generator) -> list[Group] | None:
    """More than k clusters, if the cells of k-means with a few spare centres show them."""
    for n_cells in sorted({int(_SPARE * k) + 1, k + 1}, reverse=True):
        centers = kmeans.search(data, n_cells, rng)
        if len(groups := _settle(_cells(data, np.arange(len(data)), centers), rng)) > k:
            return groups
    return None


def _split(group: Group, rng: Generator) -> list[Group]:
    """The clusters within a group, if a coarse cut shows more than one."""
    data, members = group.data, group.members
    if len(members) < 2 * _ROWS_PER_PIECE or group.radius == 0:
        return [group]
    for n_pieces in (2, 3):
        if len(parts := merge(_cut(data, members, n_pieces, rng), _SPLITS)) > 1:
            return parts
    if len(members) < _ROWS_PER_FEATURE * len(group.center):
        return [group]
    offsets = group.offsets
    variances, axes = np.linalg.eigh(offsets.T * group.pulls @ offsets)
    scales = np.sqrt(np.maximum(variances, variances[-1] / _MOST_STRETCH))
    # The symmetric root, unlike the axes, doesn't turn on rounding.
    whitened = replace(data[members], X=offsets @ (axes / scales @ axes.T))
    parts = merge(_cut(whitened, np.arange(len(members)), 4, rng), _SPLITS)
    return [Group.of(data, members[part.members]) for part in parts]


def _strays_apart(groups: list[Group]) -> list[Group]:
    """With a group for each place so far out that its rows would drag a mean out of its cluster."""
    radius, result = max(group.radius for group in groups), []
    for group in groups:
        offsets, weights = group.offsets, group.weights
        distances = np.sqrt(squared_norms(offsets))
        reach = radius * np.maximum(_STRAY_RADII, weights.sum() / weights)
        kept = np.ones(len(weights), bool)
        for stray in np.flatnonzero((distances > reach) & (radius > 0)):
            if kept[stray]:
                near = kept & (squared_norms(offsets - offsets[stray]) < distances[stray] ** 2 / 4)
                result.append(Group.of(group.data, group.members[near]))
                kept &= ~near
        result.append(group if kept.all() else Group.of(group.data, group.members[kept]))
    return result
