import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm
from scipy.spatial.distance import directed_hausdorff
from sklearn.metrics import hamming_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import LinearSVC

from daskweak._algorithms.bags import mimlsvm
from daskweak.mil import Bags
from daskweak.multilabel import MIMLSVM
from tests.mil.concepts import cut, standardized


def labelled(n_bags, seed, most=8):
    """Noise, with an instance far along the axis of each of a bag's labels."""
    rng = np.random.default_rng(seed)
    Y = (rng.integers(1, 8, (n_bags, 1)) >> np.arange(3)) & 1
    noise = [rng.normal(size=(rng.integers(1, most), 3)) for _ in Y]
    signs = [7 * np.eye(3)[row == 1] + rng.normal(size=(row.sum(), 3)) for row in Y]
    return [np.vstack(parts) for parts in zip(noise, signs, strict=True)], Y


def test_it_is_an_svm_on_hausdorff_distances_to_medoids():
    arrays, Y = labelled(30, 0)
    model = MIMLSVM(C=2, gamma=0.3, random_state=0).fit(arrays, Y)
    scaled, medoids = standardized(arrays), model.medoid_indices_
    one_way = np.array([[directed_hausdorff(A, B)[0] for B in scaled] for A in scaled])
    distances = np.maximum(one_way, one_way.T)

    assert len(medoids) == 6
    clusters = distances[:, medoids].argmin(axis=1)
    for cluster, medoid in enumerate(medoids):
        costs = distances[:, clusters == cluster].sum(axis=1)
        assert costs[medoid] == pytest.approx(costs[clusters == cluster].min())

    features = sqrtm(rbf_kernel(distances[:, medoids], gamma=0.3))
    # liblinear penalises the intercept by the inverse square of this scale.
    svm = LinearSVC(C=2, dual=False, tol=1e-12, intercept_scaling=300)
    expected = np.column_stack([svm.fit(features, y).decision_function(features) for y in Y.T])
    assert_allclose(model.decision_function(arrays), expected, atol=1e-3)


@pytest.mark.parametrize("sample_rows", [2**15, 500])
def test_it_finds_planted_labels_with_medoids_from_all_bags_or_a_sample(sample_rows, monkeypatch):
    monkeypatch.setattr(mimlsvm, "SAMPLE_ROWS", sample_rows)
    model, (arrays, Y) = MIMLSVM(random_state=0).fit(*labelled(300, 0)), labelled(100, 1)
    assert hamming_loss(Y, model.predict(arrays)) < 0.05


def test_the_top_label_is_forced_only_if_every_training_bag_has_one():
    arrays, Y = labelled(60, 0)
    Y, blank = np.column_stack([Y, 0 * Y[:, 0]]), [np.zeros((1, 3)), np.full((1, 3), -1.0)]
    assert MIMLSVM(random_state=0).fit(arrays, Y).predict(blank)[:, :3].any(axis=1).all()
    noise = list(np.random.default_rng(0).normal(size=(60, 4, 3)))
    model = MIMLSVM(random_state=0).fit(arrays + noise, np.vstack([Y, 0 * Y]))
    assert not model.predict(noise).any()


def test_bags_may_span_blocks():
    bags = Bags.from_arrays(*labelled(15, 0, most=60))
    expected = MIMLSVM(random_state=0).fit(bags).decision_function(bags)
    with dask.config.set({"daskweak.block-size": 800, "scheduler": "synchronous"}):
        found = MIMLSVM(random_state=0).fit(cut(bags, 17)).decision_function(cut(bags, 17))
    assert_allclose(found, expected, atol=1e-8)


def test_defaults_on_scenes(dataset):
    data = dataset("miml_scene")
    bags = Bags.from_instances(data["X"], data["bag"], labels=data["y"])
    folds = KFold(4, shuffle=True, random_state=0)
    predicted = cross_val_predict(MIMLSVM(random_state=0), bags, bags.labels, cv=folds)
    assert hamming_loss(bags.labels, predicted) <= 0.21


def test_more_distances_than_the_budget_holds_are_refused_before_a_pass():
    unread = da.zeros((40_000, 2)).map_blocks(lambda X: 1 / 0, dtype=float)
    bags = Bags(unread, np.arange(40_001), labels=np.arange(40_000) % 2)
    refusal = pytest.raises(ValueError, match=r"40,000 bags to 500 medoids.*MIMLBoost")
    with dask.config.set({"daskweak.memory-budget": "100 MiB"}), refusal:
        MIMLSVM().fit(bags)
