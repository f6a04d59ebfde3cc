"""What estimators ask of a graph, whatever its kind."""

from abc import ABC, abstractmethod

from scipy.sparse import csr_array

from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.labelled import LabelledGraph
from daskweak._engine import Blocks, Rows
from daskweak._types import Float64s, Ints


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
    def labelled(self, codes: Blocks[Ints], n_classes: int, fixed: bool) -> LabelledGraph:
        """The graph with these labels, which `harmonic` and `minimum_cut` need to be `fixed`.

        The scores of rows with a fixed label are unspecified.
        """

    @abstractmethod
    def eigenvectors(self, k: int, normalized: bool, tol: float | None) -> tuple[Float64s, Field]:
        """At most k smallest eigenpairs of L u = λ D u if `normalized`, else of L u = λ u."""
