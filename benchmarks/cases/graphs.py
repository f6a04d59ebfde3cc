from collections.abc import Callable
from functools import partial

from sklearn import semi_supervised

from benchmarks import data
from benchmarks.case import Case, Peer, transductive_accuracy
from daskweak.semi_supervised import LabelPropagation


def propagation(load: Callable[[], data.Data], each: int, target: float | None = None) -> Case:
    peer = Peer(lambda X: semi_supervised.LabelSpreading(kernel="knn"), target)
    labels = partial(data.few_labels, each=each)
    peers = {"scikit-learn": peer}
    return Case(
        load, lambda X: LabelPropagation(), peers, "accuracy", transductive_accuracy, labels
    )


CASES = {
    "propagation-mnist50": propagation(data.mnist_components, 10, target=5),
    "propagation-pendigits": propagation(partial(data.public, "pendigits"), 10),
}
