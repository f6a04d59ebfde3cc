import tempfile
from collections.abc import Iterator
from typing import Any

from sklearn.metrics import hamming_loss
from sklearn.model_selection import (
    KFold,
    PredefinedSplit,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.mil import APR, EMDD, MISVM, Bags, CitationKNN, DiverseDensity
from daskweak.multilabel import MIMLSVM

_REPEATS = {"musk1": 5, "musk2": 1, "elephant": 1, "fox": 1}


def accuracy_rows(label: str, model: Any, repeats: dict[str, int] = _REPEATS) -> Iterator[Row]:
    for name, n_repeats in repeats.items():
        stored = data.arrays(f"mil_{name}")
        if "folds" in stored:
            splits = list(map(PredefinedSplit, stored["folds"][:n_repeats]))
        else:
            splits = [StratifiedKFold(10, shuffle=True, random_state=i) for i in range(n_repeats)]
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/bags.zarr"
            Bags.from_instances(stored["X"], stored["bag"], labels=stored["y"]).to_zarr(path)
            bags = Bags.from_zarr(path)
            scores = [cross_val_score(model, bags, bags.labels, cv=cv).mean() for cv in splits]
        yield name, f"{label}: accuracy, {n_repeats} × 10-fold", spread(scores)


def misvm() -> Iterator[Row]:
    yield from accuracy_rows("`MISVM`", MISVM(random_state=0), _REPEATS | {"elephant": 5, "fox": 5})
    yield from accuracy_rows('`MISVM("instance")`', MISVM("instance", random_state=0))


def citation_knn() -> Iterator[Row]:
    yield from accuracy_rows("`CitationKNN`", CitationKNN())


def diverse_density() -> Iterator[Row]:
    yield from accuracy_rows("`DiverseDensity`", DiverseDensity(random_state=0))
    yield from accuracy_rows("`EMDD`", EMDD(random_state=0))


def apr() -> Iterator[Row]:
    yield from accuracy_rows("`APR`", APR())
    yield from accuracy_rows('`APR("shrink")`', APR("shrink"))


def mimlsvm() -> Iterator[Row]:
    for name in ("scene", "birds"):
        stored = data.arrays(f"miml_{name}")
        bags, Y = Bags.from_instances(stored["X"], stored["bag"]), stored["y"]
        folds = KFold(10, shuffle=True, random_state=0)
        predicted = cross_val_predict(MIMLSVM(random_state=0), bags, Y, cv=folds)
        yield name, "`MIMLSVM`: Hamming loss, 10-fold", f"{hamming_loss(Y, predicted):.3f}"


MEASURES = [misvm, citation_knn, diverse_density, apr, mimlsvm]
