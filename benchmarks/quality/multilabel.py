from collections.abc import Iterator

from sklearn.metrics import f1_score, hamming_loss, make_scorer
from sklearn.model_selection import KFold, cross_validate

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.mil import Bags
from daskweak.multilabel import BinaryRelevance, MIMLBoost, MLkNN


def rows() -> Iterator[Row]:
    for name in ("yeast", "emotions"):
        stored = data.arrays(f"multilabel_{name}")
        X, Y, test = stored["X"], stored["y"], stored["is_test"]
        for model in BinaryRelevance(), MLkNN():
            predicted = model.fit(X[~test], Y[~test]).predict(X[test])
            loss, f1 = (
                hamming_loss(Y[test], predicted),
                f1_score(Y[test], predicted, average="micro"),
            )
            measure = f"`{type(model).__name__}`: Hamming loss; micro F1, stored split"
            yield name, measure, f"{loss:.3f}; {f1:.3f}"


def mimlboost() -> Iterator[Row]:
    scoring = {"Hamming loss": make_scorer(hamming_loss), "micro F1": "f1_micro"}
    for name in ("scene", "birds"):
        stored = data.arrays(f"miml_{name}")
        bags = Bags.from_instances(stored["X"], stored["bag"], labels=stored["y"])
        model, folds = MIMLBoost(random_state=0), KFold(10, shuffle=True, random_state=0)
        scores = cross_validate(model, bags, bags.labels, cv=folds, scoring=scoring)
        for measure in scoring:
            yield name, f"`MIMLBoost`: {measure}, 10-fold", spread(scores[f"test_{measure}"])


MEASURES = [rows, mimlboost]
