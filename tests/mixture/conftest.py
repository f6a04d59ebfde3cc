import numpy as np
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def _serial_reference():
    """On small matrices and a busy machine, threads make scikit-learn many times slower."""
    with threadpool_limits(1):
        yield


@pytest.fixture(params=["full", "tied", "diag", "spherical"])
def covariance_type(request):
    return request.param


@pytest.fixture
def overlapping():
    """Makes rows from k tilted Gaussians that overlap, so that EM takes many steps."""

    def make(n=900, d=5, k=3):
        rng = np.random.default_rng(d)
        centers, shapes = rng.normal(size=(k, d)) * 3 / np.sqrt(d), rng.normal(size=(k, d, d))
        labels = rng.integers(k, size=n)
        noise = rng.normal(size=(n, d))
        return (
            centers[labels] + noise + np.einsum("nd,nde->ne", noise, shapes[labels]) / (2 * d**0.5)
        )

    return make


@pytest.fixture
def start_at():
    """Makes the parameters of a whole start, with these means and round covariances."""

    def make(means, covariance_type="full", variance=1.0, reg_covar=1e-6):
        k, d = means.shape
        precisions = {
            "full": np.tile(np.eye(d), (k, 1, 1)),
            "tied": np.eye(d),
            "diag": np.ones((k, d)),
            "spherical": np.ones(k),
        }[covariance_type]
        return {
            "n_components": k,
            "covariance_type": covariance_type,
            "reg_covar": reg_covar,
            "weights_init": np.full(k, 1 / k),
            "means_init": means.astype(np.float64),
            "precisions_init": precisions / variance,
        }

    return make
