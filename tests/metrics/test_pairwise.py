import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

from daskweak._algorithms.distances import TERMS
from daskweak._base.categories import UNSEEN, Categories
from daskweak._base.distances import learn_metric
from daskweak._engine import open_rows
from daskweak.metrics import pairwise_distances

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(131, 5)).round(1), RNG.normal(size=(37, 5)).round(1)
W = np.array([2, 0, 0.5, 1, 9])


def potential(X, Y, gamma):
    return np.sqrt(2 - 2 * np.exp(-gamma * cdist(X, Y, "sqeuclidean")))


CASES = {
    "euclidean": ("euclidean", {}, cdist(X, Y)),
    "weighted": ("euclidean", {"w": W}, cdist(X, Y, w=W)),
    "seuclidean": ("seuclidean", {}, cdist(X, Y, "seuclidean", V=Y.var(axis=0))),
    "cosine": ("cosine", {}, cdist(X, Y, "cosine")),
    "manhattan": ("manhattan", {}, cdist(X, Y, "cityblock")),
    "weighted manhattan": ("manhattan", {"w": W}, cdist(X, Y, "cityblock", w=W)),
    "hamming": ("hamming", {}, 5 * cdist(X, Y, "hamming")),
    "potential": ("potential", {"gamma": 0.3}, potential(X, Y, 0.3)),
    "default potential": (
        "potential",
        {},
        potential(X, Y, 1 / np.quantile(pdist(Y) ** 2, 0.5, method="inverted_cdf")),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_equals_scipy_in_memory_and_lazily(case):
    metric, params, expected = CASES[case]
    assert_allclose(pairwise_distances(X, Y, metric, **params), expected, atol=1e-12)
    left, right = da.from_array(X, ((0, 1, 130), 2)), da.from_array(Y, ((20, 0, 17), 3))
    for sides in (left, Y), (X, right), (left[left[:, 0] < 99], right):
        lazy = pairwise_distances(*sides, metric, **params)
        assert isinstance(lazy, da.Array)
        assert_allclose(lazy.compute(), expected, atol=1e-12)


@pytest.mark.parametrize("name", TERMS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_nearest_points_are_those_of_the_whole_matrix(name, dtype):
    metric = learn_metric(name, None, open_rows(Y))
    rows, points = metric((X * 1.01 ** (name != "hamming")).astype(dtype)), metric(Y)
    distances = metric.between(rows, points)
    for k in 1, 2:
        near = metric.nearest(rows, points, k)
        assert_allclose(near.distances, np.sort(distances)[:, :k])
        assert_allclose(near.distances, np.take_along_axis(distances, near.ids, 1))
    if name == "hamming":
        assert_array_equal(near.ids, np.argsort(distances, kind="stable")[:, :2])
    assert_allclose(metric.paired(rows, points, metric.labels(rows, points)), distances.min(axis=1))
    alone = metric.nearest(rows, points[:1], 2)
    assert (alone.ids == [0, -1]).all()
    assert np.isinf(alone.distances[:, 1]).all()
    assert metric.from_gaps(np.array(metric.to_gap(0.7))) == pytest.approx(0.7)


def test_nothing_cancels_far_from_the_origin():
    far = (X + 1e5).astype(np.float32)
    distances = pairwise_distances(far)
    assert distances.dtype == np.float32
    assert_allclose(distances, cdist(far, far), rtol=1e-6)
    assert not distances.diagonal().any()


def test_a_lazy_result_reads_nothing_and_has_bounded_chunks():
    def fail(block):
        raise OSError("read")

    lazy = pairwise_distances(da.zeros((50_000, 3), chunks=-1).map_blocks(fail, meta=X[:0]))
    assert lazy.shape == (50_000, 50_000)
    assert np.prod(lazy.chunksize) * 8 <= 2**27


TABLE = pd.DataFrame(
    {
        "town": ["Oslo", "Rome", None, "Oslo", None],
        "size": pd.Categorical(["S", "L", "L", "S", "S"], categories=["XL", "S", "L"]),
        "rooms": [1, 2, 2, 3, 1],
        "let": [True, False, True, True, True],
    }
)
WORDS = TABLE.astype(object).fillna("?").to_numpy().astype(str)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        dd.from_pandas(TABLE, npartitions=2),
        TABLE.to_numpy(),
        WORDS,
        WORDS.astype(bytes),
        WORDS.astype(np.dtypes.StringDType()),
        WORDS.tolist(),
        da.from_array(WORDS, (2, 3)),
    ],
    ids=["pandas", "dask frame", "objects", "text", "bytes", "strings", "lists", "dask array"],
)
def test_hamming_takes_text_and_categories(table):
    expected = (WORDS[:, None] != WORDS).sum(axis=2)
    assert_array_equal(np.asarray(pairwise_distances(table, metric="hamming")), expected)


def test_an_unseen_category_differs_from_all():
    new = TABLE[:1].assign(town="Lima")
    assert pairwise_distances(new, TABLE, "hamming").tolist() == [[1, 4, 3, 2, 1]]
    categories = Categories.of(TABLE)
    assert categories.values == {0: ["Oslo", "Rome", None], 1: ["L", "S"], 3: [False, True]}
    assert categories.encode(new).tolist() == [[UNSEEN, 1, 1, 1]]


@pytest.mark.parametrize(
    ("args", "params", "message"),
    [
        ((X, Y, "chebyshev"), {}, "'metric'"),
        ((X, Y[:, :3]), {}, "5 columns, but Y 3"),
        ((X, Y), {"w": -W}, "at least 0"),
        ((X, Y), {"w": W[:2]}, "shape"),
        ((X, Y), {"gamma": 1}, "'gamma'"),
        ((X, Y, "potential"), {"gamma": 0}, "positive"),
        ((X, Y * np.nan), {}, "NaN"),
        ((TABLE,), {}, "'town'"),
        ((TABLE, TABLE.iloc[:, ::-1], "hamming"), {}, "Select the same"),
        ((TABLE.assign(rooms="many"), TABLE, "hamming"), {}, "learnt as numbers"),
        ((np.arange(100_001).astype(str)[:, None], None, "hamming"), {}, "holds ids"),
    ],
)
def test_bad_input_is_named(args, params, message):
    with pytest.raises(ValueError, match=message):
        pairwise_distances(*args, **params)
