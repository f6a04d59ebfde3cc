from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.running import run

FIT = "fit constrained-kmeans table.csv -o out -p n_clusters=2"


def labels():
    return pd.read_csv("out/predictions.csv")["label"]


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch):
    """Even rows lie far from odd ones. Ids count down from 139, and the last two are alike."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)
    rows = np.arange(40)
    ids, kinds = [f"0{max(139 - row, 101)}" for row in rows], ["cat"] + [None] * 39
    table = pd.DataFrame({"id": ids, "x": rows % 2 * 100 + rows / 10, "kind": kinds})
    table.to_csv("table.csv", index=False)


@pytest.mark.parametrize(
    ("options", "same", "different"),
    [
        ("--id id", "a,b\n0139,0138\n", "0137, 0135\n"),
        ("--drop id", "0,1\n", "a,b\n2,4\n"),
        ("--id id", "\ufeffa;b;\r\n0139 ;0138;\r\n;;\r\n", "0137\t0135\n"),
    ],
)
def test_links_by_id_or_number_beside_labels(options, same, different):
    Path("same.csv").write_text(same)
    Path("different.csv").write_text(different)
    run(f"{FIT} --label kind {options} --must-link same.csv --cannot-link different.csv")
    assert labels()[[0, 1, 6, 7]].tolist() == ["cat", "cat", "cat", "cluster 1"]
    assert labels()[2] != labels()[4]


def test_other_links_are_another_job():
    command = f"{FIT} --features x --must-link same.csv"
    Path("same.csv").write_text("")
    run(command)
    assert "already done" in run(command)
    Path("same.csv").write_text("0,1\n")
    assert "--overwrite" in run(command, code=2)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0139,0999\n", "--id id", "'0999', which is no row's id"),
        ("0139,0101\n", "--id id", "Rows 38 and 39 share"),
        ("x,y\n", "", "no row number"),
        ("0,40\n", "", "row 40"),
        ("0,1,2\n", "", "3 columns"),
        ("0,1\n2,3,4\n", "", "same number of cells"),
        ("0,1\n2,\n", "", "no row number"),
        ("0,1\n", "--cannot-link absent.csv", "no file"),
    ],
)
def test_bad_links_get_one_message(text, options, message):
    Path("same.csv").write_text(text)
    assert message in run(f"{FIT} --features x --must-link same.csv {options}", code=2)


def test_other_methods_refuse_links():
    assert "takes no --must-link" in run("fit kmeans table.csv -o out --must-link table.csv", 2)
