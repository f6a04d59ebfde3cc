"""What a checkpoint answers, what it must not, and what it leaves."""

import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from unittest import mock
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.model_selection import cross_val_score

import daskweak
from daskweak._engine import Sample, checkpointed, concurrently, named_input, open_rows, summaries
from daskweak._engine.digests import digest
from daskweak._engine.iterations import Iterations
from daskweak._locations import Location
from daskweak.cluster import KMeans
from daskweak.linear_model import LinearClassifier
from daskweak.model_selection import choose_k

X = np.random.default_rng(0).random((1200, 3))


class Killed(BaseException):
    pass


def lloyd(**params):
    return KMeans(6, init=X[:6], tol=0).set_params(**params)


def lazy(X, rows=300):
    return da.from_array(X, (rows, -1), name=False)


@pytest.fixture(autouse=True)
def folder(tmp_path):
    settings = {"checkpoint": tmp_path / "record", "checkpoint-interval": 0, "block-size": "8 KiB"}
    with dask.config.set({f"daskweak.{key}": value for key, value in settings.items()}):
        yield tmp_path / "record"


@pytest.fixture
def interrupt():
    """Runs a function until its fits have made so many iterations."""
    record = Iterations.record

    def run(function, *args, after=5):
        counts = iter(range(1, after))

        def counted(*args, **kwargs):
            if next(counts, None) is None:
                raise Killed
            record(*args, **kwargs)

        with mock.patch.object(Iterations, "record", counted), pytest.raises(Killed):
            function(*args)

    return run


@pytest.fixture
def answered(caplog):
    """The number of passes that each fit says it has resumed with, since the last look."""
    caplog.set_level(logging.INFO, "daskweak")

    def counts():
        found = re.findall(r"with (\d+) passes answered", caplog.text)
        caplog.clear()
        return list(map(int, found))

    return counts


def assert_as_without_checkpoint(model, X, **arguments):
    found = model.fit(X, **arguments).cluster_centers_
    with dask.config.set({"daskweak.checkpoint": None}):
        assert_array_equal(found, model.fit(X, **arguments).cluster_centers_)


@pytest.mark.parametrize("form", [np.array, lazy, csr_array])
def test_equal_input_resumes_and_nothing_is_left(form, interrupt, answered, folder):
    interrupt(lloyd().fit, form(X))
    assert_as_without_checkpoint(lloyd(), form(X))
    assert answered() == [5]
    assert not any(folder.iterdir())


def test_a_fit_can_move_to_a_cluster(interrupt, answered, cluster):
    with dask.config.set(scheduler="threads"):
        interrupt(lloyd().fit, lazy(X))
    assert_as_without_checkpoint(lloyd(), lazy(X))
    assert answered() == [5]


def test_other_data_parameters_or_chunks_start_afresh(interrupt, answered, monkeypatch):
    interrupt(lloyd().fit, lazy(X))
    edited = X.copy()
    edited[-1, -1] += 1e-9
    assert_as_without_checkpoint(lloyd(), lazy(edited))
    assert_as_without_checkpoint(lloyd(), lazy(X), sample_weight=np.arange(len(X)))
    assert_as_without_checkpoint(lloyd(), lazy(X, 400))
    assert_as_without_checkpoint(lloyd(max_iter=50), lazy(X))
    monkeypatch.setattr(daskweak, "__version__", "99")
    assert_as_without_checkpoint(lloyd(), lazy(X))
    assert answered() == []


def test_a_store_rewritten_under_its_dask_name_starts_afresh(interrupt, answered, tmp_path):
    store = zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(300, 3))
    opened = da.from_zarr(store)
    interrupt(lloyd().fit, opened)
    store[-1] = 5
    assert_as_without_checkpoint(lloyd(), opened)
    assert answered() == []


def test_named_input_is_compared_by_its_name_and_first_chunk(interrupt, answered):
    reads = []
    counted = lazy(X).map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    with named_input("job 1"):
        interrupt(lloyd().fit, counted)
    assert len(reads) == counted.npartitions + 1
    for name, rows in [("job 1", lazy(X[::-1])), ("job 2", counted), ("job 1", counted)]:
        assert answered() == []
        with named_input(name):
            assert_as_without_checkpoint(lloyd(), rows)
    assert answered() == [5]


def test_the_fits_of_a_named_job_can_differ_after_their_first_chunk(answered):
    folds = [lazy(np.vstack([X[:300], X[300:] * factor])) for factor in (1, 2)]
    weights = [da.from_array(np.repeat([1, last], 600), 300) for last in (1, 5)]
    with dask.config.set({"daskweak.checkpoint-keep": True}):
        for weight in weights:
            with named_input("job"):
                for fold in folds:
                    assert_as_without_checkpoint(lloyd(), fold, sample_weight=weight)
    assert answered() == []


def scaled(block, factor):
    return block.X * factor


def test_a_run_that_goes_another_way_computes(answered):
    def passes(factors):
        rows = open_rows(X)
        return concurrently(lambda f=f: rows.map(scaled, f).hold().reduce(np.sum) for f in factors)

    with dask.config.set({"daskweak.checkpoint-keep": True}):
        with checkpointed("sums"):
            passes([1, 2, 3])
        with checkpointed("sums"):
            assert passes([3, 1]) == pytest.approx([3 * X.sum(), X.sum()])
            assert passes([4]) == pytest.approx([4 * X.sum()])
    assert answered() == [2]


def test_digests_see_values_and_not_their_history():
    assert digest([X, X]) == digest([X.copy(), np.asfortranarray(X)])
    closures = [lambda x, k=k: x * k for k in (1, 2)]
    others = [X, X.T, X.astype("f4"), X.ravel(), 1, 1.0, np.float64(1), *closures]
    assert len({digest(other) for other in others} - {None}) == len(others)
    assert digest(lazy(X)) is digest(sys.stdout) is None


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: b"", "flip"])
def test_a_damaged_file_costs_only_its_own_passes(damage, interrupt, answered, folder):
    interrupt(lloyd().fit, X)
    last = max(folder.glob("*/*"))
    data = last.read_bytes()
    flipped = data[:200] + bytes([data[200] ^ 1]) + data[201:]
    last.write_bytes(flipped if damage == "flip" else damage(data))
    assert_as_without_checkpoint(lloyd(), X)
    assert answered() == [4]


def test_a_record_runs_no_code(interrupt, answered, folder, tmp_path):
    class Command:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    interrupt(lloyd().fit, X)
    for file in folder.glob("*/*"):
        with zipfile.ZipFile(file) as archive:
            keys = archive.namelist()
        with zipfile.ZipFile(file, "w") as archive:
            for key in keys:
                archive.writestr(key, pickle.dumps(Command()))
    assert_as_without_checkpoint(lloyd(), X)
    assert answered() == []
    assert not (tmp_path / "ran").exists()


def test_summaries_come_back_as_they_were():
    names = np.array(["a", None], object)
    sample = Sample(np.arange(2), csr_array(np.eye(2)), names, np.asfortranarray(X))
    plain = [{1: np.float32(2)}, {np.str_("b"), 3}, np.array(1), X[:0], np.datetime64("2020")]
    found, others = summaries.from_bytes(summaries.to_bytes((sample, plain)))
    assert digest(found) == digest(sample)
    assert found.weights.flags.f_contiguous
    assert repr(others[::2]) == repr(plain[::2])
    assert others[1] == plain[1]
    assert others[3].shape == (0, 3)
    with pytest.raises(pickle.PicklingError):
        summaries.to_bytes(Location("/"))


def test_quick_passes_share_a_write_also_at_a_url(interrupt, answered):
    url = Location.of(f"memory://{uuid4().hex}")
    with dask.config.set({"daskweak.checkpoint": url.url, "daskweak.checkpoint-interval": "1 h"}):
        interrupt(lloyd().fit, X)
        assert len(url.files()) == 1
        lloyd().fit(X)
    assert answered() == [5]
    assert url.files() == []


def test_a_record_stops_at_its_size(interrupt, answered, caplog):
    with dask.config.set({"daskweak.checkpoint-size": "1 kB"}):
        interrupt(lloyd().fit, X)
    assert caplog.text.count("no more room") == 1
    assert_as_without_checkpoint(lloyd(), X)
    assert answered()[0] in (1, 2)


def test_a_full_disk_ends_the_fit_with_its_cause(monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Location, "write_bytes", full)
    with pytest.raises(OSError, match="No space left"):
        lloyd().fit(X)


def test_a_file_is_no_folder(folder):
    folder.write_text("mine")
    with pytest.raises(ValueError, match="must be a folder"):
        lloyd().fit(X)


def test_fits_at_once_can_share_a_folder(interrupt):
    interrupt(lloyd().fit, X)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda model: model.fit(X), [lloyd() for _ in range(4)]))
    for model in found:
        assert_array_equal(model.cluster_centers_, lloyd().fit(X).cluster_centers_)


def test_kept_records_answer_the_finished_folds(answered):
    y = X[:, 0] > X[:, 1]
    with dask.config.set({"daskweak.checkpoint-keep": True}):
        first = cross_val_score(LinearClassifier(), X, y, cv=3, scoring="neg_log_loss")
        assert answered() == []
        again = cross_val_score(LinearClassifier(), X, y, cv=3, scoring="neg_log_loss")
    assert_array_equal(again, first)
    assert len(answered()) == 3


def test_unseeded_fits_differ_though_their_records_are_kept():
    with dask.config.set({"daskweak.checkpoint-keep": True}):
        first, second = (KMeans(20, random_state=None).fit(X).cluster_centers_ for _ in range(2))
    assert not np.array_equal(first, second)


@pytest.mark.filterwarnings("ignore:There is no clear k")
def test_the_fits_of_choose_k_share_one_record(answered, folder):
    fit, arguments = KMeans.fit, (KMeans(random_state=None), X, [2, 3])

    def until_the_last(model, X):
        if model.n_clusters == 5:
            raise Killed
        return fit(model, X)

    with mock.patch.object(KMeans, "fit", until_the_last), pytest.raises(Killed):
        choose_k(*arguments)
    n_files = len(list(folder.glob("*/*")))
    choose_k(*arguments)
    assert answered() == [n_files - 4]  # The others hold a seed each.


SCRIPT = """
import logging, os, signal, dask, numpy as np
from daskweak._engine import Iterations
from daskweak.cluster import KMeans

record = Iterations.record
def until_killed(loop, *args, **kwargs):
    if len(loop) == 7:
        os.kill(os.getpid(), signal.SIGKILL)
    record(loop, *args, **kwargs)
Iterations.record = until_killed
X = np.random.default_rng(0).random((1200, 3))
with dask.config.set({"daskweak.block-size": "8 KiB"}):
    KMeans(6, init=X[:6], tol=0).fit(X)
"""


def test_a_process_that_was_killed_is_resumed_by_another(answered, folder):
    settings = {"DASK_DASKWEAK__CHECKPOINT": str(folder), "DASK_DASKWEAK__CHECKPOINT_INTERVAL": "0"}
    process = subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | settings, check=False)
    assert process.returncode == -signal.SIGKILL
    assert_as_without_checkpoint(lloyd(), X)
    assert answered() == [8]
