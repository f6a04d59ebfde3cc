from functools import partial
from typing import Any

import numpy as np
from sklearn import semi_supervised
from sklearn.linear_model import LogisticRegression

from benchmarks import data
from benchmarks.case import Case, M, Maker, Peer
from daskweak.semi_supervised import (
    CoTrainingClassifier,
    SelfTrainingClassifier,
    TriTrainingClassifier,
)

VIEWS = [list(range(16)), list(range(16, 32))]


def accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(np.asarray(model.predict(X)) == y))


def their_self_training(X: np.ndarray) -> Any:
    return semi_supervised.SelfTrainingClassifier(LogisticRegression())


def their_co_training(X: np.ndarray) -> Any:
    from sslearn.wrapper import CoTraining

    model = CoTraining(LogisticRegression(), random_state=0)
    model.fit = partial(model.fit, features=VIEWS)
    return model


def their_tri_training(X: np.ndarray) -> Any:
    from sslearn.wrapper import TriTraining

    return TriTraining(LogisticRegression(), random_state=0)


def case(n_rows: int, ours: Maker, peer: str, theirs: Maker) -> Case:
    load, labels = partial(data.blobs, n_rows, 32, 10, 12), partial(data.few_labels, each=10)
    peers = {peer: Peer(theirs, 3)} if n_rows == M else {}
    return Case(load, ours, peers, "accuracy", accuracy, labels)


METHODS: dict[str, tuple[Maker, str, Maker]] = {
    "self": (lambda X: SelfTrainingClassifier(), "scikit-learn", their_self_training),
    "co": (lambda X: CoTrainingClassifier(views=VIEWS), "sslearn", their_co_training),
    "tri": (lambda X: TriTrainingClassifier(), "sslearn", their_tri_training),
}
CASES = {
    f"{name}-training-{size}x32": case(n_rows, *contenders)
    for name, contenders in METHODS.items()
    for size, n_rows in {"100k": M // 10, "1M": M}.items()
}
