import io
import sys

import dask
import numpy as np
import pytest

from daskweak._engine import progress
from daskweak.cluster import KMeans

X = np.random.default_rng(0).normal(size=(2000, 2))


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def shown(monkeypatch, small_blocks):
    """What a fit writes to the given standard error."""
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0)

    def fit(stream):
        monkeypatch.setattr(sys, "stderr", stream)
        KMeans(3, init=X[:3], max_iter=2).fit(X)
        return stream.getvalue()

    return fit


def test_a_terminal_sees_the_stage_and_the_tasks(shown):
    text = shown(Terminal())
    assert "KMeans: k-means, iteration 2" in text
    assert "16/16 tasks" in text


def test_a_cluster_reports_too(shown, cluster):
    assert "16/16 tasks" in shown(Terminal())


def test_a_pipe_sees_nothing(shown):
    assert shown(io.StringIO()) == ""


def test_a_notebook_sees_it_though_it_is_no_terminal(shown, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    assert "KMeans" in shown(io.StringIO())


def test_the_setting_overrides_both_ways(shown):
    with dask.config.set({"daskweak.progress": False}):
        assert shown(Terminal()) == ""
    with dask.config.set({"daskweak.progress": True}):
        assert "KMeans" in shown(io.StringIO())


@pytest.mark.parametrize(("seconds", "is_due"), [(0, True), (3600, False)])
def test_without_a_bar_the_log_hears_now_and_then(shown, monkeypatch, caplog, seconds, is_due):
    monkeypatch.setattr(progress, "_LOG_SECONDS", seconds)
    caplog.set_level("INFO", "daskweak")
    shown(io.StringIO())
    assert ("KMeans: k-means, iteration 2, 16/16 tasks" in caplog.text) == is_due
