from collections.abc import Iterator

import numpy as np

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import LabelPropagation, PoissonLearning, suggest_labels

_MNIST = "mnist, 50 components"


def _label_sets(name: str, key: str, count: int) -> list[np.ndarray]:
    stored = data.arrays(name)
    return [data.only(stored["y"].astype(int), rows) for rows in stored[key][:count]]


def few_labels() -> Iterator[Row]:
    X, truth = data.mnist_components()
    graph = build_graph(X)
    for model in (LabelPropagation("precomputed"), PoissonLearning("precomputed")):
        for each in (1, 5):
            results = []
            for y in _label_sets("mnist", f"labeled_{each}pc", 10):
                right = (model.fit(graph, y).transduction_ == truth)[y < 0]
                confidence = model.label_distributions_.max(axis=1)[y < 0]
                surer = confidence >= np.median(confidence)
                results.append([right.mean(), confidence.mean(), right[surer].mean()])
            measures = "accuracy", "mean confidence", "accuracy of the surer half"
            for measure, values in zip(measures, np.transpose(results), strict=True):
                title = f"`{type(model).__name__}`: {measure} from {each} a class, 10 sets"
                yield _MNIST, title, spread(values)


def official_splits() -> Iterator[Row]:
    for name in ("ssl_digit1", "ssl_usps"):
        X, truth = data.public(name)
        errors = [
            np.mean((LabelPropagation().fit(X, y).transduction_ != truth)[y < 0])
            for y in _label_sets(name, "labeled_100", 12)
        ]
        yield name, "`LabelPropagation`: error from 100 labels, 12 splits", spread(errors)
    graph, train, test = data.citations()
    right = LabelPropagation("precomputed").fit(graph, train).transduction_ == test
    yield "cora", "`LabelPropagation`: accuracy on the test rows", f"{right[test >= 0].mean():.3f}"


def suggestions() -> Iterator[Row]:
    X, truth = data.mnist_components()
    graph = build_graph(X)

    for model in (LabelPropagation("precomputed"), PoissonLearning("precomputed")):
        results = []
        for seed, y in enumerate(_label_sets("mnist", "labeled_1pc", 10)):
            at_random = np.random.default_rng(seed).choice(np.flatnonzero(y < 0), 20, replace=False)
            more = suggest_labels(model.fit(graph, y), X, 20), at_random
            ys = (np.maximum(y, data.only(truth, rows)) for rows in more)
            results.append([np.mean(model.fit(graph, z).transduction_ == truth) for z in ys])
        for how, values in zip(("suggested", "random"), np.transpose(results), strict=True):
            title = f"`{type(model).__name__}`: accuracy from 10 labels and 20 {how}, 10 sets"
            yield _MNIST, title, spread(values)


MEASURES = [few_labels, official_splits, suggestions]
