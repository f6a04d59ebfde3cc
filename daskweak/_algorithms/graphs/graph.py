"""What estimators ask of a graph, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from daskweak._algorithms.graphs.extensions import Extension, Interpolation, KernelMean
from daskweak._algorithms.graphs.space import Space
from daskweak._engine import Block, Blocks, Iterations, Rows, open_rows, sample, sample_size
from daskweak._kernels.matrices import frozen
from daskweak._types import Float64s, Ints, Values

# More than the landmarks were drawn from, so it shows whatever they can tell apart.
_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Field:
    """A vector for each row, in the user's order, and the rule for new rows.

    These were solved for, and are held.
    """

    source: Rows
    values: Blocks[Float64s]
    extension: Extension

    def result(
        self,
        function: Callable[..., Values],
        *args: Any,
        dtype: DTypeLike,
        width: int | None = None,
    ) -> Any:
        """`function(vectors, *args)` of each block, as the user gets per-row results."""
        values = self.values if self.source.chunks is None else self._lasting
        return self.source.result(values.map(function, *args), dtype, width)

    def as_rows(self, width: int, seed: int) -> Rows:
        """The vectors as X: all of them, or a sample where each costs a search."""
        blocks = self.values.map(_block, self.values.each(self.values.bounds[:-1]))
        return self.source.of(blocks, width, np.float64)

    @property
    def _lasting(self) -> Blocks[Float64s]:
        return self.values


@dataclass(frozen=True)
class ExtendedField(Field):
    """Vectors that are the extension of their own rows, so that results hold nothing of the fit."""

    extension: Interpolation | KernelMean
    rows: Rows  # `source` in the extension's space, and perhaps held

    def as_rows(self, width: int, seed: int) -> Rows:
        some = sample(self.rows, sample_size(self.rows, _SAMPLE_ROWS), seed).X
        return open_rows(replace(self.extension, space=Space())(some), local=True)

    @property
    def _lasting(self) -> Blocks[Float64s]:
        return self.source.field("X").map(self.extension)


def _block(vectors: Float64s, start: int) -> Block:
    return Block(start, frozen(vectors))


def one_hot(codes: Ints, n_classes: int) -> Float64s:
    """Zeros for an unlabelled row."""
    return (codes[:, None] == np.arange(n_classes)).astype(np.float64)


class Graph(ABC):
    """A symmetric similarity graph over the rows of some X, kept where X's blocks are."""

    source: Rows
    """X as the user gave it: a recipe, which holds nothing."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.n_rows, self.source.n_rows

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.source.n_rows:,} rows>"

    @abstractmethod
    def to_scipy(self) -> csr_array:
        """The weights W, in this process's memory."""

    @abstractmethod
    def harmonic(
        self, codes: Blocks[Ints], n_classes: int, tol: float, max_iter: int
    ) -> tuple[Field, Iterations]:
        """Class scores: an unlabelled row's are the weighted mean of its neighbours'.

        They sum to 1, or are all 0 where no label reaches. Those of labelled rows are unspecified.
        """

    @abstractmethod
    def eigenvectors(self, k: int, normalized: bool, tol: float | None) -> tuple[Float64s, Field]:
        """At most k smallest eigenpairs of L u = λ D u if `normalized`, else of L u = λ u."""
