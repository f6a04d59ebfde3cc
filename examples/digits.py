"""Cluster 1,797 handwritten digits, then label them all from three examples of each."""

import dask.array as da
import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import normalized_mutual_info_score

from daskweak.cluster import KMeans, SpectralClustering
from daskweak.semi_supervised import LabelPropagation

pixels, digits = load_digits(return_X_y=True)
X = da.from_array(pixels, chunks=(500, -1))

print("With no labels (agreement with the true digits, NMI):")
for model in (KMeans(10, random_state=0), SpectralClustering(10, random_state=0)):
    clusters = model.fit(X).labels_.compute()
    print(f"  {type(model).__name__:<20}{normalized_mutual_info_score(digits, clusters):.2f}")

y = np.full(len(digits), -1)
y[:30] = digits[:30]  # three images of each digit
inferred = LabelPropagation().fit(X, y).transduction_.compute()
print(f"With 30 labels, LabelPropagation gets {np.mean(inferred[30:] == digits[30:]):.0%} right:")
shown = range(100, 108)
for line in np.hstack([np.pad(pixels[i].reshape(8, 8), [(0, 0), (0, 1)]) for i in shown]):
    print("".join(" .:+#"[int(value) // 4] for value in line))
print("".join(f"{label:^9}" for label in inferred[shown]))
