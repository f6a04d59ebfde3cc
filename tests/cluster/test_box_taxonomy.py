import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import daskweak
from benchmarks.taxonomy_loops import PlainBoxes
from daskweak._algorithms.taxonomy.box_cuts import best_cut
from daskweak._cli import main
from daskweak.cluster import BoxTaxonomy


def planted(sizes, n_noise=2, seed=0):
    """Boxes in different cells of a grid, in columns of very different units."""
    rng = np.random.default_rng(seed)
    cells = np.column_stack(np.unravel_index(rng.permutation(27)[: len(sizes)], (3, 3, 3)))
    lower = cells + rng.uniform(0.05, 0.25, cells.shape)
    upper, y = lower + rng.uniform(0.3, 0.6, cells.shape), np.repeat(range(len(sizes)), sizes)
    X = np.hstack([rng.uniform(lower[y], upper[y]), rng.random((len(y), n_noise))])
    return X * np.geomspace(1e-3, 1e6, X.shape[1]), y


@pytest.fixture
def customers():
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    # Within a pair of plans one is common and one rare, so frequency doesn't pair them.
    plans = np.array([["free", "trial"], ["team", None], ["free", "trial"]], object)
    regions = np.array([["north", "it's"], ["south", "west"], ["north", "it's"]])
    frame = {
        "age": rng.integers(np.array([18, 18, 50])[y], np.array([36, 36, 71])[y]),
        "plan": plans[y, (rng.random(900) < 0.3).astype(int)],
        "sales region": pd.Categorical(regions[y, rng.integers(2, size=900)]),
        "noise": rng.random(900),
        "flag": rng.random(900) < 0.5,
        "colour": rng.choice(list("rgb"), 900),
        "id": [f"c{i}" for i in range(900)],
    }
    return pd.DataFrame(frame), y


def assert_rules_pick_their_rows(model, frame):
    labels = model.predict(frame if hasattr(model, "feature_names_in_") else frame.to_numpy())
    for box, rule in enumerate(model.rules_):
        assert_array_equal(frame.query(rule).index, np.flatnonzero(labels == box), rule)


def test_the_best_cut_is_the_best_of_all_cuts():
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(2, size=24), rng.uniform(1, 2, 24)
    X = np.column_stack([rng.normal(size=(24, 3)) + codes[:, None], codes])

    def likelihood(rows):
        w = weights[rows]
        variances = np.diag(np.cov(X[rows, :3].T, aweights=w, bias=True))
        sides = np.sqrt(variances + (np.ptp(X[:, :3], axis=0) / 23) ** 2 / 12)
        kinds = 1 / np.sum((np.bincount(codes[rows], w) / w.sum()) ** 2)
        return w.sum() * np.log(w.sum() / sides.prod() / kinds)

    sides = [column > value for column in X.T for value in column if 3 <= sum(column > value) <= 21]
    gains = [likelihood(s) + likelihood(~s) - likelihood(s | ~s) for s in sides]
    cut = best_cut(X, weights, {3: 2}, 3)
    assert cut.gain == pytest.approx(max(gains), abs=1e-4)
    assert adjusted_rand_score(cut.sides(X), sides[np.argmax(gains)]) == 1


def test_the_tree_equals_a_plain_loop():
    X, _ = make_blobs(1500, 4, centers=6, cluster_std=2, random_state=0)
    assert_array_equal(BoxTaxonomy(6).fit(X).labels_, PlainBoxes(6).fit(X).labels_)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("sizes", [[300] * 4, [100] * 12, [2000, 200, 30]], ids=str)
def test_recovers_planted_boxes(sizes):
    X, y = planted(sizes, seed=len(sizes))
    model = BoxTaxonomy(len(sizes), max_samples=1000, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    boxes = [X[model.labels_ == box] for box in range(len(sizes))]
    assert_array_equal(model.lower_, [rows.min(axis=0) for rows in boxes])
    assert_array_equal(model.upper_, [rows.max(axis=0) for rows in boxes])
    assert sorted(model.sizes_) == sorted(sizes)
    assert_rules_pick_their_rows(model, pd.DataFrame(X).add_prefix("x"))


def test_stray_rows_and_a_spike_take_no_box():
    X, y = planted([500] * 4)
    rng = np.random.default_rng(0)
    X[::100] *= rng.normal(size=X[::100].shape) * 100
    X = np.column_stack([X, rng.random(len(X)) < 0.3, rng.poisson(2, len(X))])
    assert adjusted_rand_score(y, BoxTaxonomy(4).fit_predict(X)) > 0.97


def test_rules_are_exact_where_boxes_touch_and_the_volume_falls():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 2)), columns=["a", "in"])
    models = [BoxTaxonomy(k).fit(frame) for k in (1, 3, 9)]
    assert models[0].cost_ == 1 > models[1].cost_ > models[2].cost_
    assert_allclose(models[2].volumes_.sum(), models[2].cost_)
    for model in models:
        assert_rules_pick_their_rows(model, frame)


@pytest.mark.parametrize("lazy", [False, True], ids=["pandas", "dask"])
def test_mixed_columns(customers, lazy, tmp_path):
    frame, y = customers
    fitted = BoxTaxonomy(3).fit(dd.from_pandas(frame, npartitions=3) if lazy else frame)
    daskweak.save(fitted, tmp_path / "model")
    model = daskweak.load(tmp_path / "model")
    labels = model.predict(frame)
    assert adjusted_rand_score(y, labels) == 1
    assert "18.0 <= age <= 35.0" in model.rules_[labels[0]]
    assert model.categories_[labels[1]]["plan"] == ["team", None]
    assert_rules_pick_their_rows(model, frame)
    unseen = frame[:1].assign(**{"plan": "gold", "sales region": "east"})
    assert model.predict(unseen) == labels[0]


def test_numbers_among_objects_stay_numbers(customers):
    frame, y = customers
    model = BoxTaxonomy(3).fit(frame.to_numpy())
    assert adjusted_rand_score(y, model.predict(frame.to_numpy())) == 1
    assert np.isfinite(model.lower_[:, 0]).all()


def test_mushrooms(dataset):
    data = dataset("mushroom")
    frame = pd.DataFrame(data["X"], columns=data["feature_names"])
    model = BoxTaxonomy(10).fit(frame)
    assert pd.crosstab(model.labels_, data["y"]).max(axis=1).sum() / len(frame) > 0.9
    assert_rules_pick_their_rows(model, frame)


def test_the_command_line_reports_rules_with_the_tables_names(customers, tmp_path):
    customers[0][["noise", "age"]].to_csv(tmp_path / "in.csv", index=False)
    paths = [str(tmp_path / "in.csv"), "-o", str(tmp_path / "out")]
    CliRunner().invoke(main, ["fit", "box-taxonomy", *paths, "-p", "n_clusters=2"])
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["rules"] == ["18.0 <= age <= 35.0", "50.0 <= age <= 70.0"]


def test_too_few_distinct_rows():
    with pytest.warns(ConvergenceWarning, match="Only 2 of the 3"):
        assert BoxTaxonomy(3).fit([[0, 7], [1, 7]] * 20).rules_ == ["x0 == 0.0", "x0 == 1.0"]


@pytest.mark.parametrize(
    "levels",
    [
        pd.array([0, 100, 200]),
        pd.array([0.0, 0.1]),
        pd.array(["a", "b", None, "d"]),
        pd.Categorical([3, 1, 2]),
        np.array([True, False]),
        pd.array([True, False, None], "boolean"),
    ],
    ids=lambda levels: str(levels.dtype),
)
@pytest.mark.parametrize("n_rows", [60, 3000])
def test_a_lone_discrete_column_is_cut_before_noise(levels, n_rows):
    rng = np.random.default_rng(0)
    y = rng.integers(len(levels), size=n_rows)
    frame = pd.DataFrame({"u": rng.random(n_rows), "c": levels[y], "g": rng.normal(size=n_rows)})
    model = BoxTaxonomy(len(levels)).fit(frame)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert_rules_pick_their_rows(model, frame)


def test_a_gap_between_levels_is_measured_in_their_least_step():
    rng, levels = np.random.default_rng(0), np.tile([0, 1, 100], 200)
    X = np.column_stack([levels, rng.random(600) + 1.5 * rng.integers(2, size=600)])
    assert adjusted_rand_score(levels == 100, BoxTaxonomy(2).fit_predict(X)) == 1


def test_bools_read_as_bools():
    rules = BoxTaxonomy(2).fit(np.array([[True], [False]] * 20)).rules_
    assert sorted(rules) == ["x0 == False", "x0 == True"]


@pytest.mark.parametrize(
    "origin", [pd.Timestamp("2020"), pd.Timestamp("2020", tz="Asia/Tokyo"), pd.Timedelta(0)]
)
@pytest.mark.parametrize(("n_days", "lazy"), [(1, False), (90, True)])
def test_times_are_numbers(origin, n_days, lazy, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    days = pd.to_timedelta(300 * y + rng.integers(n_days, size=300), "D")
    frame = pd.DataFrame({"noise": rng.random(300), "when": origin + days})
    fitted = BoxTaxonomy(3).fit(dd.from_pandas(frame, npartitions=2) if lazy else frame)
    daskweak.save(fitted, tmp_path / "model")
    model = daskweak.load(tmp_path / "model")
    assert adjusted_rand_score(y, model.predict(frame)) == 1
    assert model.rules() == fitted.rules_
    assert_rules_pick_their_rows(model, frame)
