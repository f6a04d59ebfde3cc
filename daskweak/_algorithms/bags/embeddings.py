"""One vector for each bag. Each is a reduction over the instances, then a step for each bag."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from daskweak._algorithms.bags.bag_rows import BagRows, Reduction
from daskweak._algorithms.similarities import Similarities
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.records import stored
from daskweak._engine.blocks import unique_name
from daskweak._kernels import bag_codes, segments
from daskweak._kernels.gaussians import Gaussians
from daskweak._kernels.matrices import frozen, unit_rows
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Floats, Ints


class Embedding(ABC):
    """A subclass is a stored dataclass."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    @abstractmethod
    def scratch(self) -> int:
        """See `Reduction`."""

    @property
    def n_parts(self) -> int:
        return self.width

    @abstractmethod
    def parts(self, X: Floats, cuts: Ints) -> Floats:
        """(n_pieces, n_parts) for pieces of bags."""

    def merge(self, parts: Floats, cuts: Ints) -> Floats:
        return segments.sums(parts, cuts)

    def finish(self, parts: Floats) -> Floats:
        """(n_bags, width) from the parts of whole bags."""
        return parts

    def of(self, bags: BagRows) -> da.Array:
        """A recipe, with the dtype of the instances."""
        reduction, dtype = Reduction(self.parts, self.merge, self.scratch), bags.rows.dtype
        parts = bags.to_array(reduction, np.float64, self.n_parts)
        meta, chunks = np.empty((0, self.width), dtype), (parts.chunks[0], (self.width,))
        name = unique_name(type(self).__name__.lower())
        return parts.map_blocks(
            partial(_finished, self, dtype), chunks=chunks, meta=meta, name=name
        )

    def gather(self, bags: BagRows) -> Floats:
        """One pass: the same on the client."""
        reduction = Reduction(self.parts, self.merge, self.scratch)
        return bags.reduce(reduction, partial(_finished, self, bags.rows.dtype))


def _finished(embedding: Embedding, dtype: DTypeLike, parts: Floats) -> Floats:
    return embedding.finish(parts).astype(dtype, copy=False)


def _with_counts(sums: Float64s, cuts: Ints) -> Float64s:
    return np.column_stack([sums, np.diff(cuts)])


def _means(counted: Floats) -> Floats:
    return counted[:, :-1] / counted[:, -1:]


def _power_normalised(sums: Floats) -> Floats:
    return unit_rows(np.copysign(np.sqrt(np.abs(sums)), sums))


@stored("summary-embedding")
@dataclass(frozen=True)
class Summary(Embedding):
    """The least of each feature, then the greatest, then the mean."""

    scaling: Scaling

    @property
    def width(self) -> int:
        return 3 * self.scratch

    @property
    def scratch(self) -> int:
        return len(self.scaling.origin)

    @property
    def n_parts(self) -> int:
        return self.width + 1

    def parts(self, X: Floats, cuts: Ints) -> Floats:
        X = frozen(X)
        extremes = segments.minima(X, cuts), segments.maxima(X, cuts)
        return np.hstack([*extremes, _with_counts(segments.sums(X, cuts), cuts)])

    def merge(self, parts: Floats, cuts: Ints) -> Floats:
        merges = segments.minima, segments.maxima, segments.sums
        return np.hstack(
            [
                merge(frozen(part), cuts)
                for merge, part in zip(merges, self._split(parts), strict=True)
            ]
        )

    def finish(self, parts: Floats) -> Floats:
        lowest, highest, sums = self._split(parts)
        return np.hstack([self.scaling(part) for part in (lowest, highest, _means(sums))])

    def _split(self, parts: Floats) -> list[Floats]:
        return np.hsplit(parts, [self.scratch, 2 * self.scratch])


@stored("concat-embedding")
@dataclass(frozen=True)
class Concatenation(Embedding):
    """The first instances in lexicographic order, then zeros."""

    scaling: Scaling
    n_instances: int

    @property
    def width(self) -> int:
        return self.n_instances * len(self.scaling.origin)

    @property
    def scratch(self) -> int:
        return 0

    def parts(self, X: Floats, cuts: Ints) -> Floats:
        return bag_codes.first_rows(frozen(X), cuts, self.n_instances).reshape(-1, self.width)

    def merge(self, parts: Floats, cuts: Ints) -> Floats:
        return self.parts(parts.reshape(-1, len(self.scaling.origin)), cuts * self.n_instances)

    def finish(self, parts: Floats) -> Floats:
        rows = parts.reshape(-1, len(self.scaling.origin))
        is_instance, scaled = np.isfinite(rows[:, 0]), np.zeros_like(rows)
        scaled[is_instance] = self.scaling(rows[is_instance])
        return scaled.reshape(parts.shape)


@stored("mean-map-embedding")
@dataclass(frozen=True)
class MeanMap(Embedding):
    """The mean of Nyström features, which is the whitened mean of the similarities."""

    similarities: Similarities
    whitening: Float64s

    @property
    def width(self) -> int:
        return self.whitening.shape[1]

    @property
    def scratch(self) -> int:
        return self.similarities.scratch

    @property
    def n_parts(self) -> int:
        return len(self.similarities) + 1

    def parts(self, X: Floats, cuts: Ints) -> Floats:
        return _with_counts(segments.sums(self.similarities(X), cuts), cuts)

    def finish(self, parts: Floats) -> Floats:
        return _means(parts) @ self.whitening


@stored("miles-embedding")
@dataclass(frozen=True)
class Miles(Embedding):
    """The greatest similarity of any instance to each prototype (Chen, Bi and Wang, 2006)."""

    similarities: Similarities

    @property
    def width(self) -> int:
        return len(self.similarities)

    @property
    def scratch(self) -> int:
        return self.similarities.scratch

    def parts(self, X: Floats, cuts: Ints) -> Floats:
        return segments.maxima(self.similarities.logs(X), cuts)

    def merge(self, parts: Floats, cuts: Ints) -> Floats:
        return segments.maxima(parts, cuts)

    def finish(self, parts: Floats) -> Floats:
        return np.exp(np.minimum(parts, 0))


@stored("vlad-embedding")
@dataclass(frozen=True)
class Vlad(Embedding):
    """For each centre, the summed residuals of the instances that are nearest to it."""

    scaling: Scaling
    centers: Float64s  # (k, d), scaled

    @property
    def width(self) -> int:
        return self.centers.size

    @property
    def scratch(self) -> int:
        return self.centers.shape[1]

    @cached_property
    def _prototypes(self) -> Prototypes:
        return Prototypes(self.centers, np.float64)

    def parts(self, X: Floats, cuts: Ints) -> Floats:
        Z = self.scaling(X)
        sums = bag_codes.residuals(Z, cuts, self._prototypes.labels(Z), frozen(self.centers))
        return sums.reshape(-1, self.width)

    def finish(self, parts: Floats) -> Floats:
        return _power_normalised(parts)


@stored("fisher-embedding")
@dataclass(frozen=True)
class Fisher(Embedding):
    """The gradient of a diagonal mixture's log-likelihood: each mean, spread and weight."""

    scaling: Scaling
    weights: Float64s
    means: Float64s  # (k, d), scaled
    factors: Float64s  # (k, d): 1 over the standard deviations

    @property
    def width(self) -> int:
        return 2 * self.means.size + len(self.weights)

    @property
    def scratch(self) -> int:
        return sum(self.means.shape)

    @cached_property
    def _gaussians(self) -> Gaussians:
        return Gaussians(self.weights, self.means, self.factors, np.float64)

    def parts(self, X: Floats, cuts: Ints) -> Floats:
        Z, mixture = self.scaling(X), map(frozen, (self.weights, self.means, self.factors))
        sums = bag_codes.gradients(Z, cuts, self._gaussians.shares(Z), *mixture)
        return sums.reshape(-1, self.width)

    def finish(self, parts: Floats) -> Floats:
        d = self.means.shape[1]
        information = np.outer(self.weights, np.repeat([1, 2, 1], [d, d, 1])).ravel()
        # A component without weight has no gradient either.
        return _power_normalised(parts / np.sqrt(np.where(information > 0, information, 1)))


@stored("joint-embedding")
@dataclass(frozen=True)
class Joint(Embedding):
    """Several embeddings side by side, from one pass."""

    members: list[Embedding]

    @property
    def width(self) -> int:
        return sum(member.width for member in self.members)

    @property
    def scratch(self) -> int:
        return max(member.scratch for member in self.members)

    @property
    def n_parts(self) -> int:
        return sum(member.n_parts for member in self.members)

    def parts(self, X: Floats, cuts: Ints) -> Floats:
        return np.hstack([member.parts(X, cuts) for member in self.members])

    def merge(self, parts: Floats, cuts: Ints) -> Floats:
        return np.hstack([member.merge(own, cuts) for member, own in self._shared_out(parts)])

    def finish(self, parts: Floats) -> Floats:
        return np.hstack([member.finish(own) for member, own in self._shared_out(parts)])

    def split(self, vectors: Floats) -> list[Floats]:
        """Each member's columns."""
        return _columns(vectors, [member.width for member in self.members])

    def _shared_out(self, parts: Floats) -> Iterator[tuple[Embedding, Floats]]:
        widths = [member.n_parts for member in self.members]
        return zip(self.members, _columns(parts, widths), strict=True)


def _columns(table: Floats, widths: Sequence[int]) -> list[Floats]:
    return [np.ascontiguousarray(part) for part in np.hsplit(table, list(accumulate(widths[:-1])))]
