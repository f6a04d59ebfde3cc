"""Columns keep their names and numbers, whatever holds them."""

import numpy as np
import pandas as pd
import pytest

from daskweak.mil import Bags
from tests.cli.running import predictions, run, summary

pytestmark = pytest.mark.usefixtures("table")


def test_a_converted_table_is_matched_by_name(table):
    run("fit linear table.csv -o out --id id --label kind --drop bag")
    run("convert table.csv new.zarr --id id --features y --features bag --features x")
    run("predict out new.zarr -o new")
    assert predictions("new")["label"].tolist() == table["kind"].tolist()


@pytest.mark.parametrize("steps", ["", "--scale", "--encode"])
def test_converted_bags_are_matched_by_name(table, steps):
    table[["y", "id", "x", "bag"]].to_csv("new.csv", index=False)
    run("convert new.csv new.zarr --bag bag")
    run("convert table.csv bags.zarr --bag bag --label kind")
    run(f"fit mi-svm bags.zarr -o out --drop id -p negative_class=NA {steps}")
    assert summary("out")["columns"]["features"] == ["x", "y"]
    for source in "new.zarr", "new.csv --bag bag":
        run(f"predict out {source} -o new --overwrite")
        assert predictions("new")["label"].tolist() == table["kind"][::4].tolist()


def test_chosen_columns_of_an_archive_are_chosen_again(table):
    np.savez("rows.npz", X=table[["y", "x"]].to_numpy(), y=table["kind"].to_numpy(str))
    run("fit linear rows.npz -o out --features 1 --features 0")
    run("predict out rows.npz -o new")
    assert summary("new")["columns"]["features"] == [1, 0]
    assert summary("new")["sizes"] == {"NA": 60, "far": 60}


@pytest.mark.parametrize("steps", ["", "--encode"])
def test_columns_without_names_are_described_by_their_own_numbers(table, steps):
    table[["id", "bag", "x"]].to_csv("bare.csv", index=False, header=False)
    run(f"fit kmeans bare.csv -o out --id 0 --drop 1 -p n_clusters=2 {steps}")
    assert set(pd.read_csv("out/segments.csv")["column"]) == {"x2"}


def test_a_gap_in_a_store_is_reported_with_its_bag(table):
    table.loc[9, "y"] = np.nan
    Bags.from_frame(table.drop(columns="id"), bag="bag", label="kind").to_zarr("bags.zarr")
    assert "bag '02' holds nan in instance 1" in run("fit mi-svm bags.zarr -o out", code=2)


def test_an_encoder_takes_columns_without_names_by_position(table):
    run("fit linear table.csv -o out --id id --label kind --drop bag --encode")
    table[["id", "x", "y", "bag"]].to_csv("bare.csv", index=False, header=False)
    assert "3 columns to match" in run("predict out bare.csv -o new --id 0", code=2)
    run("predict out bare.csv -o new --id 0 --drop 3")
    assert predictions("new")["label"].tolist() == table["kind"].tolist()
