import tempfile
from collections.abc import Iterator

from sklearn.model_selection import PredefinedSplit, cross_val_score

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.mil import MISVM, Bags


def misvm() -> Iterator[Row]:
    for name in ("musk1", "elephant", "fox"):
        stored = data.arrays(f"mil_{name}")
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/bags.zarr"
            Bags.from_instances(stored["X"], stored["bag"], labels=stored["y"]).to_zarr(path)
            bags, model = Bags.from_zarr(path), MISVM(random_state=0)
            repeats = map(PredefinedSplit, stored["folds"])
            scores = [cross_val_score(model, bags, bags.labels, cv=cv).mean() for cv in repeats]
        yield name, "`MISVM`: accuracy, 5 × 10-fold", spread(scores)


MEASURES = [misvm]
