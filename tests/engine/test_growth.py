"""What a pass costs in tasks and bytes, whatever the chunks, the rows and the iterations."""

import gc
import time
import weakref
from collections import Counter

import dask
import dask.array as da
import numpy as np
import pytest

from benchmarks import traffic
from daskweak._engine import cluster as cluster_module
from daskweak._engine import open_rows, session


def test_after_the_first_read_tiny_chunks_cost_no_more_tasks_than_good_ones():
    def tasks_of_a_pass(n_chunks):
        rows = open_rows(da.ones((16_000, 4), chunks=(16_000 // n_chunks, -1))).hold()
        graph, _ = rows.map(len)._tasks()
        return len(graph)

    with dask.config.set({"daskweak.block-size": "32 kB"}):
        assert tasks_of_a_pass(16) == 16
        assert tasks_of_a_pass(1000) <= 22


def test_one_huge_chunk_is_dealt_out_to_all_workers(cluster):
    X = np.random.default_rng(0).random((8000, 4))
    with dask.config.set({"daskweak.block-size": "32 kB"}), session("test"):
        rows = open_rows(da.from_array(X, -1)).hold_if_fits()
        assert np.array_equal(np.vstack(rows.field("X").gather()), X)
        holders = Counter(
            worker for each in cluster.who_has(rows.nodes).values() for worker in each
        )
    assert len(holders) == 2
    assert min(holders.values()) >= 4


@pytest.fixture
def in_process():
    with traffic.small_workers(3) as client:
        yield client


def test_bytes_through_the_client_do_not_grow_with_the_rows(in_process):
    few, many = (traffic.measure(in_process, "k-means", n_rows, 3) for n_rows in (3000, 30_000))
    assert few["tasks"] == many["tasks"] == 3
    assert 0 < many["client"] < 1.2 * few["client"]


def test_propagation_exchanges_only_boundary_rows(in_process):
    n_rows, n_blocks = 6000, 3
    spent = traffic.measure(in_process, "propagation", n_rows, n_blocks)
    all_to_all = n_rows * traffic.N_CLASSES * 8 * (n_blocks - 1)
    assert 0 < spent["boundary"] < 0.6 * all_to_all


def test_slow_passes_leave_nothing_for_the_garbage_collector(in_process, monkeypatch):
    def slowly(block):
        time.sleep(0.02)
        return 1

    def one_pass():
        held = open_rows(da.ones((10, 2))).hold()
        assert held.reduce(slowly) == 1
        return weakref.ref(held)

    monkeypatch.setattr(cluster_module, "_REDRAW_SECONDS", 0.001)
    gc.disable()
    try:
        assert one_pass()() is None
    finally:
        gc.enable()
