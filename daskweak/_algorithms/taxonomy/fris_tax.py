"""FRiS-Tax: its sample, and its choice among partitions and the ways to join them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from daskweak._algorithms.distances import Metric
from daskweak._algorithms.taxonomy.fris_class import DEEP, SHALLOW, Borders
from daskweak._algorithms.taxonomy.fris_cluster import Partition, centered, grow, prune
from daskweak._algorithms.taxonomy.stolps import Pool, Rivalry, first_best, members_of
from daskweak._engine import Block, Rows, new_seed, sample, sample_size
from daskweak._kernels.fris import fris
from daskweak._kernels.matrices import sums_by
from daskweak._types import Float64s, Ints

_PILOT_ROWS, _MOST_FAVOUR = 64, 100.0
# With fewer rows for each stolp, neither FRiS nor the density between clusters means much.
_ROWS_TO_SCORE, _ROWS_TO_JOIN = 8, 25
_GROUPED, _CLEARLY_GROUPED, _FEW_ROWS = 0.2, 0.5, 24
_RAREST = 0.1
_GROWTH = 1.15
# A best Q within this factor of the median Q is no peak.
_FLAT = 1.15
# A class with less than either is a clump of outliers.
_LEAST_SHARE, _LEAST_ROWS = 0.001, 8
# Shares of the rows on which two results agree, to be alike and to be as good as equal.
_ALIKE, _EQUAL = 0.98, 0.995


def draw_pool(metric: Metric, rows: Rows, size: int, rng: Generator) -> Pool:
    """Two passes. Half of a row's chance grows with its distance from a few others."""
    size = sample_size(rows, size)
    if rows.n_rows <= size:
        return Pool.of(metric, sample(rows, size, seed=0), size)
    pilot = metric(sample(rows, _PILOT_ROWS, new_seed(rng)).X).astype(np.float64)
    apart = metric.nearest(pilot, pilot, 2).distances[:, -1]
    # Where every row of the pilot has a copy in it, any other row is news.
    usual = float(np.mean(np.square(apart))) if len(pilot) > 1 else 0.0
    importance = partial(_remoteness, metric, pilot, usual)
    return Pool.of(metric, sample(rows, size, new_seed(rng), importance), size)


def _remoteness(metric: Metric, pilot: Float64s, usual: float, block: Block) -> Float64s:
    squares = np.square(metric.nearest(metric(block.X), pilot).distances[:, 0])
    return 1 + (
        np.minimum(squares / usual, _MOST_FAVOUR) if usual else _MOST_FAVOUR * (squares > 0)
    )


def _finest(k: int) -> int:
    """The most stolps that k classes are thought to need."""
    return 4 * k + 20


def _qualities(pool: Pool, partitions: list[Partition], n_rows: float, blur: float) -> Float64s:
    """A stolp's own row always scores 1, so it counts as 0, and its copies as `blur` away."""
    scores = [0.0]
    for each in partitions[1:]:
        shares, rival = pool.shares[each.stolps], each.near.rival[each.stolps]
        copies = np.maximum(shares - 1 / n_rows, 0)
        scores.append(each.quality - shares.sum() + copies @ fris(np.minimum(blur, rival), rival))
    return np.array(scores)


def _stand_alone(pool: Pool, best_quality: float) -> bool:
    """Whether the rows are clusters themselves: repeated, and hardly forming groups."""
    if len(pool) > pool.n_drawn / 2:
        return False
    if len(pool) <= _FEW_ROWS:
        return best_quality < _CLEARLY_GROUPED
    # Many such rows of numbers are one rounded cloud, but categories aren't rounded.
    return pool.metric.name == "hamming" and best_quality < _GROUPED


class Taxa(NamedTuple):
    stolps: Ints
    classes: Ints

    @staticmethod
    def apart(partition: Partition) -> Taxa:
        return Taxa(partition.stolps, np.arange(len(partition)))

    @property
    def n_classes(self) -> int:
        return int(self.classes.max()) + 1


@dataclass(frozen=True)
class Search:
    """The partitions of a pool with 1, 2, ... stolps.

    Borders are noisy, so a joining counts only if it lasts while the partitions get finer.
    """

    pool: Pool
    partitions: list[Partition]
    qualities: Float64s  # Q of each

    @staticmethod
    def of(pool: Pool, k: int | None, most: int, r_star: float) -> Search:
        """With at most `most` stolps, but enough for k classes."""

        def limit(n_rows: float) -> int:
            count = min(most, ceil(round(n_rows) / _ROWS_TO_SCORE) + 1)
            return count if k is None else max(min(count, _finest(k)), k)

        grown = grow(pool, limit(pool.n_drawn), r_star)
        # Copies that nearly every row has tell nothing, and the others may come from rounding.
        n_rows = min(pool.n_drawn, 1 / float(np.quantile(pool.shares, _RAREST, method="lower")))
        partitions = prune(pool, grown[: limit(n_rows)])
        qualities = _qualities(pool, partitions, n_rows, pool.resolution)
        if _stand_alone(pool, qualities.max()):
            partitions = prune(pool, grown)
            qualities = _qualities(pool, partitions, pool.n_drawn, 0.0)
        return Search(pool, partitions, qualities)

    def best(self, k: int | None, join: bool) -> Taxa:
        """With k classes, or as many as the data shows."""
        count = first_best(self.qualities) + 1 if k is None else min(k, len(self.partitions))
        found = None
        if join and count > 1:
            found = self._lasting(count) if k is None else self._lasting_with(count)
        return Taxa.apart(self.partitions[count - 1]) if found is None else self._simplest(found)

    def _lasting(self, count: int) -> Taxa | None:
        qualities = self.qualities[1:]
        # Without a peak, the best Q comes with stolps by the dozen, and too few rows for each.
        is_flat = len(qualities) > 2 and qualities.max() < _FLAT * np.median(qualities)
        is_flat = is_flat and next(self._ladder(count))[1].classes(SHALLOW).max() < count / 2
        if is_flat:
            count = first_best(qualities[: max(len(self.pool) // (4 * _ROWS_TO_JOIN), 1)]) + 2
        ladder = list(self._ladder(count))
        first, *finer = (self._joined(*rung, SHALLOW) for rung in ladder)
        # A mean over all rows overlooks small clusters, which deep borders give away.
        apart = [self._joined(*rung, DEEP) for rung in ladder[1:]]
        votes = Counter(taxa.n_classes for taxa in apart)
        most = max((n for n, times in votes.items() if times >= max(len(apart) / 2, 3)), default=0)
        if most > first.n_classes:
            matching = [taxa for taxa in apart if taxa.n_classes == most]
            if typical := self._typical(matching, 2):
                return typical
        recurs = sum(taxa.n_classes == first.n_classes for taxa in finer) >= 2
        return first if is_flat or recurs else None

    def _joined(self, stolps: Ints, borders: Borders, least: float) -> Taxa:
        return self._without_clumps(Taxa(stolps, borders.classes(least)))

    def _lasting_with(self, k: int) -> Taxa | None:
        ladder = self._ladder(k)
        if next(ladder)[1].classes(SHALLOW).max() + 1 == k:
            return None
        cuts = [(stolps, borders.cut_into(k)) for stolps, borders in ladder]
        found = [Taxa(stolps, classes) for stolps, classes in cuts if classes is not None]
        large = [taxa for taxa in found if self._without_clumps(taxa).n_classes == k]
        return self._typical(large, max(ceil(len(cuts) / 4), 2))

    def _ladder(self, count: int) -> Iterator[tuple[Ints, Borders]]:
        """The stolps and borders of this partition, and of ever finer ones."""
        most = min(len(self.partitions), len(self.pool) // _ROWS_TO_JOIN, _finest(count))
        most = max(most, count)
        while count <= most:
            partition = self.partitions[count - 1]
            yield partition.stolps, Borders.of(self.pool, partition)
            count = ceil(count * _GROWTH)

    def _without_clumps(self, taxa: Taxa) -> Taxa:
        codes = Rivalry.of(self.pool.D, *taxa).codes
        shares = sums_by(codes, self.pool.shares)
        n_rows = np.maximum(np.bincount(codes), shares * self.pool.n_drawn)
        large = (shares >= _LEAST_SHARE) & (n_rows >= _LEAST_ROWS)
        if not large.any():
            return taxa
        kept = large[taxa.classes]
        return Taxa(taxa.stolps[kept], (np.cumsum(large) - 1)[taxa.classes[kept]])

    def _typical(self, several: list[Taxa], needed: int) -> Taxa | None:
        """The one that agrees best with those that have the same classes, if there are enough."""
        if len(several) < needed:
            return None
        codes = [Rivalry.of(self.pool.D, *taxa).codes for taxa in several]
        agreement = np.array([[self._agreement(one, other) for other in codes] for one in codes])
        same = agreement >= _ALIKE
        best = first_best((agreement * same).sum(axis=1))
        return several[best] if same[best].sum() >= needed else None

    def _agreement(self, one: Ints, other: Ints) -> float:
        table = csr_array((self.pool.shares, (one, other))).toarray()
        return float(min(table.max(axis=0).sum(), table.max(axis=1).sum()))

    def _simplest(self, taxa: Taxa) -> Taxa:
        """With one stolp for each class, if that makes the same classes."""
        if taxa.n_classes == 1:
            return Taxa.apart(self.partitions[0])
        if taxa.n_classes == len(taxa.stolps):
            return taxa
        near = Rivalry.of(self.pool.D, *taxa)
        best = [self.pool.best_member(members, near.rival) for members in members_of(near.codes)]
        single = centered(self.pool, np.array(best))
        same = self._agreement(single.near.codes, near.codes) >= _EQUAL
        return Taxa.apart(single) if same else taxa
