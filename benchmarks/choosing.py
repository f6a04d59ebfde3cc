"""Every semi-supervised method on the same labels. Run `python -m benchmarks.choosing`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click
import numpy as np

from benchmarks import data
from daskweak import semi_supervised
from daskweak.linear_model import LinearClassifier

_N_DRAWS = 5
_TASKS: dict[str, tuple[Callable[[], data.Data], int]] = {
    "MNIST, 1": (data.mnist_components, 1),
    "MNIST, 10": (data.mnist_components, 10),
    "PenDigits, 3": (partial(data.public, "pendigits"), 3),
    "mfeat, 3": (partial(data.public, "mfeat"), 3),
    "Digit1, 50": (partial(data.public, "ssl_digit1"), 50),
    "g241c, 50": (partial(data.public, "ssl_g241c"), 50),
    "Cora's words, 20": (partial(data.public, "cora"), 20),
}


def _accuracy(kind: Any, X: np.ndarray, truth: np.ndarray, y: np.ndarray) -> float:
    if kind is LinearClassifier:
        found = kind().fit(X[y >= 0], y[y >= 0]).predict(X)
    else:
        found = kind().fit(X, y).transduction_
    return float(np.mean((found == truth)[y < 0]))


def main() -> None:
    tasks = [(load(), each) for load, each in _TASKS.values()]
    public = [getattr(semi_supervised, name) for name in semi_supervised.__all__]
    click.echo(f"| data, labels a class | {' | '.join(_TASKS)} |")
    click.echo("|---" * (len(tasks) + 1) + "|")
    kinds = [each for each in public if isinstance(each, type)]
    for kind in [LinearClassifier, *kinds]:
        cells = []
        for (X, truth), each in tasks:
            ys = (data.few_labels(truth, each, seed) for seed in range(_N_DRAWS))
            cells.append(f"{100 * np.mean([_accuracy(kind, X, truth, y) for y in ys]):.1f}")
        click.echo(f"| `{kind.__name__}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
