"""Label 50,000 digits from one example of each, ask for 20 more labels, and label them again."""

import dask.array as da
import numpy as np
from scipy.ndimage import map_coordinates
from sklearn.datasets import load_digits

from daskweak.neighbors import build_graph
from daskweak.semi_supervised import PoissonLearning, suggest_labels


def warped_digits(n: int) -> tuple[np.ndarray, np.ndarray]:
    """scikit-learn's digits, each drawn many times, and slightly turned, stretched and moved."""
    digits, rng = load_digits(), np.random.default_rng(0)
    drawn = rng.integers(len(digits.images), size=n)
    grid = np.mgrid[:8, :8].reshape(2, 64) - 3.5
    places = rng.normal(np.eye(2), 0.08, (n, 2, 2)) @ grid + rng.normal(3.5, 0.3, (n, 2, 1))
    where = [np.repeat(drawn[:, None], 64, axis=1), places[:, 0], places[:, 1]]
    pixels = map_coordinates(digits.images, where, order=1, mode="grid-constant")
    return pixels.astype(np.float32), digits.target[drawn]


pixels, truth = warped_digits(50_000)
X = da.from_array(pixels, chunks=(10_000, -1))
graph = build_graph(X)  # once, for both fits

y = np.full(len(truth), -1)
_, firsts = np.unique(truth, return_index=True)
y[firsts] = truth[firsts]
model = PoissonLearning("precomputed").fit(graph, y)
print(f"From 10 labels: {np.mean(model.transduction_.compute() == truth):.0%} right")

asked = suggest_labels(model, X, 20)
print(f"Please label rows {', '.join(map(str, asked))}")
y[asked] = truth[asked]  # Here you would look at them.
model.fit(graph, y)
print(f"From 30 labels: {np.mean(model.transduction_.compute() == truth):.0%} right")
