"""What is measured: open a store, fit a method, and write its result for every row."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.array as da
import yaml
from sklearn.base import is_classifier
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline

import daskweak
from benchmarks.scale.stores import N_CLASSES, Stores
from daskweak._models.registry import find_estimator
from daskweak.linear_model import LinearClassifier
from daskweak.metrics import adjusted_rand_score
from daskweak.mil import Bags
from daskweak.model_selection import choose_k, coarsen, stability

# Says how good the result is. It is called once the measurements have been taken.
Judge = Callable[[], str]

_HELD_OUT_ROWS = 100_000


def _column(store: Path, name: str) -> da.Array:
    return daskweak.read(store / name)


def _written(results: Any, output: Path) -> None:
    da.asarray(results).to_zarr(output)


def _agreement(store: Path, output: Path) -> Judge:
    return lambda: f"ARI {adjusted_rand_score(_column(store, 'y'), da.from_zarr(output)):.3f}"


def _accuracy(store: Path, output: Path) -> Judge:
    return lambda: f"{(_column(store, 'y') == da.from_zarr(output)).mean().compute():.1%}"


def _fit_rows(model: Any, store: Path, output: Path) -> Judge:
    X = _column(store, "X")
    if hasattr(model, "unlabelled"):
        model.fit(X, _column(store, "given"))
    else:
        model.fit(X, _column(store, "y") if is_classifier(model) else None)
    names = [name for name in ("transduction_", "labels_") if hasattr(model, name)]
    _written(getattr(model, names[0]) if names else model.predict(X), output)
    return (_accuracy if is_classifier(model) else _agreement)(store, output)


def _fit_bags(model: Any, store: Path, output: Path) -> Judge:
    bags = Bags.from_zarr(store)
    model = model if is_classifier(model) else make_pipeline(model, LinearClassifier())
    model.fit(bags, bags.labels)
    _written(getattr(model, "instance_scores", model.predict)(bags), output)

    def judge() -> str:
        held_out = Bags.from_zarr(_held_out(store, bags))
        return f"{model.score(held_out, held_out.labels):.1%}"

    return judge


def _held_out(store: Path, bags: Bags) -> Path:
    return Stores(store.parent, bag_size=round(bags.sizes.mean())).bags(_HELD_OUT_ROWS, seed=1)


def _read(model: Any, store: Path, output: Path) -> Judge:
    """With dask and zarr alone."""
    da.from_zarr(store / "X").map_blocks(lambda chunk: chunk[:1].copy()).compute()
    return str


def _choose_k(model: Any, store: Path, output: Path) -> Judge:
    best = choose_k(model, _column(store, "X")).best
    return lambda: f"k = {best}"


def _stability(model: Any, store: Path, output: Path) -> Judge:
    found = stability(model, _column(store, "X"), random_state=0)
    return lambda: str(found)


def _coarsen(model: Any, store: Path, output: Path) -> Judge:
    _written(coarsen(model, _column(store, "X"), _column(store, "y")), output)
    return _agreement(store, output)


def _cross_validate(model: Any, store: Path, output: Path) -> Judge:
    bags = Bags.from_zarr(store)
    folds = StratifiedKFold(2, shuffle=True, random_state=0)
    scores = cross_val_score(model, bags, bags.labels, cv=folds, error_score="raise")
    return lambda: f"{scores.mean():.1%}"


def _fit_shuffled(model: Any, store: Path, output: Path) -> Judge:
    bags = Bags.from_zarr(store)
    train, test = train_test_split(bags, test_size=0.01, random_state=0)
    model.fit(train)
    return lambda: f"{model.score(test):.1%}"


USES = {
    "read": _read,
    "choose_k": _choose_k,
    "stability": _stability,
    "coarsen": _coarsen,
    "cross_val_score": _cross_validate,
    "train_test_split": _fit_shuffled,
}


@dataclass(frozen=True)
class Job:
    """Written "[USE:]METHOD[,PARAMETER=VALUE]...". Without a use, the method is fitted."""

    text: str

    def model(self) -> Any:
        """Seeded, and told the number of classes unless its settings say otherwise."""
        name, *settings = self.text.rpartition(":")[2].split(",")
        if not name:
            return None
        model = find_estimator(name)()
        usual = {"random_state": 0}
        if not is_classifier(model) and not self._takes_bags(model):
            usual["n_clusters" if hasattr(model, "n_clusters") else "n_components"] = N_CLASSES
        params = {key: value for key, value in usual.items() if hasattr(model, key)}
        pairs = (setting.split("=") for setting in settings)
        return model.set_params(**params | {key: yaml.safe_load(value) for key, value in pairs})

    def store(self, stores: Stores, n_rows: int) -> Path:
        return stores.bags(n_rows) if self._takes_bags(self.model()) else stores.table(n_rows)

    def run(self, store: Path, output: Path) -> Judge:
        model, use = self.model(), self.text.rpartition(":")[0]
        fit = _fit_bags if self._takes_bags(model) else _fit_rows
        return (USES[use] if use else fit)(model, store, output)

    @staticmethod
    def _takes_bags(model: Any) -> bool:
        return getattr(model, "takes_bags", False)
