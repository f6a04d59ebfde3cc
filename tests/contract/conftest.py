"""Every public estimator, found by the registry, behind one interface for the contract tests."""

import inspect
from dataclasses import dataclass, field

import dask
import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.cluster import AgglomerativeClustering
from sklearn.utils import get_tags

from daskweak._models.registry import estimators
from daskweak.mil import Bags

N_ROWS, BAG_SIZE = 600, 4

# Settings that take another path through the code. A new estimator needs no entry.
VARIANTS = {
    "AgglomerativeClustering": [{"linkage": "average", "n_landmarks": 100}],
    "GaussianMixture": [{"covariance_type": "diag"}],
    "SpectralClustering": [{"affinity": "landmarks"}, {"affinity": "rbf", "n_landmarks": 100}],
    "LabelPropagation": [{"kernel": "landmarks"}, {"kernel": "rbf", "n_landmarks": 100}],
    "LabelSpreading": [{"kernel": "landmarks"}],
    "PoissonLearning": [{"kernel": "landmarks"}, {"kernel": "rbf", "n_landmarks": 100}],
    "MinCutClassifier": [{"kernel": "landmarks"}],
    "TransductiveSVM": [{"kernel": "rbf"}],
    "NoisyLabelClassifier": [{"correction": "backward"}],
    "LinearClassifier": [{"loss": "squared_hinge"}],
    "APR": [{"method": "shrink"}],
    "MISVM": [{"formulation": "instance", "kernel": "linear"}],
}
PER_ROW_ATTRIBUTES = (
    "labels_",
    "transduction_",
    "label_distributions_",
    "unreached_",
    "noise_scores_",
    "embedding_",
)
PER_ROW_METHODS = ("predict", "predict_proba", "decision_function", "transform", "score_samples")
PER_INSTANCE_METHODS = ("instance_scores", "predict_instances")


@dataclass
class Subject:
    cls: type
    params: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([self.cls.__name__, *map(str, self.params.values())])

    @property
    def takes_bags(self):
        return getattr(self.cls, "takes_bags", False)

    @property
    def predicts(self):
        return hasattr(self.cls, "predict")

    @property
    def supervised(self):
        return is_classifier(self.cls())

    @property
    def semi_supervised(self):
        return "unlabelled" in self.cls().get_params()

    @property
    def multilabel(self):
        """It takes a matrix of labels, as well as one class a sample."""
        return self.supervised and get_tags(self.cls()).classifier_tags.multi_label

    @property
    def weighted(self):
        return "sample_weight" in inspect.signature(self.cls.fit).parameters

    def make(self, **params):
        known = self.cls().get_params()
        size = next((name for name in ("n_clusters", "n_components") if name in known), None)
        size = None if self.semi_supervised and size == "n_clusters" else size  # y gives it
        usual = {
            name: value for name, value in {size: 3, "random_state": 0}.items() if name in known
        }
        return self.cls(**usual | self.params | params)

    def exact(self):
        """With no tolerance to speak of, where it has one."""
        known, tight = self.cls().get_params(), {"tol": 1e-10, "max_iter": 1000}
        return self.make(**{name: value for name, value in tight.items() if name in known})

    def inputs(self, X):
        """What the estimator takes for rows X: X itself, or bags of adjacent rows."""
        if not self.takes_bags:
            return X
        return Bags.from_instances(X, np.arange(N_ROWS) // BAG_SIZE)

    def per_sample(self, values):
        return values[::BAG_SIZE] if self.takes_bags else values

    def fit(self, X, y, **fit_params):
        y = self.per_sample(y) if self.supervised or self.semi_supervised else None
        return self.make().fit(self.inputs(X), y, **fit_params)

    def predict(self, model, X):
        """A label for each sample. For a transformer, the clusters of its vectors."""
        if self.predicts:
            return np.asarray(model.predict(self.inputs(X)))
        vectors = np.asarray(model.transform(self.inputs(X)))
        return AgglomerativeClustering(3).fit_predict(vectors)

    def results(self, model, X):
        """Everything per row that a fitted model gives, as it gives it."""
        inputs = self.inputs(X)
        methods = PER_INSTANCE_METHODS if self.takes_bags and self.predicts else PER_ROW_METHODS
        return {
            **{name: getattr(model, name) for name in PER_ROW_ATTRIBUTES if hasattr(model, name)},
            **{name: getattr(model, name)(inputs) for name in methods if hasattr(model, name)},
        }

    def computed(self, model, X):
        [results] = dask.compute(self.results(model, X))
        return results | {"predict": self.predict(model, X)}


SUBJECTS = [
    Subject(cls, params)
    for name, cls in estimators().items()
    for params in [{}, *VARIANTS.get(name, [])]
]


def pytest_generate_tests(metafunc):
    """`subject` is each estimator; marks name the property that a test needs, or can't have."""
    if "subject" not in metafunc.fixturenames:
        return
    chosen = SUBJECTS
    for mark in metafunc.definition.iter_markers("subjects"):
        for name, wanted in mark.kwargs.items():
            chosen = [subject for subject in chosen if getattr(subject, name) == wanted]
    metafunc.parametrize("subject", chosen, ids=str)


@pytest.fixture
def several_blocks(subject):
    # Blocks for an RBF kernel are sized by its features, of which there are many more.
    is_rbf = subject.make().get_params().get("kernel") == "rbf"
    wide = is_rbf and (subject.takes_bags or subject.cls.__name__ == "TransductiveSVM")
    wide = wide or subject.cls.__name__ == "BagClassifier"
    with dask.config.set({"daskweak.block-size": "400 KiB" if wide else "8 KiB"}):
        yield


@pytest.fixture(scope="session")
def blobs():
    """Three groups that touch, in runs of one bag, with no ties among the distances."""
    rng = np.random.default_rng(0)
    y = np.repeat(rng.permutation(N_ROWS // BAG_SIZE) % 3, BAG_SIZE)
    X = 5 * np.eye(3, 4)[y] + rng.normal(size=(N_ROWS, 4))
    X.flags.writeable = y.flags.writeable = False
    return X, y


@pytest.fixture
def X(blobs):
    return blobs[0]


@pytest.fixture
def truth(blobs):
    return blobs[1]


@pytest.fixture
def y(subject, truth):
    """The labels that the estimator learns from."""
    return np.where(np.arange(N_ROWS) % 7 == 0, truth, -1) if subject.semi_supervised else truth
