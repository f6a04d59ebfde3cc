from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks import instance_loops as loops
from benchmarks.case import Case, Peer
from benchmarks.planted import planted_bags
from daskweak.mil import APR, EMDD, MISVM, Bags, CitationKNN, DiverseDensity
from daskweak.multilabel import MIMLSVM


def held_out_accuracy(model: Any, bags: Any, y: np.ndarray) -> float:
    new = planted_bags(200, 50, 0.02, seed=1)
    arrays = np.split(np.asarray(new.instances), new.offsets[1:-1])
    return float(np.mean(model.predict(arrays) == new.labels))


def planted(n_bags: int, ours: Callable[[], Any], peers: dict[str, Peer]) -> Case:
    load = partial(planted_bags, n_bags, 50, 0.02, seed=0)
    return Case(load, lambda bags: ours(), peers, "accuracy", held_out_accuracy, lambda y: y)


def loop(make: Callable[[], loops.Loop], target: float = 3) -> Peer:
    return Peer(lambda bags: make(), target)


def scenes() -> Bags:
    stored = data.arrays("miml_scene")
    return Bags.from_instances(stored["X"], stored["bag"], labels=stored["y"])


CASES = {
    "citation-knn-1000-bags": planted(
        1000,
        CitationKNN,
        {
            "SciPy loop": loop(partial(loops.CitationLoop, loops.by_scipy), 10),
            "loop of float32 products": Peer(lambda bags: loops.CitationLoop(loops.by_product)),
        },
    ),
    "misvm-8000-bags": planted(
        8000, partial(MISVM, random_state=0), {"scikit-learn loop": loop(loops.MISVMLoop)}
    ),
    "diverse-density-1000-bags": planted(
        1000, partial(DiverseDensity, random_state=0), {"SciPy loop": loop(loops.DensityLoop)}
    ),
    "emdd-8000-bags": planted(
        8000, partial(EMDD, random_state=0), {"SciPy loop": loop(loops.EMDDLoop)}
    ),
    "apr-2000-bags": planted(2000, APR, {"NumPy loop": loop(loops.APRLoop)}),
    "mimlsvm-scene": Case(
        scenes,
        lambda bags: MIMLSVM(random_state=0),
        {"SciPy and scikit-learn loop": loop(loops.MIMLSVMLoop)},
        "training Hamming loss",
        lambda model, bags, Y: float(np.mean(model.predict(bags) != Y)),
        lambda Y: Y,
    ),
}
