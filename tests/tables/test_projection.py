import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from daskweak.tables import Projection


def test_float32_far_from_the_origin_is_scaled_rightly():
    X = (1e4 + np.random.default_rng(0).random((5000, 3))).astype(np.float32)
    X[:, 2] = 0.1
    scaled = Projection().fit_transform(da.from_array(X, (700, 2)))
    assert scaled.dtype == np.float32
    assert_allclose(scaled, StandardScaler().fit_transform(X.astype(float)), atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "scale"), [((400, 9), True), ((5, 9), False), ((300, 600), False)]
)
def test_components_equal_scikit_learns(shape, scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 3)) * [9, 5, 3] @ rng.normal(size=(3, shape[1]))
    X += 100 + rng.normal(size=shape) / 10
    pca = PCA(3, svd_solver="full")
    expected = pca.fit_transform(StandardScaler(with_std=scale).fit_transform(X))
    model = Projection(scale=scale, n_components=3).fit(X)
    assert_allclose(abs(model.transform(X)), abs(expected), atol=1e-5)
    assert_allclose(model.explained_variance_ratio_, pca.explained_variance_ratio_)


def test_a_gap_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        Projection().fit([[0, 1], [np.nan, 2]])
