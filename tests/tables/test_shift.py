import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from daskweak.tables import TableEncoder
from daskweak.tables._shift import Profile


def month(n, seed, start="2030-01-01"):
    rng = np.random.default_rng(seed)
    days = pd.to_timedelta(rng.integers(31, size=n), "D")
    return pd.DataFrame(
        {
            "amount": rng.lognormal(2.5, 0.8, n).round(2),
            "balance": rng.normal(0, 40, n),
            "refund": rng.lognormal(size=n) * (rng.random(n) < 0.05),
            "rate": rng.choice([0.1, 0.2, 0.7], n),
            "age": np.where(rng.random(n) < 0.05, np.nan, rng.integers(18, 90, n)),
            "plan": rng.choice(["free", "pro", "team"], n, p=[0.6, 0.3, 0.1]),
            "shop": np.char.add("shop ", rng.integers(40, size=n).astype(str)),
            "day": pd.Timestamp(start) + days,
            "taste": list(rng.normal(size=(n, 4))),
        }
    )


@pytest.fixture(scope="module")
def encoder():
    return TableEncoder().fit(month(5000, 0))


@pytest.mark.parametrize("n", [1, 30, 300, 50_000])
def test_the_same_population_a_month_on_is_quiet(encoder, n):
    for seed in range(1, 2 if n > 300 else 8):
        shift = encoder.compare(month(n, seed, "2030-02-01").astype({"rate": np.float32}))
        assert not shift
        assert str(shift) == "No column has shifted."


@pytest.mark.filterwarnings("ignore:TableEncoder leaves out")
def test_a_fit_on_few_rows_does_not_take_its_own_noise_for_a_shift():
    later = month(5000, 100)
    assert not any(TableEncoder().fit(month(30, seed)).compare(later) for seed in range(8))


@pytest.mark.parametrize(
    ("column", "change", "sentence"),
    [
        (
            "amount",
            lambda x: x * 100,
            r"median 12\.\d at the fit, 1,2\d\d now; about 100 times larger",
        ),
        ("amount", lambda x: x / 1000, "about 1,000 times smaller"),
        ("amount", lambda x: x.mask(x.index % 10 == 0, x * 100), r"above .* 1% of rows .* 11% now"),
        ("amount", lambda x: x.mask(x.index % 5 == 0), "0% empty at the fit, 20% now"),
        ("balance", lambda x: x * 100, "middle half .* about 100 times wider"),
        ("refund", lambda x: x * 100, "apart from 0, median .* about 100 times larger"),
        ("refund", lambda x: x * 0, "0 in 9.% of rows at the fit, 100% now"),
        ("age", lambda x: x * np.nan, "5% empty at the fit, 100% now"),
        ("plan", lambda x: x.mask(x.index % 4 == 0, "team"), r"'team' in 10% of rows .* 3\d% now"),
        (
            "shop",
            lambda x: x.mask(x.index % 3 == 0, x.str[:-1] + "1").replace("shop 1", "shop 2"),
            "",
        ),
        ("day", lambda x: x - pd.DateOffset(years=60), "median 2030-01-1. at the fit, 1970-01-1."),
        ("taste", lambda x: x.map(lambda v: v / np.linalg.norm(v)), "in length, median"),
    ],
)
def test_a_shifted_column_is_named_alone(encoder, column, change, sentence):
    later = month(4000, 1)
    shift = encoder.compare(later.assign(**{column: change(later[column])}))
    assert list(shift.shifted) == [column]
    assert pd.Series(shift.sentences).str.contains(f"^{column}: .*{sentence}").any(), shift


def test_many_small_changes_in_a_mix_add_up(encoder):
    later = month(8000, 1)
    is_odd = later["shop"].str[-1].astype(int) % 2 == 1
    shift = encoder.compare(later[is_odd | (later.index % 3 == 0)])
    assert "and 19 other categories in 5" in shift.shifted["shop"]


@pytest.mark.parametrize("column", ["amount", "balance"])
def test_cents_show_in_thirty_rows(encoder, column):
    later = month(30, 1)
    assert list(encoder.compare(later.assign(**{column: later[column] * 100})).shifted) == [column]


def test_unseen_categories_are_counted_exactly_and_rare_ones_are_not_unseen():
    table = pd.DataFrame({"city": ["a", "b"] * 30_000 + [f"village {i}" for i in range(100)]})
    encoder = TableEncoder().fit(table)
    table.loc[[5, 30_000, 59_000], "city"] = ["x", "y", "x"]
    table.loc[7, "city"] = None
    shift = encoder.compare(dd.from_pandas(table, npartitions=4))
    assert (bool(shift), shift.unseen) == (False, {"city": 3})
    assert str(shift) == "city: 3 rows with a category that the fit never saw, such as 'x'"


def test_a_wide_array_is_profiled_in_one_pass():
    rng, reads = np.random.default_rng(0), []
    X = rng.integers(256, size=(1200, 784)) * (rng.random((1200, 784)) < np.linspace(0, 1, 784))
    lazy = da.from_array(X[:600], (300, 400)).map_blocks(
        lambda chunk: reads.append(1) or chunk, meta=X[:0, :0]
    )
    profile = Profile.of(lazy)
    assert len(reads) == 4
    X[:, 400] *= 100
    assert list(profile.compare(X[600:]).shifted) == ["x400"]


def test_an_array_is_matched_by_names_where_it_has_them():
    X = np.random.default_rng(0).normal([0, 50], 1, (100, 2))
    profile = Profile.of(X, ["a", "b"])
    assert not profile.compare(X[:, ::-1], ["b", "a"])
    assert list(profile.compare(X[:, ::-1]).shifted) == ["a", "b"]


def test_real_rows_are_quiet_until_a_class_takes_over(dataset):
    data = dataset("pendigits")
    X, y = data["X"], data["y"]
    profile = Profile.of(X[::2])
    assert not profile.compare(X[1::2])
    assert len(profile.compare(X[y == 3][:200]).shifted) > 10
