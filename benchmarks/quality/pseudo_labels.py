from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_digits

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.linear_model import LinearClassifier
from daskweak.semi_supervised import (
    CoTrainingClassifier,
    SelfTrainingClassifier,
    TriTrainingClassifier,
)


def compared(name: str, X: np.ndarray, truth: np.ndarray, cut: int | None = None) -> Iterator[Row]:
    """Each method beside its learner on the labels alone. `cut` parts two natural views."""
    ys = [data.few_labels(truth, 3, seed) for seed in range(10)]
    measure = "`{}`: accuracy from 3 a class, 10 draws".format
    alone = [LinearClassifier().fit(X[y >= 0], y[y >= 0]).score(X[y < 0], truth[y < 0]) for y in ys]
    yield name, measure("LinearClassifier"), spread(alone)
    views = None if cut is None else [slice(cut), slice(cut, None)]
    for model in (
        SelfTrainingClassifier(),
        CoTrainingClassifier(views=views),
        TriTrainingClassifier(),
    ):
        scores = [np.mean((model.fit(X, y).transduction_ == truth)[y < 0]) for y in ys]
        yield name, measure(type(model).__name__), spread(scores)


def two_views() -> Iterator[Row]:
    mfeat = data.arrays("mfeat")
    names = mfeat["view_names"].tolist()
    for pair in ("fou", "kar"), ("fac", "pix"):
        views = [mfeat["X"][:, mfeat["view"] == names.index(name)] for name in pair]
        title = f"mfeat, {' + '.join(pair)}"
        yield from compared(title, np.hstack(views), mfeat["y"].astype(int), views[0].shape[1])


def one_view() -> Iterator[Row]:
    yield from compared("digits", *load_digits(return_X_y=True))
    yield from compared("pendigits", *data.public("pendigits"))
    yield from compared("mnist, 50 components", *data.mnist_components())


MEASURES = [two_views, one_view]
