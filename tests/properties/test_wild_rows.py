"""A row of placeholders, such as 999999 in every column."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

from daskweak.linear_model import LinearClassifier
from daskweak.multilabel import BinaryRelevance
from daskweak.semi_supervised import (
    MixtureClassifier,
    SelfTrainingClassifier,
    TransductiveSVM,
    TriTrainingClassifier,
)

MODELS = [
    LinearClassifier(),
    BinaryRelevance(),
    SelfTrainingClassifier(random_state=0),
    TransductiveSVM(random_state=0),
    MixtureClassifier(random_state=0),
    TransductiveSVM(kernel="rbf", random_state=0),
    TriTrainingClassifier(random_state=0),
]


def fitted(model, X, truth):
    is_known = (np.arange(len(truth)) < 60) | (not hasattr(model, "unlabelled"))
    return model.fit(X, np.where(is_known, truth, -1))


@pytest.mark.parametrize("row", [7, 99])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_one_wild_row_spoils_no_other(model, row):
    X, truth = make_blobs(600, 4, centers=3, random_state=1)
    X[row] = 999_999
    assert np.mean(fitted(model, X, truth).predict(X) == truth) > 0.99


@pytest.mark.parametrize("model", MODELS[:-2], ids=repr)
def test_a_rare_class_that_lies_far_out_is_still_learnt(model):
    X, truth = make_blobs(600, 4, centers=2, random_state=1)
    X[::30, 0], truth[::30] = X[::30, 0] + 1e4, 2
    assert (fitted(model, X, truth).predict(X[::30]) == 2).all()


def test_sparse_rows_are_clipped_as_dense_ones_are():
    X, truth = make_blobs(600, 4, centers=3, random_state=1)
    X[7] = 999_999
    dense, compressed = (LinearClassifier().fit(x, truth) for x in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(compressed.coef_, dense.coef_, atol=1e-2)
