import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import ks_2samp

from daskweak.tables import _survey, describe_clusters


@pytest.fixture(scope="module")
def segments():
    rng, n = np.random.default_rng(0), 1500
    y = rng.choice(["big", "new", "quiet"], n, p=[0.2, 0.3, 0.5])
    days = rng.normal(np.where(y == "new", 1000, 400), 100).round()
    table = pd.DataFrame(
        {
            "spend": rng.lognormal(np.where(y == "big", 6.7, 5), 0.4),
            "plan": np.where(rng.random(n) < np.where(y == "big", 0.8, 0.1), "pro", "free"),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "rating": np.where((y == "quiet") & (rng.random(n) < 0.7), np.nan, rng.random(n)),
            "refunds": (y == "new") * (rng.random(n) < 0.4) * rng.integers(1, 5, n),
            "noise": rng.standard_cauchy(n),
            "town": [f"town {i}" for i in rng.integers(60, size=n)],
            "name": [f"person {i}" for i in range(n)],
        }
    )
    return table, y


def test_findings_agree_with_pandas_and_scipy(segments):
    table, y = segments
    found = describe_clusters(table, y, top=None)
    assert list(found) == [
        *("cluster", "size", "share", "column", "category"),
        *("in_cluster", "elsewhere", "strength", "description"),
    ]
    assert set(found["column"]) == {"spend", "plan", "joined", "rating", "refunds"}
    assert found.groupby("cluster")["strength"].is_monotonic_decreasing.all()
    by, big = found.set_index(["cluster", "column"]), y == "big"

    spend, inside, outside = by.loc["big", "spend"], table["spend"][big], table["spend"][~big]
    assert (spend["size"], spend["share"]) == (big.sum(), big.mean())
    assert (spend["in_cluster"], spend["elsewhere"]) == (inside.median(), outside.median())
    assert spend["strength"] == pytest.approx(ks_2samp(inside, outside).statistic, abs=0.01)
    assert spend["description"] == (
        f"spend is high: {inside.median():.0f}, against {outside.median():.0f} elsewhere"
    )
    plan, (theirs, own) = by.loc["big", "plan"], (table["plan"] == "pro").groupby(big).mean()
    assert plan["description"] == f"plan is 'pro' for {own:.0%}, against {theirs:.0%} elsewhere"
    assert (plan["category"], plan["strength"]) == ("pro", pytest.approx(own - theirs))
    assert by.loc["new", "joined"]["in_cluster"] == table["joined"][y == "new"].median()
    assert by.loc["new", "joined"]["description"].startswith("joined is late: 2022-")
    assert by.loc["new", "refunds"]["description"].startswith("refunds is above 0 for ")
    assert by.loc["quiet", "rating"]["description"].startswith("rating is empty for ")


def test_top_keeps_the_strongest(segments):
    assert describe_clusters(*segments, top=1)["column"].tolist() == ["spend", "joined", "rating"]


def test_partitions_change_nothing_even_where_rows_are_sampled(segments, monkeypatch, cluster):
    monkeypatch.setattr(_survey, "_MOST_ROWS", 600)
    table, y = segments
    frame = dd.from_pandas(table, npartitions=5)
    frame, kept = (
        frame.map_partitions(lambda part: part[part.index // 300 != 1]),
        np.r_[:300, 600:1500],
    )
    labels = da.from_array(y, chunks=700)[da.from_array(np.isin(np.arange(1500), kept), 700)]
    assert_frame_equal(
        describe_clusters(frame, labels), describe_clusters(table.loc[kept], y[kept])
    )


def test_a_small_cluster_is_seen_among_many_rows_and_elsewhere_is_weighted():
    y = np.repeat([0, 1, 2], [180_000, 20_000, 30])
    X = np.column_stack([y == 2, y == 1]) + np.random.default_rng(0).normal(0, 0.01, (len(y), 2))
    found = describe_clusters(da.from_array(X, (70_000, 1)), y, names=["rare", "other"])
    [row] = found[found["cluster"] == 2].to_dict("records")
    assert (row["size"], row["column"], row["strength"]) == (30, "rare", pytest.approx(1, abs=0.01))
    flags = describe_clusters(pd.DataFrame({"flag": y > 0}), y)
    assert flags["elsewhere"].iloc[-1] == pytest.approx(0.1)


def test_a_cluster_between_the_others_gets_a_range():
    y = np.arange(300) // 100
    found = describe_clusters(pd.DataFrame({"age": 20 * y + np.arange(300) % 10}), y)
    assert found["description"][1] == "age is between 20 and 29 for 100%, against 0% elsewhere"


def test_a_column_of_vectors_is_described_by_entry():
    y = np.arange(200) % 2
    vectors = np.random.default_rng(0).normal(size=(200, 5)) + np.outer(y, [0, 0, 0, 4, 0])
    assert set(describe_clusters(pd.DataFrame({"v": list(vectors)}), y)["column"]) == {"v[3]"}


@pytest.mark.parametrize("k", [1, 2, 12])
def test_random_labels_have_no_findings_but_keep_their_sizes(segments, k):
    y = np.random.default_rng(k).integers(k, size=1500)
    found = describe_clusters(segments[0], y)
    assert found["column"].isna().all()
    assert found["size"].tolist() == np.bincount(y).tolist()


def test_rows_without_a_label_are_left_out(segments):
    table, y = segments
    known = y != "new"
    assert_frame_equal(
        describe_clusters(table, np.where(known, y, None)),
        describe_clusters(table[known], y[known]),
    )


def test_labels_that_do_not_fit_are_refused(segments):
    with pytest.raises(ValueError, match="1500 rows, but labels has shape"):
        describe_clusters(segments[0], segments[1][1:])
    with pytest.raises(ValueError, match="too many to describe"):
        describe_clusters(np.zeros((3000, 1)), np.arange(3000))


def test_odour_tells_mushrooms_apart(dataset):
    data = dataset("mushroom")
    found = describe_clusters(data["X"], data["y"], top=1, names=data["feature_names"])
    assert found["column"].tolist() == ["odor", "odor"]
