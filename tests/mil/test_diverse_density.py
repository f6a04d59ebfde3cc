import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score

from daskweak._algorithms.bags import diverse_density
from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.standardizing import Scaling
from daskweak._engine import open_rows
from daskweak._kernels.targets import chosen_loss
from daskweak.mil import EMDD, Bags, DiverseDensity
from tests.mil.concepts import accuracy_on_folds, cut, planted

both = pytest.mark.parametrize("cls", [DiverseDensity, EMDD])


def loss(theta, arrays, y, cls):
    """The definition, as a share of a constant model's loss."""
    point, scales = np.reshape(theta, (2, -1))
    chances = [np.exp(-(((array - point) * scales) ** 2).sum(axis=1) - 1e-6) for array in arrays]
    of_bags = np.array([P.max() if cls is EMDD else 1 - np.prod(1 - P) for P in chances])
    constant = np.log(np.where(y, y.mean(), 1 - y.mean())).sum()
    return np.log(np.where(y, of_bags, 1 - of_bags) + 1e-300).sum() / constant


def near_a_point(y, seed, width=2, size=6, spread=0.1):
    """Uniform noise, with one instance of a positive bag near (0.7, −0.4) in two features."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (len(y), size, width))
    X[y == 1, 0, :2] = rng.normal([0.7, -0.4], spread, (y.sum(), 2))
    return list(X)


@both
def test_loss_and_gradient_are_the_definitions(cls, small_blocks):
    y = (np.arange(30) % 3 == 0).astype(int)
    arrays = near_a_point(y, 0, width=3, size=1 if cls is EMDD else 7)
    X, theta = np.concatenate(arrays), np.random.default_rng(0).uniform(0.3, 1, (2, 2, 3))
    rows = BagRows(open_rows(X), Bags.from_arrays(arrays).offsets)
    data = diverse_density.Labelled(rows, y == 1, np.ones(30))
    if cls is EMDD:
        found = chosen_loss(X, np.tile(np.arange(30), (2, 1)), y == 1, data.relative, theta)
    else:
        found = diverse_density.noisy_or_loss(data, Scaling(np.zeros(3), np.ones(3)), theta)
    for one, value, gradient in zip(theta, *found, strict=True):
        assert value == pytest.approx(loss(one, arrays, y, cls))
        slopes = approx_fprime(one.ravel(), loss, 1e-7, arrays, y, cls)
        assert_allclose(gradient.ravel(), slopes, atol=1e-5)


@both
def test_it_reaches_the_best_optimum_from_a_grid_of_starts(cls):
    y = np.arange(20) % 2
    arrays = near_a_point(y, 0, spread=0.2)
    grid = [[a, b, 2, 2] for a in np.arange(-2, 2, 0.25) for b in np.arange(-2, 2, 0.25)]
    start = min(grid, key=lambda theta: loss(theta, arrays, y, cls))
    best = minimize(loss, start, (arrays, y, cls), method="Nelder-Mead")
    model = cls(tol=1e-9, random_state=0).fit(arrays, y)
    assert model.history_[-1] == pytest.approx(
        loss([model.targets_, model.scales_], arrays, y, cls)
    )
    assert model.history_[-1] == pytest.approx(best.fun, rel=0.01)


@both
@pytest.mark.parametrize("every", [2, 10])
def test_it_finds_a_planted_point_and_its_features_in_the_users_units(cls, every):
    y, units = (np.arange(300) % every == 0).astype(int), np.geomspace(100, 0.01, 8)
    train, test = (
        [array * units + 5 for array in near_a_point(y, seed, 8, 4, 0.05)] for seed in (0, 1)
    )
    model = cls(random_state=0).fit(train, y)
    [point], [scales] = (model.targets_ - 5) / units, model.scales_ * units
    assert_allclose(point[:2], [0.7, -0.4], atol=0.05)
    assert scales[:2].min() > 5 * scales[2:].max()
    assert balanced_accuracy_score(y, model.predict(test)) > 0.9
    instances = model.predict_instances(test).reshape(300, 4)
    assert instances[y == 1, 0].mean() > 0.8
    assert instances[:, 1:].mean() < 0.02


@both
@pytest.mark.parametrize(("n_bags", "sizes"), [(600, (5, 15)), (16, (500, 600))])
def test_it_starts_on_a_sample_and_ends_on_all_bags(cls, n_bags, sizes, monkeypatch):
    monkeypatch.setattr(diverse_density, "_SAMPLE_ROWS", 1000)
    y = np.arange(n_bags) % 2
    train, test = (planted(y, seed, sizes) for seed in (0, 1))
    model = cls(random_state=0).fit(train, y)
    assert model.history_[-1] == pytest.approx(loss([model.targets_, model.scales_], train, y, cls))
    assert model.score(test, y) > 0.9


@both
def test_bags_may_span_blocks(cls):
    y = np.arange(10) % 2
    bags = Bags.from_arrays(planted(y, sizes=(1, 40), distance=4), labels=y)
    model = cls(2, tol=1e-3, random_state=0)
    expected = model.fit(bags).decision_function(bags)
    with dask.config.set({"daskweak.block-size": 1600, "scheduler": "synchronous"}):
        found = model.fit(cut(bags, 17)).decision_function(cut(bags, 17))
    assert_allclose(found, expected, atol=1e-7)


@both
def test_a_weight_is_so_many_copies(cls):
    y = np.arange(24) % 2
    arrays, copies = near_a_point(y, 0, spread=0.2), np.arange(24) % 3
    repeated = np.repeat(np.arange(24), copies)
    model = cls(tol=1e-10, random_state=0)
    expected = clone(model).fit([arrays[i] for i in repeated], y[repeated])
    assert_allclose(model.fit(arrays, y, copies).targets_, expected.targets_, atol=3e-3)
    assert np.abs(model.fit(arrays, y).targets_ - expected.targets_).max() > 0.01


@both
def test_the_positive_class_is_found_and_far_bags_keep_their_order(cls):
    y = np.arange(60) % 2
    model = cls(random_state=0).fit(planted(y), np.array(["healthy", "affected"])[y])
    assert model.negative_class_ == "healthy"
    scores = model.decision_function([np.full((2, 4), -far) for far in (10, 1e3, 1e9)])
    assert 0 < scores[0] < scores[1] < scores[2] < np.inf


def test_too_few_iterations_warn():
    y = np.arange(30) % 2
    with pytest.warns(ConvergenceWarning, match="DiverseDensity did not converge"):
        DiverseDensity(max_iter=1, random_state=0).fit(planted(y), y)


@pytest.mark.parametrize(("cls", "least"), [(DiverseDensity, 0.85), (EMDD, 0.8)])
def test_defaults_on_musk(cls, least, dataset):
    assert accuracy_on_folds(cls(random_state=0), dataset("mil_musk1"), 2) >= least
