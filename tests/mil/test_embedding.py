import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import norm
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import daskweak
from daskweak.linear_model import LinearClassifier
from daskweak.mil import BagEmbedding, Bags
from tests.mil.concepts import cut, planted

METHODS = ["summary", "concat", "mean_map", "miles", "vlad", "fisher"]
every_method = pytest.mark.parametrize("method", METHODS)

Y = np.arange(24) % 2
TRAINING, NEW = ([3 * bag + 10 for bag in planted(Y, seed, sizes=(1, 12))] for seed in (0, 1))
scaled = StandardScaler().fit(np.concatenate(TRAINING)).transform


def fitted(method, **params):
    return BagEmbedding(method, random_state=0, **params).fit(TRAINING)


def power_normalised(vector):
    roots = np.sign(vector) * np.sqrt(np.abs(vector))
    return roots.ravel() / np.linalg.norm(roots)


@pytest.mark.parametrize("standardize", [True, False])
def test_summary_is_the_least_greatest_and_mean(standardize):
    bags = map(scaled, NEW) if standardize else NEW
    expected = [np.concatenate([bag.min(0), bag.max(0), bag.mean(0)]) for bag in bags]
    assert_allclose(fitted("summary", standardize=standardize).transform(NEW), expected)


def test_concat_sorts_then_truncates_or_pads():
    tied = [np.round(bag / 4) for bag in NEW]
    expected = [[*sorted(bag.tolist()), *[[0] * 4] * 5][:5] for bag in tied]
    found = fitted("concat", n_components=5, standardize=False).transform(tied)
    assert_allclose(found, np.reshape(expected, (24, 20)))
    assert fitted("concat").n_features_out_ == 4 * max(map(len, TRAINING))


def test_the_mean_map_s_products_are_the_mean_kernel():
    model = fitted("mean_map", gamma=0.4)
    expected = [[rbf_kernel(scaled(a), scaled(b), 0.4).mean() for b in TRAINING] for a in NEW]
    assert_allclose(model.transform(NEW) @ model.transform(TRAINING).T, expected, atol=1e-6)


@pytest.mark.parametrize("standardize", [True, False])
def test_miles_is_the_greatest_similarity(standardize):
    model, seen = (
        fitted("miles", n_components=20, standardize=standardize),
        scaled if standardize else np.array,
    )
    assert cdist(model.components_, np.concatenate(TRAINING)).min(axis=1).tolist() == [0] * 20
    expected = [rbf_kernel(seen(bag), seen(model.components_), model.gamma_).max(0) for bag in NEW]
    assert_allclose(model.transform(NEW), expected)


def test_vlad_sums_the_residuals_to_k_means_centres():
    model = fitted("vlad", n_components=3)
    centers, Z = scaled(model.components_), scaled(np.concatenate(TRAINING))
    nearest = cdist(Z, centers).argmin(axis=1)
    assert np.abs(centers - [Z[nearest == c].mean(0) for c in range(3)]).max() < 0.3
    for bag, found in zip(map(scaled, NEW), model.transform(NEW), strict=True):
        nearest = cdist(bag, centers).argmin(axis=1)
        sums = np.array([(bag[nearest == c] - centers[c]).sum(0) for c in range(3)])
        assert_allclose(found, power_normalised(sums), atol=1e-9)


def test_fisher_is_the_gradient_of_the_log_likelihood():
    model, bag = fitted("fisher", n_components=2), scaled(NEW[0])
    weights, spreads = model._embedding.weights[:, None], 1 / model._embedding.factors
    theta = np.hstack([scaled(model.components_), spreads, np.log(weights)])

    def likelihood(theta):
        densities = norm.pdf(bag[:, None], theta[:, :4], theta[:, 4:8]).prod(axis=2)
        return np.log(densities @ softmax(theta[:, 8])).sum()

    steps = 1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)
    slopes = [(likelihood(theta + step) - likelihood(theta - step)) / 2e-6 for step in steps]
    information = weights * np.hstack([1 / spreads**2, 2 / spreads**2, np.ones((2, 1))])
    expected = power_normalised(np.reshape(slopes, theta.shape) / np.sqrt(information))
    assert_allclose(model.transform(NEW)[0], expected, atol=1e-4)


@every_method
def test_bags_may_span_blocks_and_the_model_be_stored(method, tmp_path):
    expected, bags = fitted(method).transform(NEW), Bags.from_arrays(NEW)
    with dask.config.set({"daskweak.block-size": 160}):
        model = BagEmbedding(method, random_state=0).fit(cut(Bags.from_arrays(TRAINING), 7))
        daskweak.save(model, tmp_path / "model")
        vectors = daskweak.load(tmp_path / "model").transform(cut(bags, 5))
    assert isinstance(vectors, da.Array)
    assert vectors.shape == (24, len(model.get_feature_names_out()))
    found = vectors.compute()
    # The mean map is fixed only up to a rotation.
    assert_allclose(found @ found.T, expected @ expected.T, atol=1e-7)


@every_method
def test_float32_far_from_the_origin_with_a_constant_column(method):
    far = [np.column_stack([bag + 1e4, np.ones(len(bag))]).astype(np.float32) for bag in TRAINING]
    model = BagEmbedding(method, n_components=4, random_state=0)
    found, expected = (model.fit_transform(bags) for bags in (far, [b.astype(float) for b in far]))
    assert found.dtype == np.float32
    assert_allclose(found, expected, atol=1e-4)


@every_method
def test_a_pipeline_finds_a_planted_concept(method):
    y = np.arange(200) % 2
    # "concat" sorts by the first feature, so that is where it can see a concept.
    bags = Bags.from_arrays([bag[:, [1, 0, 2, 3]] for bag in planted(y, sizes=(5, 6))])
    # Residuals to a concept's own centre have mean 0, so only their size tells.
    final = ExtraTreesClassifier(30, random_state=0) if method == "vlad" else LinearClassifier()
    model = make_pipeline(BagEmbedding(method, random_state=0), final)
    assert cross_val_score(model, bags, y, cv=2).mean() > 0.85


def test_a_search_chooses_among_methods_for_scikit_learn_s_classifier(dataset):
    data = dataset("mil_musk1")
    bags = Bags.from_instances(data["X"], data["bag"])
    model = make_pipeline(BagEmbedding(random_state=0), LogisticRegression(C=0.1))
    search = GridSearchCV(
        model,
        {"bagembedding__method": ["summary", "miles"]},
        cv=PredefinedSplit(data["folds"][0] % 3),
    )
    assert search.fit(bags, data["y"]).best_score_ > 0.8


def test_transform_reads_nothing_until_it_is_computed():
    def fail(block):
        raise OSError("read")

    bags = Bags.from_arrays(NEW)
    vectors = fitted("miles").transform(
        Bags(bags.instances.map_blocks(fail, meta=NEW[0]), bags.offsets)
    )
    with pytest.raises(OSError, match="read"):
        vectors.compute()
