"""Every estimator resumes from a checkpoint, and reads nothing for the passes it had finished."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from daskweak._engine.journal import Journal

pytestmark = pytest.mark.usefixtures("several_blocks")

# These hold values for each row whatever the budget, and compute them again on resuming.
HOLDS = {"MIMLSVM": 1}


class Killed(BaseException):
    pass


def test_an_unseeded_fit_resumes_to_the_same_result(subject, X, y, tmp_path, monkeypatch):
    rows_read, recorded, put = [], [], Journal.put
    unseeded = {"random_state": None} if "random_state" in subject.cls().get_params() else {}

    def read(block):
        rows_read.append(len(block))
        return block

    def fit(luck, killed_after=None):
        def watched(journal, key, answer):
            put(journal, key, answer)
            recorded.append((key, sum(rows_read)))
            if len(recorded) == killed_after:
                raise Killed

        monkeypatch.setattr(Journal, "put", watched)
        monkeypatch.setattr(np.random.mtrand, "_rand", np.random.RandomState(luck))
        rows_read.clear()
        recorded.clear()
        lazy = da.from_array(X, (150, -1), name=False).map_blocks(read, meta=X[:0])
        with dask.config.set({"daskweak.checkpoint": tmp_path, "daskweak.memory-budget": 0}):
            return subject.make(**unseeded).fit(subject.inputs(lazy), subject.per_sample(y))

    whole = fit(luck=0)
    (keys, read_by_then), all_reads = zip(*recorded, strict=True), sum(rows_read)
    n_finished = len(keys) * 3 // 4 or 1
    with pytest.raises(Killed):
        fit(luck=0, killed_after=n_finished)
    finished = {key for key, _ in recorded}
    resumed = fit(luck=1)

    assert {key for key, _ in recorded} == set(keys) - finished
    compared_and_held = (1 + HOLDS.get(subject.cls.__name__, 0)) * len(X)
    assert sum(rows_read) <= compared_and_held + all_reads - read_by_then[n_finished - 1]
    assert not any(tmp_path.iterdir())
    found = subject.computed(resumed, X)
    for name, values in subject.computed(whole, X).items():
        assert_array_equal(found[name], values, err_msg=name)
