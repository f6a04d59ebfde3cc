from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.semi_supervised import MixtureClassifier, TransductiveSVM


def _rows(model: Any, name: str, X: np.ndarray, truth: np.ndarray, ys: list[Any]) -> Iterator[Row]:
    supervised = clone(model).set_params(unlabelled_weight=0)
    for each, how in ((model, ""), (supervised, " on the labels alone")):
        errors = [np.mean((each.fit(X, y).transduction_ != truth)[y < 0]) for y in ys]
        measure = f"error from {np.sum(ys[0] >= 0)} labels, {len(ys)} draws"
        yield name, f"`{model}`{how}: {measure}", spread(errors)


def _on_official_splits(model: Any) -> Iterator[Row]:
    for name in ("ssl_g241c", "ssl_digit1", "ssl_usps"):
        (X, truth), splits = data.public(name), data.arrays(name)["labeled_100"]
        ys = [np.where(np.isin(np.arange(len(X)), split), truth, -1) for split in splits]
        yield from _rows(model, name, X, truth, ys)


def _on_draws(model: Any, name: str, rows: data.Data, each: int) -> Iterator[Row]:
    return _rows(model, name, *rows, [data.few_labels(rows[1], each, seed) for seed in range(5)])


def svm() -> Iterator[Row]:
    yield from _on_official_splits(TransductiveSVM())
    yield from _on_draws(TransductiveSVM(), "mfeat", data.public("mfeat"), 3)
    yield from _on_draws(TransductiveSVM("rbf"), "pendigits", data.public("pendigits"), 3)


def mixture() -> Iterator[Row]:
    yield from _on_official_splits(MixtureClassifier())
    for name in ("mfeat", "pendigits"):
        yield from _on_draws(MixtureClassifier(), name, data.public(name), 1)
    yield from _on_draws(MixtureClassifier(), "mnist, 50 components", data.mnist_components(), 1)


MEASURES = [svm, mixture]
