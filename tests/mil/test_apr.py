from itertools import product

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.stats import norm

from daskweak._algorithms.bags import rectangles
from daskweak._algorithms.bags.hausdorff import BagSet
from daskweak._algorithms.standardizing import Scaling
from daskweak._kernels.rectangles import grow
from daskweak.mil import APR, Bags
from tests.mil.concepts import accuracy_on_folds, cut

both_methods = pytest.mark.parametrize("method", ["iterated", "shrink"])


def boxed(seed, n_bags=300, width=6):
    """Uniform noise. A bag is positive if an instance has 0.4 to 0.65 in its first two features."""
    X = np.random.default_rng(seed).uniform(size=(n_bags, 8, width))
    inside = ((X[..., :2] > 0.4) & (X[..., :2] < 0.65)).all(axis=2)
    return Bags.from_arrays(X, labels=inside.any(axis=1))


def size(points):
    return np.ptp(points, axis=0).sum()


def grown_by_loops(arrays):
    chosen = {0: arrays[0][0]}
    while len(chosen) < len(arrays):
        options = [(b, x) for b, array in enumerate(arrays) if b not in chosen for x in array]
        bag, chosen[bag] = min(options, key=lambda option: size([*chosen.values(), option[1]]))
        before = np.inf
        while size([*chosen.values()]) < before:
            before = size([*chosen.values()])
            for bag in chosen:
                others = [x for other, x in chosen.items() if other != bag]
                chosen[bag] = min([chosen[bag], *arrays[bag]], key=lambda x: size([*others, x]))
    return np.array([*chosen.values()])


def shrunk_by_loops(positives, negatives):
    X, owners = np.concatenate(positives), np.repeat(range(len(positives)), len(positives[0]))

    def within(points):
        return ((negatives >= points.min(axis=0)) & (negatives <= points.max(axis=0))).all(axis=1)

    while within(X).any():
        moves, inside = [], negatives[within(X)]
        for feature, sign in product(range(X.shape[1]), (1, -1)):
            kept = sign * X[:, feature] > (sign * inside[:, feature]).min()
            if len(set(owners[kept])) == len(positives):
                expelled = sign * inside[:, feature] < (sign * X[kept, feature]).min()
                moves.append((-kept.sum(), -expelled.sum(), len(moves), kept))
        if not moves:
            break
        X, owners = X[min(moves)[-1]], owners[min(moves)[-1]]
    return [X.min(axis=0), X.max(axis=0)]


@pytest.mark.parametrize("seed", range(5))
def test_growing_is_the_greedy_choice_with_backfitting(seed):
    arrays = np.random.default_rng(seed).normal(size=(9, 4, 8))
    Z = arrays.reshape(-1, 8)
    assert_array_equal(Z[grow(Z, np.arange(0, 37, 4), 0, 0)], grown_by_loops(arrays))


def test_growing_finds_the_least_box_of_all_choices_in_tiny_bags():
    arrays = np.random.default_rng(0).normal(size=(5, 3, 2))
    arrays[range(5), [1, 0, 2, 2, 1]] *= 0.05
    Z = arrays.reshape(-1, 2)
    found = Z[grow(Z, np.arange(0, 16, 3), 0, 1)]
    assert size(found) == pytest.approx(min(map(size, product(*arrays))))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("decimals", [0, 9], ids=["ties", "no ties"])
def test_shrinking_takes_the_cheapest_moves(seed, decimals):
    rng = np.random.default_rng(seed)
    positives, negatives = (
        rng.normal(0, 3, shape).round(decimals) for shape in [(5, 9, 3), (70, 3)]
    )
    sides = BagSet(positives.reshape(-1, 3), np.arange(0, 46, 9)), BagSet(negatives, np.arange(71))
    search = rectangles.Search(*sides, Scaling(np.zeros(3), np.ones(3)), "shrink", 0, 0.9, 0.1)
    assert_array_equal(search.shrunk(), shrunk_by_loops(positives, negatives))


@pytest.mark.parametrize(("margin", "features"), [(0.1, [0]), (3, [0, 1])])
def test_features_are_selected_and_bounds_are_quantiles_of_a_kernel_density(margin, features):
    values = np.array([0, 0.1, 0.5, 0.6, 1])
    X = np.array([*np.column_stack([values] * 3), [9, 0.5, 0.5], [3, 9, 0.5], [-9, 0.5, 0.5]])
    model = APR(margin=margin, tau=0.9, epsilon=0.02, standardize=False)
    model.fit(list(X[:, None]), [1] * 5 + [0] * 3)
    assert np.flatnonzero(np.isfinite(model.lower_[0])).tolist() == features

    def below(bound, width):
        return norm.cdf(bound, values, width).mean()

    width = brentq(lambda width: below(1.125, width) - below(-0.125, width) - 0.9, 1e-3, 1)
    assert_allclose(
        [below(model.lower_[0, 0], width), below(model.upper_[0, 0], width)], [0.01, 0.99]
    )


@both_methods
def test_it_finds_a_planted_box_among_other_features(method):
    model = APR(method).fit(boxed(0))
    assert_allclose([model.lower_[0, :2], model.upper_[0, :2]], [[0.4] * 2, [0.65] * 2], atol=0.02)
    assert model.score(boxed(1)) > 0.93
    predicted, labels = model.predict(boxed(0)), boxed(0).labels
    assert predicted[labels].all()
    assert model.n_intruders_.tolist() == [predicted[~labels].sum()]


@both_methods
def test_the_rule_selects_the_instances_that_the_model_does(method):
    bags, names = boxed(0, width=3), ["mass (g)", "class", "pH"]
    X = np.asarray(bags.instances) * [1e-4, 1e3, 1] + [1, 0, 0]
    bags = Bags(X, bags.offsets, labels=np.where(bags.labels, "active", "inactive"))
    model = APR(method, negative_class="inactive").fit(bags)
    [(name, rule)] = model.rules(names).items()
    by_rule = pd.DataFrame(X, columns=names).eval(rule).to_numpy()
    by_model = np.asarray(model.predict_instances(bags)) == name
    assert name == "active"
    assert by_rule[by_model].all()
    assert by_rule.sum() <= 1.02 * by_model.sum()
    assert "<= x0 <=" in model.rules()[name]
    with pytest.raises(ValueError, match="2 names, but the model has 3"):
        model.rules(names[:2])


@both_methods
def test_bags_may_span_blocks(method):
    bags = boxed(0, n_bags=40, width=3)
    expected = APR(method).fit(bags).decision_function(bags)
    with dask.config.set({"daskweak.block-size": 2000, "scheduler": "synchronous"}):
        found = APR(method).fit(cut(bags, 13)).decision_function(cut(bags, 13))
    assert_allclose(found, expected, atol=1e-9)


def test_too_many_instances_or_bags_are_refused():
    with pytest.raises(ValueError, match="50,000 bags, but got 60,000 in 60,000"):
        APR().fit(Bags(da.zeros((60_000, 2)), np.arange(60_001)), np.arange(60_000) % 2)
    with pytest.raises(ValueError, match=r"at most 524,288 .* Use EMDD"):
        APR().fit(Bags(da.zeros((10**6, 32)), [0, 1, 10**6]), [0, 1])


@both_methods
def test_defaults_reach_80_percent_on_musk(method, dataset):
    assert accuracy_on_folds(APR(method), dataset("mil_musk1"), 2) >= 0.8


def test_column_names_reach_the_rule_and_guard_against_another_order(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(2, 9, (200, 2)), columns=["length", "charge"])
    frame = frame.assign(molecule=np.arange(200) // 5, active=np.arange(200) // 5 % 2)
    frame.loc[5::10, "length"] = rng.uniform(0, 1, 20)
    Bags.from_frame(frame, "molecule", "active").to_zarr(path := tmp_path / "bags.zarr")
    model = APR().fit(Bags.from_zarr(path)[2:])
    assert "length" in model.rules()[1]
    assert model.predict([frame[["length", "charge"]].to_numpy()[:5]]) == [0]

    frame["molecule"] += 40
    swapped = Bags.from_frame(frame, "molecule", "active", features=["charge", "length"])
    with pytest.raises(ValueError, match="fitted on 'length', 'charge'"):
        model.predict(swapped)
    with pytest.raises(ValueError, match="list of features"):
        swapped.to_zarr(path, append=True)
