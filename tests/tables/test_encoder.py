import datetime
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from scipy.stats import skew
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import daskweak
from daskweak.cluster import KMeans
from daskweak.tables import TableEncoder, _survey


def encode(**columns):
    return TableEncoder().fit_transform(pd.DataFrame(columns))


def lazy(frame, *cuts):
    parts = [frame.iloc[a:b] for a, b in zip((0, *cuts), (*cuts, len(frame)), strict=True)]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(map(dask.delayed, parts)), meta=frame[:0])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    n = 400
    frame = pd.DataFrame(
        {
            "spend": rng.lognormal(3, 1, n).round(2),
            "visits": rng.poisson(3, n),
            "plan": rng.choice(["free", "pro", "NA"], n),
            "office": rng.choice(["007", "012", "100"], n),
            "active": rng.random(n) < 0.3,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "wait": pd.to_timedelta(rng.integers(1, 900, n), "min"),
            "taste": list(rng.normal(size=(n, 3)).astype(np.float32)),
        }
    )
    for name in "spend", "plan", "joined", "taste":
        frame[name] = frame[name].mask(rng.random(n) < 0.1)
    return frame


@parametrize_with_checks([TableEncoder()])
@pytest.mark.filterwarnings("ignore:TableEncoder leaves out")
def test_conventions(estimator, check):
    check(estimator)


def test_columns_are_named_for_what_they_hold(table):
    encoder = TableEncoder().fit(table)
    X = pd.DataFrame(encoder.transform(table), columns=encoder.get_feature_names_out())
    assert list(X) == [
        *("spend", "spend is empty", "visits", "plan=NA", "plan=free", "plan=pro", "plan is empty"),
        *("office=007", "office=012", "office=100", "active=True", "joined", "joined is empty"),
        *("wait", "taste[0]", "taste[1]", "taste[2]", "taste is empty"),
    ]
    assert np.isfinite(X).all(axis=None)
    assert_array_equal(X["plan=pro"] > 0, table["plan"] == "pro")
    assert_array_equal(X["taste is empty"], table["taste"].isna())
    assert X["joined"].corr(table["joined"].rank()) > 0.99


@pytest.mark.parametrize("cuts", [(), (0, 1, 1, 399), (150, 300)])
def test_partitions_change_nothing_even_where_rows_are_sampled(table, cuts, monkeypatch):
    monkeypatch.setattr(_survey, "_MOST_ROWS", 150)
    frame = lazy(table, *cuts)
    X = TableEncoder().fit_transform(frame)
    assert X.chunks[0] == tuple(np.diff([0, *cuts, len(table)]))
    assert_array_equal(X.compute(), TableEncoder().fit_transform(table), strict=True)


def test_a_frame_that_dask_has_turned_into_text_gives_the_same(table, cluster):
    table["price"] = [Decimal(i % 50) / 4 for i in range(len(table))]
    table["born"] = [datetime.date(1950 + i % 50, 1, 1) for i in range(len(table))]
    table["active"] = table["active"].astype(object).mask(table.index < 30)
    frame = dd.from_pandas(table, npartitions=3).persist()
    X = TableEncoder().fit(frame).transform(frame)
    assert_allclose(X.compute(), TableEncoder().fit_transform(table), atol=1e-6)


def test_a_fit_reads_twice_and_a_transform_not_at_all(table):
    reads = []
    frame = lazy(table[["spend", "plan"]], 200)
    frame = frame.map_partitions(lambda part: reads.append(1) or part, meta=frame._meta)
    with dask.config.set(scheduler="sync"):
        assert isinstance(TableEncoder().fit(frame).transform(frame), da.Array)
    assert len(reads) == 2 * 2


def test_next_months_file_may_order_and_type_its_columns_differently(table):
    encoder = TableEncoder().fit(table)
    retyped = table.assign(
        spend=table["spend"].astype(str).fillna("N/A"),
        visits=table["visits"].astype(float),
        plan=(" " + table["plan"]).astype("category"),
        office=table["office"].astype(int),
        active=table["active"].map({True: "yes", False: "0"}),
        joined=table["joined"].dt.strftime("%Y-%m-%dT01:00:00+01:00"),
        wait=table["wait"].astype(str),
        taste=table["taste"].map(lambda vector: str(vector.tolist()), na_action="ignore"),
        extra="ignored",
    ).iloc[:, ::-1]
    assert_array_equal(encoder.transform(retyped), encoder.transform(table))
    assert np.isfinite(encoder.transform(table.assign(**dict.fromkeys(table, np.nan)))).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename(columns={"spend": "spent"}), "no column 'spend'.*'spent'"),
        (lambda t: t.assign(spend="12,5"), "'spend' holds numbers, but has the cell '12,5'"),
        (lambda t: t.assign(joined="03/04/2020"), "'joined' holds dates.*'03/04/2020'"),
        (lambda t: t.assign(joined=2020), "'joined' holds dates.*'2020'"),
        (lambda t: t.assign(wait=5), "'wait' holds durations"),
        (lambda t: t.assign(taste=[[1, 2]] * len(t)), "vectors of 2 numbers, but of 3"),
        (lambda t: t.assign(taste="[1. 2. ... 3.]"), "convert-string"),
        (lambda t: t.assign(plan=[["a", "b"]] * len(t)), "'plan' has lists of text"),
        (lambda t: pd.concat([t, t["plan"]], axis=1), "2 columns 'plan'"),
    ],
)
def test_what_cannot_be_read_is_named(table, change, message):
    encoder = TableEncoder().fit(table)
    with pytest.raises(ValueError, match=message):
        encoder.transform(change(table))


def test_useless_columns_are_left_out_and_reported(table):
    rows = np.arange(len(table))
    useless = {
        "name": [f"person {i}" for i in rows],
        "line": rows + 1000,
        "customer_id": rows**2,
        "country": "UK",
        "version": 2.5,
        "notes": None,
    }
    with pytest.warns(UserWarning, match="leaves out 6 columns: 'name', as nearly every row"):
        encoder = TableEncoder().fit(table.assign(**useless))
    assert list(encoder.left_out_) == list(useless)
    assert_array_equal(encoder.transform(table), TableEncoder().fit_transform(table))
    with pytest.raises(ValueError, match="No column is of use"):
        TableEncoder().fit(pd.DataFrame(useless))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*map(str, range(40)), "forty"], "'forty' can't be read as a number"),
        ([f"{i},5" for i in range(40)], "'0,5' can't be read as a number"),
        ([f"{i}/04/2020" for i in range(1, 30)], "'1/04/2020' can't be read as a date"),
    ],
)
def test_numbers_and_dates_that_end_up_as_text_are_reported(cells, message):
    with pytest.warns(UserWarning, match=message):
        encode(odd=cells * 5)


def test_units_change_nothing(rng):
    x = rng.lognormal(size=500)
    assert_allclose(encode(x=1e6 + 1000 * x), encode(x=x), atol=1e-5)
    assert_allclose(encode(x=1e-200 * x), encode(x=x), atol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("sigma", [1, 3])
def test_skew_is_removed(rng, sigma, sign):
    z = rng.normal(size=5000)
    [X] = encode(x=sign * np.exp(sigma * z)).T
    assert abs(skew(X)) < 0.5
    assert X.std() == pytest.approx(1, abs=0.01)
    assert sign * np.corrcoef(X, z)[0, 1] > 0.98


def test_a_small_cluster_is_not_mistaken_for_skew(rng):
    x = rng.normal(size=2000) + 10 * (np.arange(2000) < 300)
    assert np.corrcoef(encode(x=x)[:, 0], x)[0, 1] > 0.9999


@pytest.mark.parametrize("n", [12, 2000])
def test_wild_values_neither_crush_the_others_nor_fly_off(rng, n):
    x = rng.normal(size=n)
    x[::100] = 1e12
    [X] = encode(x=x).T
    assert X[x < 1e12].std() > 0.6
    assert X[0] == X.max() < 4


def test_a_placeholder_is_read_as_empty(rng):
    x, is_blank = rng.normal(50, 5, 500), np.arange(500) % 5 == 0
    with pytest.warns(UserWarning, match="-999 lies far out"):
        X = encode(x=np.where(is_blank, -999, x), twin=x)
    assert np.corrcoef(X.T)[0, 1] > 0.98


@pytest.mark.parametrize("n_levels", [2, 3, 20])
def test_any_two_categories_are_one_apart(n_levels):
    levels = [f"level {i}" for i in range(n_levels)]
    assert_allclose(pdist(encode(x=levels + levels[:1] * 200 + levels)[:n_levels]), 1, rtol=1e-6)


def test_a_rare_flag_is_no_outlier():
    assert np.ptp(encode(x=(np.arange(1000) < 5) * 7.0)) == pytest.approx(1)


def test_rare_categories_are_pooled_however_many(monkeypatch):
    monkeypatch.setattr(_survey, "_MOST_CHARACTERS", 2000)
    cities = [*"aaaabbbcc"] * 100 + [f"village {i}" for i in range(300)]
    encoder = TableEncoder(max_categories=2).fit(lazy(pd.DataFrame({"city": cities}), 500, 1100))
    assert list(encoder.get_feature_names_out()) == ["city=a", "city=b", "city is rare"]
    X = encoder.transform(pd.DataFrame({"city": ["c", "village 1", "new"]}))
    assert_array_equal(X > 0, [[False, False, True]] * 3)


def test_a_vector_keeps_its_geometry_and_weighs_as_one_column(rng):
    vectors = 1000 + 50 * rng.normal(size=(500, 64))
    X = encode(x=rng.normal(size=500), vector=list(vectors))
    ratios = pdist(X[:, 1:]) / pdist(vectors)
    assert ratios.std() < 1e-4 * ratios.mean()
    spreads = [pdist(part, "sqeuclidean").std() for part in (X[:, :1], X[:, 1:])]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.15)


def planted(rng, n, k, numbers, noise=(), categories=1, empty=0.0):
    """Segments at the corners of a simplex, seen through units, skew, dates and rounding."""
    y = rng.integers(k, size=n)
    turn = np.linalg.qr(rng.normal(size=(max(k, numbers),) * 2))[0]
    latent = 6 * turn[y, :numbers] + rng.normal(size=(n, numbers))
    guises = [
        lambda z: 1000 * z,
        lambda z: np.exp(z / 2),
        lambda z: pd.Timestamp("2020-01-01") + pd.to_timedelta((50 * z).round(), "D"),
        lambda z: np.floor(4 * np.exp(z / 3)),
    ]
    frame = pd.DataFrame({f"x{i}": guises[i % 4](z) for i, z in enumerate(latent.T)})
    for i in range(categories):
        own = np.where(rng.random(n) < 0.88, y, rng.integers(k, size=n))
        frame[f"kind{i}"] = [f"k{code}" for code in own]
    for i, n_levels in enumerate(noise):
        frame[f"noise{i}"] = [f"n{code}" for code in rng.integers(n_levels, size=n)]
    for name in frame.columns[:2]:
        frame[name] = frame[name].mask(rng.random(n) < empty)
    return frame, y


@pytest.mark.parametrize(
    "shape",
    [
        {"n": 300, "k": 3, "numbers": 3, "noise": [2]},
        {"n": 3000, "k": 1, "numbers": 4, "noise": [2, 3], "categories": 0, "empty": 0.1},
        {"n": 3000, "k": 2, "numbers": 2, "noise": [4]},
        {"n": 3000, "k": 4, "numbers": 8, "noise": [3], "categories": 0, "empty": 0.1},
        {"n": 3000, "k": 5, "numbers": 5, "noise": [2, 12, 200], "empty": 0.05},
        {"n": 3000, "k": 4, "numbers": 1, "noise": [3], "categories": 6},
    ],
    ids=str,
)
def test_kmeans_finds_planted_segments_and_not_a_category(rng, shape):
    frame, y = planted(rng, **shape)
    model = make_pipeline(TableEncoder(), KMeans("auto", random_state=0)).fit(frame)
    assert model[-1].n_clusters_ == shape["k"]
    assert adjusted_rand_score(y, model.predict(frame)) > 0.95


def test_kmeans_finds_a_given_number_of_segments_in_categories_alone(rng):
    frame, y = planted(rng, n=1000, k=4, numbers=0, noise=[3], categories=6)
    labels = KMeans(4, random_state=0).fit_predict(TableEncoder().fit_transform(frame))
    assert adjusted_rand_score(y, labels) > 0.95


def test_kmeans_finds_segments_in_many_flags_beside_a_number(rng):
    y = rng.integers(4, size=1000)
    flags = (rng.random((4, 40)) < 0.5)[y] ^ (rng.random((1000, 40)) < 0.2)
    X = TableEncoder().fit_transform(pd.DataFrame(flags).assign(noise=rng.normal(size=1000)))
    assert KMeans("auto", random_state=0).fit(X).n_clusters_ == 4


def test_mushrooms_part_into_edible_and_poisonous(dataset):
    data = dataset("mushroom")
    with pytest.warns(UserWarning, match="'veil-type', as it has the same value in every row"):
        X = TableEncoder().fit_transform(pd.DataFrame(data["X"], columns=data["feature_names"]))
    assert adjusted_rand_score(data["y"], KMeans(2, random_state=0).fit_predict(X)) > 0.6


def test_a_saved_pipeline_encodes_and_compares_as_before(table, tmp_path):
    model = make_pipeline(TableEncoder(), KMeans(3, random_state=0)).fit(table)
    daskweak.save(model, tmp_path / "model")
    loaded = daskweak.load(tmp_path / "model")
    later = table.assign(visits=table["visits"] * 100, plan="team")
    assert_array_equal(loaded[0].transform(later), model[0].transform(later))
    assert_array_equal(loaded.predict(lazy(later, 100)).compute(), model.predict(later))
    assert loaded[0].compare(later) == model[0].compare(later)
