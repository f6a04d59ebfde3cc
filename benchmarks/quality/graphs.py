from collections.abc import Iterator

import numpy as np

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import LabelPropagation


def propagation() -> Iterator[Row]:
    X, truth = data.mnist_components()
    graph, model, rows = build_graph(X), LabelPropagation("precomputed"), np.arange(len(X))
    official = data.arrays("mnist")["labeled_1pc"][:20]
    draws = {
        1: [np.where(np.isin(rows, chosen), truth, -1) for chosen in official],
        10: [data.few_labels(truth, 10, seed) for seed in range(20)],
    }
    for each, ys in draws.items():
        scores = [np.mean((model.fit(graph, y).transduction_ == truth)[y < 0]) for y in ys]
        measure = f"`LabelPropagation`: accuracy from {each} a class, 20 draws"
        yield "mnist, 50 components", measure, spread(scores)


MEASURES = [propagation]
