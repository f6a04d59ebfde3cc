import dask
import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.decomposition import PCA


@pytest.fixture(params=["auto", "12 KiB"], ids=["one block", "several"])
def blocks(request):
    with dask.config.set({"daskweak.block-size": request.param}):
        yield


@pytest.fixture(scope="session")
def mnist(dataset):
    """Its 50 leading components, the digits, and the official sets of 1 and 5 labels a class."""
    data = dataset("mnist")
    components = PCA(50, random_state=0).fit_transform(data["X"].astype(np.float32))
    return components, data["y"].astype(int), {1: data["labeled_1pc"], 5: data["labeled_5pc"]}


@pytest.fixture(params=[(500, 0.05, 12), (20_000, 0.1, 1)], ids=["near copies", "dense noise"])
def crowded_moons(request):
    n, noise, copies = request.param
    moons, sides = (
        np.repeat(part, copies, axis=0) for part in make_moons(n, noise=noise, random_state=0)
    )
    return moons + 1e-6 * np.random.default_rng(0).normal(size=moons.shape), sides
