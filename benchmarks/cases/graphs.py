from collections.abc import Callable
from functools import partial

from sklearn import semi_supervised

from benchmarks import data
from benchmarks.case import Case, Peer, transductive_accuracy
from benchmarks.peers import GraphLearning
from daskweak.semi_supervised import (
    EigenmapClassifier,
    LabelPropagation,
    LabelSpreading,
    MinCutClassifier,
    PoissonLearning,
)

# Where GraphLearning lacks the method, its most accurate fast one stands in.
_COUNTERPARTS: dict[type, str] = {LabelPropagation: "laplace", LabelSpreading: "randomwalk"}


def on_a_graph(ours: type, load: Callable[[], data.Data], target: float | None = 5) -> Case:
    method = _COUNTERPARTS.get(ours, "poisson")
    peers = {
        "scikit-learn": Peer(lambda X: semi_supervised.LabelSpreading(kernel="knn"), target),
        "GraphLearning": Peer(lambda X: GraphLearning(method), target),
    }
    labels = partial(data.few_labels, each=10)
    return Case(load, lambda X: ours(), peers, "accuracy", transductive_accuracy, labels)


CASES = {
    "propagation-mnist50": on_a_graph(LabelPropagation, data.mnist_components),
    "propagation-pendigits": on_a_graph(LabelPropagation, partial(data.public, "pendigits"), None),
    "spreading-mnist50": on_a_graph(LabelSpreading, data.mnist_components),
    "poisson-mnist50": on_a_graph(PoissonLearning, data.mnist_components),
    "mincut-mnist50": on_a_graph(MinCutClassifier, data.mnist_components),
    "eigenmap-mnist50": on_a_graph(EigenmapClassifier, data.mnist_components),
}
