"""What estimators ask of a graph, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from daskweak._algorithms.graphs.extensions import Extension
from daskweak._engine import Block, Blocks, Iterations, Rows
from daskweak._types import Float64s, Ints, Values


@dataclass(frozen=True)
class Field:
    """A vector for each row, in the user's order, and the rule for new rows."""

    values: Blocks[Float64s]
    extension: Extension
    source: Rows
    lasting: Blocks[Float64s]  # the same values, without a hold on anything of the fit

    def result(
        self,
        function: Callable[..., Values],
        *args: Any,
        dtype: DTypeLike,
        width: int | None = None,
    ) -> Any:
        """`function(vectors, *args)` of each block, as the user gets per-row results."""
        values = self.values if self.source.chunks is None else self.lasting
        return self.source.result(values.map(function, *args), dtype, width)


def extended(block: Block, extension: Extension) -> Float64s:
    return extension(block.X)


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
