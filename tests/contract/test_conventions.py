"""Every estimator follows scikit-learn's conventions, and can be stored."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import daskweak
from daskweak._models.registry import estimators

RANDOM_START = "the start is drawn by row number, so repeated rows give the clusters other numbers"
TOO_FEW_CLUSTERS = "the check asks for fewer clusters than its y has classes"
ZERO_DISTANCE = "a row that is its class's centre lies at a distance of 0 only up to rounding"
EXPECTED_FAILURES = {
    "BoxTaxonomy": {"check_dtype_object": "objects are categories: a dict fails as unhashable"},
    "ConstrainedKMeans": {
        "check_dont_overwrite_parameters": TOO_FEW_CLUSTERS,
        "check_fit2d_1feature": TOO_FEW_CLUSTERS,
        "check_fit2d_predict1d": TOO_FEW_CLUSTERS,
        "check_methods_sample_order_invariance": TOO_FEW_CLUSTERS,
        "check_methods_subset_invariance": TOO_FEW_CLUSTERS,
        "check_sample_weight_equivalence_on_dense_data": ZERO_DISTANCE,
        "check_sample_weight_equivalence_on_sparse_data": ZERO_DISTANCE,
    },
    "KMeans": {
        "check_sample_weight_equivalence_on_dense_data": RANDOM_START,
        "check_sample_weight_equivalence_on_sparse_data": RANDOM_START,
    },
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [cls() for cls in estimators().values() if not getattr(cls, "takes_bags", False)],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator).__name__, {}),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.subjects(takes_bags=True)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_mixin_order,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_scikit_learn_checks_that_need_no_rows(subject, check):
    check(subject.cls.__name__, subject.make())


def test_finds_the_groups(subject, X, y, truth):
    predicted = subject.predict(subject.fit(X, y), X)
    assert adjusted_rand_score(subject.per_sample(truth), predicted) > 0.95


def test_fit_returns_self_and_leaves_the_parameters(subject, X, y):
    model = subject.make()
    before = model.get_params()
    assert model.fit(subject.inputs(X), subject.per_sample(y)) is model
    assert model.get_params() == before
    assert model.n_features_in_ == X.shape[1]


def test_an_unfitted_model_says_so(subject, X):
    with pytest.raises(NotFittedError):
        subject.predict(subject.make(), X)


def test_a_failed_fit_leaves_the_model_as_it_was(subject, X, y):
    model = subject.fit(X, y)
    before = subject.predict(model, X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(subject.inputs(np.full((len(X), 2), np.nan)), subject.per_sample(y))
    assert_array_equal(subject.predict(model, X), before)


def test_every_parameter_is_checked_and_documented(subject, X, y):
    for name in subject.make().get_params():
        assert name in subject.cls.__doc__
        if name not in ("unlabelled",):  # any value can be a label
            with pytest.raises(ValueError, match=name):
                subject.make(**{name: "no such value"}).fit(
                    subject.inputs(X), subject.per_sample(y)
                )


def test_narrow_integers_are_parameters_like_any(subject, X, y):
    model = subject.make()
    narrow = {k: np.int8(v) for k, v in model.get_params().items() if type(v) is int and v < 128}
    model.set_params(**narrow).fit(subject.inputs(X), subject.per_sample(y))
    assert_array_equal(subject.predict(model, X), subject.predict(subject.fit(X, y), X))


@pytest.mark.parametrize("lazy", [False, True], ids=["numpy", "dask"])
def test_survives_save_and_load(subject, X, y, lazy, tmp_path):
    model = subject.fit(da.from_array(X, (200, -1)) if lazy else X, y)
    daskweak.save(model, tmp_path / "model")
    loaded = daskweak.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    expected = subject.computed(model, X + 0.1)
    for name, values in subject.computed(loaded, X + 0.1).items():
        assert_array_equal(values, expected[name], err_msg=name)


def test_survives_pickle_and_clone(subject, X, y):
    model = subject.fit(X, y)
    again = clone(model).fit(subject.inputs(X), subject.per_sample(y))
    for copy in pickle.loads(pickle.dumps(model)), again:
        assert_array_equal(subject.predict(copy, X), subject.predict(model, X))


@pytest.mark.subjects(takes_bags=False)
def test_works_in_a_pipeline(subject, X, y):
    pipeline = make_pipeline(StandardScaler(), subject.make()).fit(X, y)
    scaled = StandardScaler().fit_transform(X)
    assert_array_equal(pipeline.predict(X), subject.fit(scaled, y).predict(scaled))


@pytest.mark.subjects(supervised=True)
def test_works_in_model_selection(subject, X, y):
    inputs, labels = subject.inputs(X), subject.per_sample(y)
    scores = cross_val_score(subject.make(), inputs, labels, cv=2, error_score="raise")
    search = GridSearchCV(subject.make(), {}, cv=2, error_score="raise")
    assert scores.min() > 0.9
    assert_allclose(search.fit(inputs, labels).best_score_, scores.mean())
