"""What a comparison is. Quality is always recomputed, from what a fit returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks import data
from daskweak.mil import Bags

M = 1_000_000

Maker = Callable[[Any], Any]
"""Makes an unfitted estimator for X."""


@dataclass(frozen=True)
class Peer:
    make: Maker
    target: float | None = None  # the least speed-up that we aim for
    takes_dask: bool = False


@dataclass(frozen=True)
class Case:
    """`load` gives (X, y), or `Bags` with labels.

    Peers and `quality` get bags as a list of arrays; daskweak gets `Bags`.
    """

    load: Callable[[], data.Data | Bags]
    ours: Maker
    peers: dict[str, Peer]
    measure: str
    quality: Callable[[Any, Any, np.ndarray], float]
    labels: Callable[[np.ndarray], np.ndarray | None] = field(default=lambda y: None)


def transductive_accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(np.asarray(model.transduction_) == y))
