"""Fills numba's cache while the image is built, by using every method on made-up data."""

import warnings

import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.datasets import make_blobs

from daskweak._cli.methods import needs_labels, takes_bags
from daskweak._models import estimators
from daskweak.mil import Bags

BAG_SIZE = 20
# Beyond a few thousand rows, and in many columns, the methods switch to other kernels.
DATA = [((600, 4), np.float32), ((600, 4), np.float64), ((40_000, 24), np.float32)]


def use(model: BaseEstimator, shape: tuple[int, int], dtype: type) -> None:
    points, y = make_blobs(*shape, centers=2, cluster_std=4, shuffle=False, random_state=0)
    X = da.from_array(points.astype(dtype), chunks=(len(y) // 2, -1))
    if takes_bags(model):
        X, y = Bags.from_instances(X, np.arange(len(y)) // BAG_SIZE), y[::BAG_SIZE]
    elif "unlabelled" in model.get_params():
        y = np.where(np.arange(len(y)) % 30 == 0, y, -1)
    model.fit(X, y if needs_labels(model) else None)
    for result in ("predict", "predict_proba", "transform", "instance_scores"):
        if hasattr(model, result):
            np.asarray(getattr(model, result)(X))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, method in estimators().items():
        print(name, flush=True)
        for shape, dtype in DATA:
            use(method(), shape, dtype)
