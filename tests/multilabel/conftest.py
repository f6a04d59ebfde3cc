import numpy as np
import pytest


@pytest.fixture(scope="session")
def tagged():
    """Noisy linear labels, common to rare, on columns of unlike units."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(500, 6))
    Y = Z @ rng.normal(size=(6, 4)) + rng.logistic(size=(500, 4)) > [0, 1, 3, 5]
    return Z * [1, 100, 0.01, 1, 1, 5] + 50, Y.astype(int)
