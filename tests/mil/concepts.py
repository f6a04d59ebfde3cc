"""Bags for the tests of the methods that look for telling instances."""

import numpy as np
from sklearn.model_selection import PredefinedSplit, cross_val_score

from daskweak.mil import Bags


def planted(y, seed=0, sizes=(5, 15), background=0, distance=7):
    """Noise, in which each bag's last instance lies far along its class's axis."""
    rng = np.random.default_rng(seed)
    arrays = [rng.normal(size=(rng.integers(*sizes), 4)) for _ in y]
    for array, label in zip(arrays, y, strict=True):
        if label != background:
            array[-1, label] += distance
    return arrays


def cut(bags, height):
    """The same bags in chunks of so many rows."""
    return Bags(bags.instances.rechunk({0: height}), bags.offsets, labels=bags.labels)


def standardized(arrays):
    X = np.concatenate(arrays)
    return [(array - X.mean(axis=0)) / X.std(axis=0) for array in arrays]


def accuracy_on_folds(model, data, n_repeats):
    bags = Bags.from_instances(data["X"], data["bag"], labels=data["y"])
    repeats = map(PredefinedSplit, data["folds"][:n_repeats])
    return np.mean([cross_val_score(model, bags, bags.labels, cv=cv) for cv in repeats])
