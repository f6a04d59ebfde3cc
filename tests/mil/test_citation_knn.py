import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, directed_hausdorff

from daskweak._algorithms.bags import hausdorff
from daskweak._algorithms.bags.hausdorff import MAXIMAL, BagSet
from daskweak.mil import Bags, CitationKNN
from tests.mil.concepts import accuracy_on_folds, cut, planted


def distance(A, B, rank):
    if rank == "max":
        return max(directed_hausdorff(A, B)[0], directed_hausdorff(B, A)[0])
    pairs = cdist(A, B)
    return max(np.sort(pairs.min(axis=axis))[:rank][-1] for axis in (0, 1))


def matrix(left, right, rank):
    return np.array([[distance(A, B, rank) for B in right] for A in left])


def votes(train, y, new, n_references, n_citers, rank):
    """By the definition: a citer ranks the new bag against the other training bags."""
    among, counts = matrix(train, train, rank), []
    for row in matrix(new, train, rank):
        nearer = [np.sum(np.delete(among[i], i) <= row[i]) for i in range(len(train))]
        voters = [*np.argsort(row)[:n_references], *np.flatnonzero(np.less(nearer, n_citers))]
        counts.append(np.bincount(y[voters], minlength=y.max() + 1))
    return np.array(counts)


def noise(n_bags, seed, most=8, width=3):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(rng.integers(1, most), width)) for _ in range(n_bags)]


@pytest.mark.parametrize("rank", [1, 3, "max"])
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_distances_are_scipys(rank, dtype, rtol):
    left, right = noise(7, 0, most=70, width=5), noise(9, 1, most=40, width=5)
    right.append(left[0])
    sets = [
        BagSet(np.concatenate(arrays, dtype=dtype), Bags.from_arrays(arrays).offsets)
        for arrays in (left, right)
    ]
    found = sets[0].distances(sets[1], MAXIMAL if rank == "max" else rank)
    assert_allclose(found, matrix(left, right, rank), rtol=rtol)


@pytest.mark.parametrize(
    ("n_bags", "n_references", "n_citers", "rank"),
    [(30, 2, 4, 1), (31, 3, 1, 2), (20, 1, 5, "max"), (20, 4, 0, 1), (4, 9, 9, 1), (5, 1, 4, 1)],
)
def test_the_vote_is_the_definitions(n_bags, n_references, n_citers, rank, monkeypatch):
    monkeypatch.setattr(hausdorff, "_SLAB_DISTANCES", 100)
    train, new, y = noise(n_bags, 0), noise(40, 1), np.arange(n_bags) % 2
    model = CitationKNN(n_references, n_citers, rank=rank, standardize=False).fit(train, y)
    against, in_favour = votes(train, y, new, n_references, n_citers, rank).T
    assert_array_equal(model.predict(new), in_favour > against)
    assert_array_equal(model.decision_function(new) > 0, in_favour > against)


def test_of_three_classes_one_with_the_most_votes_wins():
    train, new, y = noise(30, 0), noise(40, 1), np.arange(30) % 3
    predicted = CitationKNN(standardize=False).fit(train, y).predict(new)
    counts = votes(train, y, new, 2, 4, 1)
    assert_array_equal(counts[np.arange(40), predicted], counts.max(axis=1))


def test_a_tie_goes_to_the_negative_class_or_else_to_the_nearest_bag():
    train, new = [[[0.0]], [[1.0]]], [[[0.1]], [[0.9]]]
    assert CitationKNN().fit(train, [1, 0]).predict(new).tolist() == [0, 0]
    assert CitationKNN().fit(train, ["b", "a"]).predict(new).tolist() == ["b", "a"]
    assert CitationKNN(negative_class="b").fit(train, ["b", "a"]).predict(new).tolist() == ["b"] * 2


def test_the_maximal_distance_finds_the_planted_instances():
    y = np.arange(60) % 2
    assert CitationKNN(rank="max").fit(planted(y), y).score(planted(y, 1), y) > 0.95


@pytest.mark.parametrize("rank", [1, 2])
def test_bags_may_span_blocks(rank):
    bags = Bags.from_arrays(noise(15, 0, most=60), labels=np.arange(15) % 2)
    new = Bags.from_arrays(noise(15, 1, most=60))
    expected = CitationKNN(rank=rank).fit(bags).decision_function(new)
    with dask.config.set({"daskweak.block-size": 400}):
        found = CitationKNN(rank=rank).fit(cut(bags, 17)).decision_function(cut(new, 17))
    assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", [(500_002, 2), (40_000, 1000)])
def test_too_many_instances_are_refused_before_any_is_read(shape):
    unreadable = da.zeros(shape).map_blocks(lambda X: 1 / 0, meta=np.empty((0, 0)))
    with pytest.raises(ValueError, match=r"at most .* Use BagClassifier"):
        CitationKNN().fit(Bags(unreadable, [0, 1, shape[0]]), [0, 1])


def test_defaults_reach_85_percent_on_musk(dataset):
    assert accuracy_on_folds(CitationKNN(), dataset("mil_musk1"), 2) >= 0.85
