"""Three overlapping blobs, with 12 labels."""

import numpy as np
from sklearn.datasets import make_blobs

X, truth = make_blobs(500, 3, centers=3, cluster_std=4, random_state=0)
y = np.where(np.arange(len(X)) < 12, truth, -1)


def accuracy(model, truth, y):
    return np.mean((np.asarray(model.transduction_) == truth)[y < 0])
