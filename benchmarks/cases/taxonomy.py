from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks import data
from benchmarks.case import Case, Peer, transductive_accuracy
from benchmarks.taxonomy_loops import PlainBoxes, PlainForel, PlainFrisTax, PlainFrisTDR
from daskweak.cluster import BoxTaxonomy, Forel, FrisTax
from daskweak.semi_supervised import FrisTDR


def agreement(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(adjusted_rand_score(y, np.asarray(model.labels_)))


def against(plain: Any) -> dict[str, Peer]:
    return {"plain NumPy": Peer(lambda X: plain(), target=10)}


CASES = {
    "forel-radius-200kx16": Case(
        partial(data.blobs, 200_000, 16, 30, 1),
        lambda X: Forel(radius=7, random_state=0),
        against(partial(PlainForel, radius=7)),
        "ARI",
        agreement,
    ),
    "forel-k-20kx16": Case(
        partial(data.blobs, 20_000, 16, 10, 2),
        lambda X: Forel(10, random_state=0),
        against(partial(PlainForel, 10, n_init=10)),
        "ARI",
        agreement,
    ),
    "fris-tax-3kx16": Case(
        partial(data.blobs, 3000, 16, 10, 2),
        lambda X: FrisTax(),
        against(PlainFrisTax),
        "ARI",
        agreement,
    ),
    "fris-tdr-500x16": Case(
        partial(data.blobs, 500, 16, 3, 6),
        lambda X: FrisTDR(),
        against(PlainFrisTDR),
        "accuracy",
        transductive_accuracy,
        partial(data.few_labels, each=5),
    ),
    "box-taxonomy-100kx8": Case(
        partial(data.blobs, 100_000, 8, 10, 1),
        lambda X: BoxTaxonomy(10, random_state=0),
        against(partial(PlainBoxes, 10)),
        "ARI",
        agreement,
    ),
}
