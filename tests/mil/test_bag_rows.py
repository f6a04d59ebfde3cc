"""Reductions and samples of bags don't depend on how the instances are cut into blocks."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daskweak._algorithms.bags.bag_rows import BagRows, Reduction
from daskweak._algorithms.bags.bag_samples import choose_bags, sample_bags, take_bags
from daskweak._engine import open_rows
from daskweak._kernels import segments

SIZES = np.array([1, 700, 3, 96, 1, 1, 150, 48])
OFFSETS = np.append(0, SIZES.cumsum())
X = np.random.default_rng(0).normal(size=(SIZES.sum(), 3))
BAGS = np.split(X, OFFSETS[1:-1])


@pytest.fixture(params=[1000, (701, 99, 200), 100, 7], ids=str)
def bags(request):
    with dask.config.set({"daskweak.block-size": 24 * np.min(request.param).item()}):
        return BagRows(open_rows(da.from_array(X, (request.param, -1))), OFFSETS)


@pytest.mark.parametrize("scratch", [0, 2**20], ids=["whole blocks", "slabs"])
@pytest.mark.parametrize(
    ("name", "oracle"), [("sums", np.sum), ("minima", np.min), ("maxima", np.max)]
)
def test_reductions_equal_a_loop_over_bags(bags, name, oracle, scratch):
    expected = [oracle(np.sin(bag), axis=0) for bag in BAGS]
    assert_allclose(getattr(bags, name)(np.sin, scratch), expected)
    lazy = bags.to_array(Reduction.of(np.sin, getattr(segments, name), scratch), np.float64, 3)
    assert_allclose(lazy.compute(), expected)
    assert tuple(len(part.compute()) for part in lazy.to_delayed().ravel()) == lazy.chunks[0]


def test_bags_that_fit_are_sampled_whole(bags):
    found = sample_bags(bags, len(X), seed=0)
    assert_array_equal(found.X, X)
    assert_array_equal(found.offsets, OFFSETS)


def test_only_the_largest_bags_are_thinned_whatever_the_blocks(bags):
    found = sample_bags(bags, 300, seed=0)
    assert found.sizes.tolist() == [1, 82, 3, 82, 1, 1, 82, 48]
    assert_array_equal(found.X, sample_bags(BagRows(open_rows(X), OFFSETS), 300, seed=0).X)
    for kept, bag in zip(np.split(found.X, found.offsets[1:-1]), BAGS, strict=True):
        assert np.isin(kept, bag).all()


def test_a_thinned_bag_keeps_its_highest_priorities(bags):
    found = take_bags(bags, np.array([1, 2]), 13, seed=0, priority=lambda X: X[:, 0])
    assert_array_equal(np.sort(found.X[:10, 0]), np.sort(BAGS[1][:, 0])[-10:])
    assert_array_equal(found.X[10:], BAGS[2])


def test_a_rare_class_is_kept_whole():
    classes = np.repeat([0, 1, -1], [5000, 30, 100])
    chosen = choose_bags(np.full(len(classes), 10), 4000, 0, classes)
    assert np.bincount(classes[chosen]).tolist() == [370, 30]
