"""A store's promises where nothing can be renamed, tried at every step of a write."""

import threading
from contextlib import suppress
from itertools import count

import dask
import dask.array as da
import numpy as np
import pytest

import daskweak
from daskweak._data.stores import StoreError, new_store, open_store
from daskweak._data.zarr_arrays import write_lazily
from daskweak._locations import Location, LockLost
from daskweak.mil import Bags

pytestmark = pytest.mark.usefixtures("no_patience")

URL = "objects://bucket/store"


def write(value, n_rows=4, **options):
    bags = Bags(da.full((n_rows, 1), float(value), chunks=2), [0, n_rows])
    with dask.config.set({"daskweak.read-block-size": 3 * 8}):
        bags.to_zarr(URL, **options)


def content():
    """None if it is refused as absent or unfinished."""
    try:
        return Bags.from_zarr(URL).instances.compute().ravel().tolist()
    except (FileNotFoundError, StoreError) as error:
        if "does not exist" in str(error) or "is unfinished" in str(error):
            return None
        raise


def strays(objects):
    return [path for path in objects.store if not path.startswith("/bucket/store/")]


def restore(objects, state):
    objects.before = None
    objects.store.clear()
    objects.store.update(state)


def at_step(objects, step, action):
    """Run `action` ahead of one change. Returns a list, which then holds that change."""
    steps, reached = count(), []

    def before(verb, path):
        if next(steps) == step:
            reached.append((verb, path))
            objects.before = None
            action()

    objects.before = before
    return reached


WRITES = pytest.mark.parametrize(
    ("old", "options", "new"),
    [
        (None, {}, [2] * 3),
        ([1] * 4, {"overwrite": True}, [2] * 3),
        ([1] * 4, {"append": True}, [1] * 4 + [2] * 3),
    ],
    ids=["new", "overwrite", "append"],
)


@pytest.fixture
def start(objects, old):
    if old:
        write(1)
    return dict(objects.store)


@WRITES
def test_a_kill_leaves_the_old_store_or_the_new(objects, start, old, options, new):
    left = []
    objects.before = lambda _, path: "/locks/" in path or left.append(dict(objects.store))
    write(2, 3, **options)
    left.append(dict(objects.store))
    found = []
    for state in left:
        restore(objects, state)
        found.append(content())
        write(3, 1, overwrite=found[-1] is not None)
        assert (content(), strays(objects)) == ([3], [])
        assert "/bucket/store/instances/c/1/0" not in objects.store
    turn = found.index(new)
    assert turn > 5
    assert found == [old] * turn + [new] * (len(found) - turn)


@WRITES
def test_a_failure_leaves_the_old_store_or_the_new(objects, start, old, options, new):
    def fail():
        raise ConnectionError("unplugged")

    found = []
    for step in count():
        restore(objects, start)
        reached = at_step(objects, step, fail)
        try:
            write(2, 3, **options)
        except ConnectionError:
            objects.before = None
            found.append(content())
        else:
            objects.before = None
            assert content() == new
        if not reached:
            break
    assert found.count(old) > 5
    assert all(each in (old, new) for each in found)


@WRITES
def test_a_stalled_writer_changes_nothing_of_its_successors(objects, start, old, options, new):
    def take_over():
        # In a thread, as this may be called from one of zarr's.
        thread = threading.Thread(target=write, args=[3, 5], kwargs={"overwrite": True})
        thread.start()
        thread.join()

    n_refused = 0
    for step in count(1):  # At step 0 it has yet to ask for the lock.
        restore(objects, start)
        reached = at_step(objects, step, take_over)
        try:
            write(2, 3, **options)
        except LockLost:
            n_refused += 1
        if not reached:
            break
        [(verb, path)] = reached
        if verb == "delete" and path.startswith("/bucket/store/"):
            # Nothing can call back a deletion that is on its way, but the loss is noticed.
            with suppress(StoreError):
                assert content() == [3] * 5
        else:
            assert content() == [3] * 5, reached
    assert n_refused > 5


def test_a_new_store_is_not_copied(objects):
    changes = []
    objects.before = lambda *change: changes.append(change)
    write(1)
    chunks = [(verb, path) for verb, path in changes if "/c/" in path]
    assert sorted(chunks) == sorted(("put", path) for path in objects.store if "/c/" in path)


@pytest.mark.parametrize("old", [None, [1] * 4])
def test_tasks_that_outlive_a_failed_write_leave_nothing(objects, start, old):
    late = []

    def fail():
        with new_store(Location.of(URL), "bags", overwrite=True) as draft:
            dask.compute(write_lazily(draft, "early", da.ones(2)))
            late.extend(write_lazily(draft, "late", da.ones(2)))
            raise ValueError("a bad cell")

    with pytest.raises(ValueError, match="a bad cell"):
        fail()
    with pytest.raises(LockLost):
        dask.compute(late)
    assert objects.store == start


def test_a_store_can_be_overwritten_with_a_part_of_itself(objects):
    Bags.from_arrays([np.ones((2, 1)), np.zeros((1, 1))]).to_zarr(URL)
    Bags.from_zarr(URL)[1:].to_zarr(URL, overwrite=True)
    assert content() == [0]


def write_job(value):
    with new_store(Location.of(URL), "fit", overwrite=True) as draft:
        (draft / "predictions.csv").write_text(f"label\n{value}\n")
        with new_store(draft / "result.zarr", "result") as inner:
            dask.compute(write_lazily(inner, "labels", da.full((4, 1), value), height=2))


def test_an_inner_store_is_whole_after_any_kill(objects):
    write_job(1)
    left, found = [], set()
    objects.before = lambda _, path: "/locks/" in path or left.append(dict(objects.store))
    write_job(2)
    for state in left:
        restore(objects, state)
        open_store(Location.of(f"{URL}/result.zarr"), "result")
        found.add(tuple(daskweak.read(f"{URL}/result.zarr/labels").compute().ravel()))
    assert found == {(1, 1, 1, 1), (2, 2, 2, 2)}


def test_the_table_of_an_unfinished_job_is_refused(objects):
    def interrupt(_, path):
        if "result.zarr" in path:
            raise KeyboardInterrupt

    objects.before = interrupt
    with pytest.raises(KeyboardInterrupt):
        write_job(1)
    with pytest.raises(StoreError, match="store is unfinished"):
        daskweak.read(f"{URL}/predictions.csv")


def test_what_is_not_ours_or_not_asked_for_is_not_overwritten(objects):
    write(1)
    (Location.of("objects://bucket/thesis") / "chapter.txt").write_text("years of work")
    before = dict(objects.store)
    bags = Bags.from_zarr(URL)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        bags.to_zarr(URL)
    with pytest.raises(FileExistsError, match="never overwritten"):
        bags.to_zarr("objects://bucket/thesis", overwrite=True)
    for url in "objects://bucket", "objects://bucket/thes*":
        with pytest.raises(ValueError, match="Give a folder in a bucket"):
            bags.to_zarr(url, overwrite=True)
    assert objects.store == before


@pytest.mark.parametrize(
    "url",
    [
        "s3://KEY:hunter2@bucket/x.zarr",
        "s3://KEY:hunter2/with/slashes@bucket/x.zarr",
        "s3://bucket/x.csv?X-Amz-Signature=hunter2",
        "https://hunter2@127.0.0.1:1/x.csv",
        "http://127.0.0.1:1/x.csv?sig=hunter2",
    ],
)
def test_a_url_with_a_secret_is_refused_without_being_repeated(url):
    with pytest.raises(ValueError, match="credentials in the environment") as caught:
        Location.of(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("path", ["objects://bucket/a@b/t=1:2/part-?.csv", "/a:b@c/x?y=1"])
def test_odd_names_are_no_secrets(objects, path):
    assert Location.of(path).url == path
