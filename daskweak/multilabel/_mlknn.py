from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.multilabel.decisions import Decided
from daskweak._algorithms.multilabel.neighbor_counts import NeighborCounts, ScaledSpace
from daskweak._algorithms.neighbors.search import EXACT_UP_TO, search_bytes
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._base import fitting
from daskweak._base.parameters import (
    AUTO,
    BOOLEAN,
    FRACTION,
    POSITIVE,
    RANDOM_STATE,
    Allowed,
    chosen,
    integer,
    one_of,
)
from daskweak._engine import Rows, new_seed, open_rows, require_memory, sample, sample_size, warn
from daskweak._types import Float64s, Matrix
from daskweak.multilabel._base import BaseMultiLabelRows

_RECALL = 0.97


class MLkNN(BaseMultiLabelRows):
    """Nearest neighbours for sets of labels, by Bayes' rule.

    For labels that no linear boundary separates. y is a matrix of 0 and 1 with a column for each
    label. It learns how often a row has a label when 0, 1, ... of its neighbours do, after Zhang
    and Zhou (2007).

    The model holds the rows that can be neighbours, at most `max_samples`, which one pass fetches.

    Parameters
    ----------
    n_neighbors : int
        At most all other rows.
    smoothing : float
        Added to every count. 1 is Laplace's rule.
    metric : "euclidean" or "cosine"
    standardize : bool
        Scale each feature by its spread. That applies to Euclidean distances of dense rows.
    recall : float or "auto"
        The share of true neighbours to find; 1 is brute force. "auto" is 1 up to 20,000 rows and
        0.97 beyond. Sparse rows are always searched by brute force.
    max_samples : int or "auto"
        Of more rows, a random sample of this size is used. "auto" is about 64 MiB of rows, with a
        warning if that leaves some out.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : array (n_labels,)
        The names of y's columns, or 0, 1, ...; or the classes, if y has one a row.
    multilabel_ : bool
        Whether y was a matrix.
    posteriors_ : array (n_neighbors + 1, n_labels)
        The probability of each label, by the number of neighbours that have it.
    n_samples_fit_ : int
        The rows that were kept.
    """

    _accepts_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_neighbors": integer(1),
        "smoothing": POSITIVE,
        "metric": one_of("euclidean", "cosine"),
        "standardize": BOOLEAN,
        "recall": AUTO | FRACTION | Allowed("1", lambda value: np.array_equal(value, 1)),
        "max_samples": AUTO | integer(2),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        smoothing: float = 1.0,
        metric: str = "euclidean",
        standardize: bool = True,
        recall: float | str = "auto",
        max_samples: int | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing
        self.metric = metric
        self.standardize = standardize
        self.recall = recall
        self.max_samples = max_samples
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Count the labels among each row's neighbours, of which it is never one itself."""
        X, rng = self._training_matrix(X), self._generator()
        rows = self._kept(self._rows(X, self._learn_labels(y, X.shape[0])), new_seed(rng))
        if rows.n_rows < 2:
            raise ValueError("X has 1 sample, which has no neighbours. Give more rows.")
        cosine = self.metric == "cosine"
        is_scaled = self.standardize and not cosine and not rows.is_sparse
        scaling = rows.reduce(ColumnMoments.of).scaling() if is_scaled else None
        self._counts = NeighborCounts.learn(
            rows,
            ScaledSpace(scaling, Space(cosine)),
            min(self.n_neighbors, rows.n_rows - 1),
            self.smoothing,
            chosen(self.recall) or (1 if rows.n_rows <= EXACT_UP_TO else _RECALL),
            rng,
        )
        self.posteriors_, self.n_samples_fit_ = expit(self._counts.log_odds), rows.n_rows
        return self

    def _kept(self, rows: Rows, seed: int) -> Rows:
        """One pass: the rows that can be neighbours, on this machine."""
        size = chosen(self.max_samples) or sample_size(rows, rows.n_rows, self.n_neighbors + 1)
        n_kept = min(size, rows.n_rows)
        k = min(self.n_neighbors, n_kept)
        require_memory(
            f"{k:,} neighbours for each of {n_kept:,} rows",
            search_bytes(n_kept, rows.nbytes // rows.n_rows, k),
            "Lower n_neighbors or max_samples.",
        )
        if size < rows.n_rows and self.max_samples == "auto":
            warn(
                f"MLkNN keeps a random {size:,} of the {rows.n_rows:,} rows. Set max_samples to "
                "choose how many, or use BinaryRelevance, which learns from all.",
                UserWarning,
            )
        kept = sample(rows, size, seed)
        return open_rows(kept.X, kept.y, local=True).hold()

    @property
    def _label_scores(self) -> Callable[[Matrix], Float64s]:
        return self._counts

    @property
    def _label_chances(self) -> Callable[[Matrix], Float64s]:
        return Decided(expit, self._counts)
