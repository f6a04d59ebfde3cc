"""How time grows with the rows. Run `python -m benchmarks.growth`."""

import time
from fnmatch import fnmatch

import click
import numpy as np
from sklearn.base import clone, is_classifier

from benchmarks import data
from daskweak._models.registry import estimators

_N_CLASSES, _LABELS_A_CLASS = 10, 10


def _timed(model: object, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The seconds of a fit, and its accuracy."""
    fresh = clone(model)
    given = data.few_labels(y, _LABELS_A_CLASS) if hasattr(fresh, "unlabelled") else y
    start = time.perf_counter()
    fresh.fit(X, given)
    seconds = time.perf_counter() - start
    found = fresh.transduction_ if hasattr(fresh, "transduction_") else fresh.predict(X)
    return seconds, float(np.mean(found == y))


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--rows", default=100_000, show_default=True, help="The smaller size.")
@click.option("--shape", type=click.Choice(["sheets", "blobs"]), default="sheets")
def main(patterns: tuple[str, ...], rows: int, shape: str) -> None:
    """Time default fits of the classifiers that match PATTERNS, at two sizes a factor 10 apart."""
    size = 10 * rows, 32, _N_CLASSES
    X, y = data.sheets(*size) if shape == "sheets" else data.blobs(*size, spread=7)
    click.echo(f"| method | {rows:,} rows, s | {10 * rows:,} rows, s | ratio | accuracy |")
    click.echo("| --- | --- | --- | --- | --- |")
    for name, kind in estimators().items():
        wanted = any(fnmatch(name, each) for each in patterns or "*")
        if wanted and is_classifier(model := kind()) and not hasattr(model, "takes_bags"):
            small, _ = min(_timed(model, X[:rows], y[:rows]) for _ in range(2))
            large, accuracy = min(_timed(model, X, y) for _ in range(2))
            click.echo(
                f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f} | {accuracy:.3f} |"
            )


if __name__ == "__main__":
    main()
