import dask
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Two far-apart classes in bags of four, written to table.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)
    rng = np.random.default_rng(0)
    is_far = np.repeat(rng.permutation(30) % 2, 4)
    frame = pd.DataFrame(rng.normal(size=(120, 2)) + np.outer(is_far, [20, 5]), columns=["x", "y"])
    frame.insert(0, "id", [f"{i:03}" for i in range(120)])
    frame["bag"] = [f"{i // 4:02}" for i in range(120)]
    frame["kind"] = np.where(is_far, "far", "NA")
    frame.to_csv("table.csv", index=False)
    with dask.config.set({"daskweak.read-block-size": 50 * 2 * 8}):
        yield frame
