"""What default settings reach on public data. Run `python -m benchmarks.quality`."""

import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.metrics import normalized_mutual_info_score
from sklearn.model_selection import PredefinedSplit, cross_val_score

from benchmarks import data
from daskweak.cluster import KMeans, SpectralClustering
from daskweak.mil import MISVM, Bags
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import LabelPropagation

Row = tuple[str, str, str]


def _spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def kmeans() -> Iterator[Row]:
    for name in ("s1", "s3", "a1", "a3", "unbalance", "birch1"):
        X, y = data.public(f"sipu_{name}")
        true, found = [X[y == label].mean(axis=0) for label in np.unique(y)], 0
        for seed in range(30):
            between = cdist(KMeans(len(true), random_state=seed).fit(X).cluster_centers_, true)
            found += all(len(set(between.argmin(axis))) == len(true) for axis in (0, 1))
        yield f"SIPU {name}", "`KMeans`: seeds that find every cluster", f"{found} of 30"


def spectral() -> Iterator[Row]:
    names = ("mnist", "pendigits", "sipu_spiral", "fcps_chainlink")
    sets = {name: data.public(name) for name in names}
    sets["two moons"] = make_moons(2000, noise=0.05, random_state=0)
    for name, (X, y) in sets.items():
        fits = (SpectralClustering(y.max() + 1, random_state=seed).fit(X) for seed in range(5))
        scores = [normalized_mutual_info_score(y, fit.labels_) for fit in fits]
        yield name, "`SpectralClustering`: NMI, 5 seeds", _spread(scores)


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
        yield "mnist, 50 components", measure, _spread(scores)


def misvm() -> Iterator[Row]:
    for name in ("musk1", "elephant", "fox"):
        stored = data.arrays(f"mil_{name}")
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/bags.zarr"
            Bags.from_instances(stored["X"], stored["bag"], labels=stored["y"]).to_zarr(path)
            bags, model = Bags.from_zarr(path), MISVM(random_state=0)
            repeats = map(PredefinedSplit, stored["folds"])
            scores = [cross_val_score(model, bags, bags.labels, cv=cv).mean() for cv in repeats]
        yield name, "`MISVM`: accuracy, 5 × 10-fold", _spread(scores)


if __name__ == "__main__":
    print("| data | measure | mean (range) |\n| --- | --- | --- |")
    for method in (kmeans, spectral, propagation, misvm):
        for row in method():
            print(f"| {' | '.join(row)} |", flush=True)
