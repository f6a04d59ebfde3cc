"""Compare the clustering methods on six shapes. `python examples/shapes.py FILE.png` draws them."""

import sys
from typing import Any

import numpy as np
from sklearn import datasets

from daskweak import cluster, plot
from daskweak.metrics import adjusted_rand_score
from daskweak.mixture import GaussianMixture

N_ROWS = 600


def blobs(sizes: list[int], centers: list[Any], spread: Any) -> tuple[np.ndarray, np.ndarray]:
    return datasets.make_blobs(sizes, centers=centers, cluster_std=spread, random_state=0)


def shapes() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Rows and their true clusters. -1 marks a stray row, which may go anywhere."""
    rng, thirds = np.random.default_rng(0), [N_ROWS // 3] * 3
    stripes, stripe = blobs(thirds, [[0, 0], [0, 3], [0, 6]], [[4, 0.4]] * 3)
    moons, moon = datasets.make_moons(N_ROWS, noise=0.05, random_state=0)
    strays = rng.uniform([-2, -1.5], [3, 2], (15, 2))
    table, kind = blobs(thirds, [[0, 0], [0, 8], [8, 4]], 1)
    return {
        "touching": blobs(thirds, [[0, 0], [4.5, 0], [2, 4]], 1),
        "uneven": blobs([540, 30, 30], [[0, 0], [8, 2], [8, -2]], [1.8, 0.4, 0.4]),
        "stripes": (stripes @ [[0.8, 0.6], [-0.6, 0.8]], stripe),
        "rings": datasets.make_circles(N_ROWS, noise=0.04, factor=0.5, random_state=0),
        "moons": (np.vstack([moons, strays]), np.append(moon, [-1] * len(strays))),
        "mixed units": (table * [1000, 1], kind),
    }


def methods(k: int) -> dict[str, Any]:
    """Each is told the number of clusters, and nothing else."""
    return {
        "KMeans": cluster.KMeans(k),
        "GaussianMixture": GaussianMixture(k),
        "Spectral": cluster.SpectralClustering(k),
        "Ward": cluster.AgglomerativeClustering(k),
        "single linkage": cluster.AgglomerativeClustering(k, linkage="single"),
        "Krab": cluster.Krab(k),
        "Forel": cluster.Forel(k),
        "FrisTax": cluster.FrisTax(k),
        "BoxTaxonomy": cluster.BoxTaxonomy(k),
    }


def draw(path: str) -> None:
    from matplotlib import pyplot

    names = list(methods(1))
    figure, axes = pyplot.subplots(len(sets), len(names), figsize=(13, 9), layout="constrained")
    for row, (shape, (X, _)) in zip(axes, sets.items(), strict=True):
        for ax, name in zip(row, names, strict=True):
            plot.clusters(X, labels[shape, name], legend=False, ax=ax)
            ax.collections[0].set_sizes([4])
            ax.set(xticks=[], yticks=[], xlabel=f"{scores[shape, name]:z.2f}", ylabel="")
            ax.set_title(name if ax in axes[0] else "")
        row[0].set_ylabel(shape, size="large")
    figure.savefig(path, dpi=75)


sets, labels, scores = shapes(), {}, {}
for shape, (X, truth) in sets.items():
    for name, model in methods(truth.max() + 1).items():
        labels[shape, name] = found = model.set_params(random_state=0).fit_predict(X)
        scores[shape, name] = adjusted_rand_score(truth[truth >= 0], found[truth >= 0])

print(f"{'adjusted Rand':<16}" + "".join(f"{shape:>12}" for shape in sets))
for name in methods(1):
    print(f"{name:<16}" + "".join(f"{scores[shape, name]:>z12.2f}" for shape in sets))
if __name__ == "__main__" and len(sys.argv) > 1:
    draw(sys.argv[1])
