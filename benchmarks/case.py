"""What a comparison is. Quality is always recomputed, from what a fit returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks import data

M = 1_000_000

Maker = Callable[[np.ndarray], Any]
"""Makes an unfitted estimator for X."""


@dataclass(frozen=True)
class Peer:
    make: Maker
    target: float | None = None  # the least speed-up that we aim for
    takes_dask: bool = False


@dataclass(frozen=True)
class Case:
    load: Callable[[], data.Data]
    ours: Maker
    peers: dict[str, Peer]
    measure: str
    quality: Callable[[Any, np.ndarray, np.ndarray], float]
    labels: Callable[[np.ndarray], np.ndarray | None] = field(default=lambda y: None)


def transductive_accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(np.asarray(model.transduction_) == y))
