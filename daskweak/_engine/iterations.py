"""The loop of an iterative method: its progress, log, history and convergence warning."""

from collections.abc import Iterator

import numpy as np

from daskweak._engine.config import logger
from daskweak._engine.session import current, warn


class Iterations:
    """Counts from 1 until `record` is told that the method has converged, or to `max_iter`.

    >>> loop, x = Iterations("halving", 100), 1.0
    >>> for _ in loop:
    ...     x /= 2
    ...     loop.record(x, converged=x < 0.2)
    >>> loop.history
    [0.5, 0.25, 0.125]
    """

    def __init__(self, name: str, max_iter: int) -> None:
        self.name, self.max_iter = name, max_iter
        self.history: list[float] = []
        self.converged = False

    def __len__(self) -> int:
        return len(self.history)

    def __iter__(self) -> Iterator[int]:
        while not self.done:
            yield len(self) + 1

    @property
    def done(self) -> bool:
        return self.converged or len(self) >= self.max_iter

    def record(self, value: float, converged: bool | np.bool_ = False) -> None:
        """End an iteration, with the figure that shows how it went."""
        self.history.append(float(value))
        self.converged = bool(converged)
        current().progress.stage(f"{self.name}, iteration {len(self)}")
        logger.debug("%s %d: %.9g", self.name, len(self), value)

    def warn_unless_converged(self, remedy: str = "Raise max_iter, or tol.") -> None:
        if not self.converged:
            # Here, since the readers use the engine too, and scikit-learn is slow to import.
            from sklearn.exceptions import ConvergenceWarning

            message = f"{self.name} did not converge in {self.max_iter} iterations. {remedy}"
            warn(message, ConvergenceWarning)
