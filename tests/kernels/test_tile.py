"""The tile screens in float32, yet its callers must be exact. SciPy's cdist is the oracle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from daskweak._algorithms.neighbors.lists import Candidates, Queries
from daskweak._kernels.matrices import first_copies, frozen
from daskweak._kernels.prototypes import Prototypes


@st.composite
def point_sets(draw):
    """Rows and prototypes of awkward sizes and scales; some in narrow clumps far apart, or tied."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, k, d = (draw(st.integers(1, most)) for most in (70, 40, 35))
    points = rng.normal(size=(n + k, d))
    match draw(st.sampled_from(["plain", "clumps", "grid", "outlier"])):
        case "clumps":
            points += 1e5 * rng.integers(2, size=(n + k, 1))
        case "grid":
            points = points.round()
        case "outlier":
            points[rng.integers(n + k)] *= 1e22
    points = (points + draw(st.sampled_from([0, 1e4]))) * 2.0 ** draw(st.integers(-40, 30))
    points = points.astype(draw(st.sampled_from(["float32", "float64"])))
    return frozen(points[:n]), frozen(points[n:])


@given(point_sets())
def test_nearest_is_exact_and_its_bounds_hold(points):
    X, centers = points
    prototypes, distances = Prototypes(centers, X.dtype), cdist(X, centers)
    labels, near, far = prototypes.nearest(X)
    ranked = np.sort(np.column_stack([distances, np.full(len(X), np.inf)]))
    assert_allclose(distances[np.arange(len(X)), labels], ranked[:, 0], rtol=1e-14)
    assert_allclose(prototypes.errors(X), ranked[:, 0] ** 2, rtol=1e-13)
    assert (near >= ranked[:, 0] * prototypes.scale).all()
    assert (far <= ranked[:, 1] * prototypes.scale).all()


@given(point_sets(), st.integers(1, 12))
def test_top_k_is_exact(points, k):
    X, candidates = points
    k = min(k, len(candidates))
    lists = Candidates.of(candidates).nearest(Queries.outside(X), k)
    squared = cdist(X, candidates, "sqeuclidean")
    assert_allclose(lists.squared, np.sort(squared)[:, :k], rtol=1e-13)
    assert_allclose(np.take_along_axis(squared, lists.ids, 1), lists.squared, rtol=1e-13)


@pytest.mark.parametrize("convert", [frozen, sparse.csr_array])
def test_ties_go_to_the_lowest_number(convert):
    grid = np.random.default_rng(0).integers(3, size=(1500, 4)).astype(float)
    order = np.argsort(cdist(grid[:50], grid, "sqeuclidean"), kind="stable")
    X = convert(grid[:50])
    assert_array_equal(Prototypes(grid, float).labels(X), order[:, 0])
    assert_array_equal(
        Candidates.of(convert(grid)).nearest(Queries.outside(X), 30).ids, order[:, :30]
    )


@pytest.mark.parametrize("convert", [frozen, sparse.csr_array])
def test_first_copies(convert):
    X = np.random.default_rng(0).integers(-1, 2, size=(300, 4)).astype(np.float32)
    expected = np.sort(np.unique(X, axis=0, return_index=True)[1])
    assert_array_equal(first_copies(convert(X)), expected)
