"""A vector for each row of a graph: what its problems are solved for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from daskweak._algorithms.graphs.balance import Moments
from daskweak._algorithms.graphs.extensions import Extension, Interpolation, KernelMean
from daskweak._algorithms.graphs.space import Space
from daskweak._engine import Block, Blocks, Rows, open_rows, sample, sample_size
from daskweak._kernels.matrices import frozen
from daskweak._types import Float64s, Ints, Values

# More than the landmarks were drawn from, so it shows whatever they can tell apart.
_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Lookup:
    """Stands for `function(source)`, and computes only the rows that are taken from it."""

    source: Any
    function: Callable[[Any], Any]

    def __getitem__(self, rows: Ints) -> Any:
        return self.function(self.source[rows])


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

    def leading(self, width: int) -> Self:
        """Only the first `width` values of each vector."""
        extension: Any = self.extension
        extension = replace(extension, values=_leading(extension.values, width))
        return replace(
            self, values=self._kept(self.values.map(_leading, width)), extension=extension
        )

    def as_rows(self, width: int, seed: int) -> Rows:
        """The vectors as X: all of them, or a sample where each costs a search."""
        blocks = self.values.map(_block, self.values.each(self.values.bounds[:-1]))
        return self.source.of(blocks, width, np.float64)

    def moments(self, codes: Blocks[Ints]) -> Moments:
        """Of class scores, given the labels that they were solved with."""
        return self.values.reduce(Moments.of, codes)

    @property
    def lookups(self) -> Blocks[Any]:
        """Like `values`, for taking a few rows of each block."""
        return self.values

    @property
    def _lasting(self) -> Blocks[Float64s]:
        return self.values

    def _kept(self, values: Blocks[Float64s]) -> Blocks[Float64s]:
        return values.detach()


@dataclass(frozen=True)
class ExtendedField(Field):
    """Vectors that are the extension of their own rows, so that results hold nothing of the fit."""

    extension: Interpolation | KernelMean
    rows: Rows  # `source` in the extension's space, and perhaps held

    def as_rows(self, width: int, seed: int) -> Rows:
        some = sample(self.rows, sample_size(self.rows, _SAMPLE_ROWS), seed).X
        return open_rows(replace(self.extension, space=Space())(some), local=True)

    @property
    def lookups(self) -> Blocks[Any]:
        return self.rows.field("X").map(Lookup, replace(self.extension, space=Space()))

    @property
    def _lasting(self) -> Blocks[Float64s]:
        return self.source.field("X").map(self.extension)

    def _kept(self, values: Blocks[Float64s]) -> Blocks[Float64s]:
        return values


def _leading(vectors: Float64s, width: int) -> Float64s:
    return vectors[:, :width].copy()


def _block(vectors: Float64s, start: int) -> Block:
    return Block(start, frozen(vectors))
