from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from benchmarks import data
from benchmarks.quality import Row, spread
from benchmarks.quality.bags import accuracy_rows
from daskweak.linear_model import LinearClassifier
from daskweak.mil import CCE, BagClassifier, BagEmbedding, Bags, InstanceClassifier

_SETS = "musk1", "musk2", "elephant", "fox"


def bag_classifier() -> Iterator[Row]:
    yield from accuracy_rows(
        "`BagClassifier`", BagClassifier(random_state=0), dict.fromkeys(_SETS, 3)
    )


def cce() -> Iterator[Row]:
    yield from accuracy_rows("`CCE`", CCE(random_state=0))


def instance_classifier() -> Iterator[Row]:
    yield from accuracy_rows("`InstanceClassifier`", InstanceClassifier(random_state=0))


def embeddings() -> Iterator[Row]:
    for method in ("summary", "concat", "mean_map", "miles", "vlad", "fisher"):
        model = make_pipeline(BagEmbedding(method, random_state=0), LinearClassifier())
        label = f'`BagEmbedding("{method}")`, `LinearClassifier`'
        yield from accuracy_rows(label, model, {"musk1": 1})


def _planted(X: np.ndarray, is_concept: np.ndarray, n_bags: int, size: int) -> Bags:
    """Bags of other rows, of which every second one starts with a row of the concept."""
    rng = np.random.default_rng(0)
    rows = rng.choice(np.flatnonzero(~is_concept), (n_bags, size))
    rows[1::2, 0] = rng.choice(np.flatnonzero(is_concept), n_bags // 2)
    return Bags(X[rows.ravel()], size * np.arange(n_bags + 1), labels=np.arange(n_bags) % 2)


def rare_instances() -> Iterator[Row]:
    """Each digit in turn is the concept. Test bags are made of rows that no training bag has."""
    for name, size in (("pendigits", 100), ("mfeat", 50), ("mnist", 50)):
        X, digits = data.public(name)
        hits, accuracies = [], []
        for digit in range(10):
            train, test = (_planted(X[i::2], digits[i::2] == digit, 200, size) for i in (0, 1))
            model = BagClassifier(random_state=0).fit(train)
            scores = model.instance_scores(test).compute().reshape(-1, size)
            hits.append(float(np.mean(scores[1::2].argmax(axis=1) == 0)))
            accuracies.append(model.score(test))
        bags = f"{name}, 200 bags, 1 in {size} planted"
        yield bags, "`BagClassifier`: the top instance is the planted one", spread(hits)
        yield bags, "`BagClassifier`: accuracy", spread(accuracies)


def single_labels() -> Iterator[Row]:
    forest = make_pipeline(BagEmbedding(), ExtraTreesClassifier(random_state=0))
    models = {"`BagClassifier`": BagClassifier(random_state=0), "summaries, extra trees": forest}
    for name in ("birds", "scene"):
        stored = data.arrays(f"miml_{name}")
        bags, Y = Bags.from_instances(stored["X"], stored["bag"]), stored["y"]
        commonest, folds = (
            Y.T[np.argsort(-Y.sum(axis=0))[:5]],
            KFold(3, shuffle=True, random_state=0),
        )
        for label, model in models.items():
            chances = (
                cross_val_predict(model, bags, y, cv=folds, method="predict_proba")
                for y in commonest
            )
            areas = [roc_auc_score(y, p[:, 1]) for y, p in zip(commonest, chances, strict=True)]
            yield f"{name}, 5 labels", f"{label}: AUC, 3-fold", spread(areas)


MEASURES = [bag_classifier, cce, instance_classifier, embeddings, rare_instances, single_labels]
