"""--labels, --cv and `suggest`."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import daskweak
from tests.cli.running import predictions, run, summary

pytestmark = pytest.mark.usefixtures("table")

ROWS = "table.csv -o out --id id --features x --features y --labels labels.csv"


@pytest.fixture
def few(table):
    few = table.groupby("kind").head(6)[["kind", "id"]][::-1]
    few.to_csv("labels.csv", index=False)
    return few


@pytest.fixture
def slides(table):
    """A file for each bag, and labels for all but the last. Neighbours share a patient."""
    Path("slides").mkdir()
    for name, rows in table.groupby("bag"):
        coords = np.c_[rows.index, -rows.index]
        np.savez(f"slides/{name}.npz", features=rows[["x", "y"]].to_numpy(), coords=coords)
    labels = table.groupby("bag")["kind"].first().reset_index()
    labels["patient"] = labels.index // 2
    labels.loc[29, "bag"] = "lost"
    labels.to_csv("labels.csv", index=False)
    return labels[:29]


def suggestions(command):
    text = run(command, only_stdout=True)
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("method", ["label-propagation", "linear"])
def test_labels_are_joined_by_id_and_strays_are_reported(table, few, method):
    twice = table["id"].iloc[-1]
    with open("labels.csv", "a") as file:
        file.write(f"far,nowhere\nfar,{twice}\nNA,{twice}\n")
    printed = run(f"fit {method} {ROWS}")
    found = predictions("out")
    assert found[["id", "label"]].values.tolist() == table[["id", "kind"]].values.tolist()
    assert (found["runner_up"] != found["label"]).all()
    is_given = table["id"].isin(few["id"])
    assert found["given"].tolist() == table["kind"].where(is_given, "").tolist()
    if method == "label-propagation":
        assert_array_equal(found["origin"], np.where(is_given, "given", "inferred"))
        assert summary("out")["origins"] == {"given": 12, "inferred": 108, "unreached": 0}
    join = summary("out")["label_join"]
    assert (join["matched"], join["unmatched"], join["conflicting"]) == (12, ["nowhere"], [twice])
    assert "'nowhere'" in printed


def test_labels_may_be_appended_to_a_file_from_excel(table, few):
    few[:6].to_csv("labels.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    with open("labels.csv", "a") as file:
        file.write("  \n" + few[6:].to_csv(index=False, header=False))
    run(f"fit linear {ROWS}")
    given = table["kind"].where(table["id"].isin(few["id"]), "")
    assert predictions("out")["given"].tolist() == given.tolist()


def test_changed_labels_are_another_job(few):
    run(f"fit linear {ROWS}")
    few[1:].to_csv("labels.csv", index=False)
    assert "--overwrite" in run(f"fit linear {ROWS}", code=2)
    few.to_csv("out/labels.csv", index=False)
    inside = ROWS.replace("labels.csv", "out/labels.csv")
    assert "inside the output" in run(f"fit linear {inside} --overwrite", code=2)


def test_rows_without_ids_are_labelled_by_number(table, few):
    np.save("rows.npy", table[["x", "y"]].to_numpy())
    assert "--id" in run("fit linear rows.npy -o out --labels labels.csv", code=2)
    few["kind"].rename_axis("row").to_csv("labels.csv")
    run("fit linear rows.npy -o out --labels labels.csv")
    assert_array_equal(daskweak.read("out/result.zarr/labels"), table["kind"])
    found = suggestions("suggest out -n 4")
    assert found["guess"].tolist() == table["kind"][found["row"].astype(int)].tolist()


def test_a_misspelt_column_of_the_labels_is_found_first(few):
    Path("table.csv").write_text("id,x\nnot,read\n")
    assert "Did you mean 'kind'?" in run(f"fit linear {ROWS} --label knid", code=2)


@pytest.mark.parametrize("method", ["label-spreading", "linear"])
def test_suggestions_are_unlabelled_rows_with_their_own_guesses(table, few, method):
    run(f"fit {method} {ROWS} --scale")
    first = suggestions("suggest out -n 8")
    assert first["id"].nunique() == 8
    assert not first["id"].isin(few["id"]).any()
    assert first["guess"].tolist() == table.set_index("id")["kind"][first["id"]].tolist()

    first.rename(columns={"guess": "kind"})[["kind", "id"]].to_csv(
        "labels.csv", mode="a", header=False, index=False
    )
    rest = suggestions("suggest out -n 500")
    assert sorted([*few["id"], *first["id"], *rest["id"]]) == table["id"].tolist()


def test_a_clustering_has_nothing_to_suggest_or_to_hold_out():
    run("fit kmeans table.csv -o out --features x")
    assert "fit a classifier" in run("suggest out", code=2)
    assert "KMeans is none" in run("fit kmeans table.csv -o new --features x --cv 3", code=2)


def test_slides_are_validated_by_patient(table, slides):
    printed = run("fit mi-svm slides -o out --labels labels.csv --group patient --cv 3 --scale")
    held_out, cv = predictions("out", "out_of_fold"), summary("out")["cv"]
    assert held_out[["bag", "given"]].values.tolist() == slides[["bag", "kind"]].values.tolist()
    assert (held_out.groupby(slides["patient"])["fold"].nunique() == 1).all()
    assert cv["auc"] == roc_auc_score(slides["kind"] == "far", held_out["score_far"].astype(float))
    assert_allclose(
        cv["balanced_accuracy"], balanced_accuracy_score(slides["kind"], held_out["label"])
    )
    assert cv["majority_baseline"] == slides["kind"].value_counts(normalize=True).max()
    assert "folds by patient: AUC" in printed

    join = summary("out")["label_join"]
    assert (join["unlabelled_bags"], join["unmatched"]) == (["29"], ["lost"])
    assert predictions("out")["label"].tolist() == table["kind"][::4].tolist()
    assert suggestions("suggest out")["bag"].tolist() == ["29"]

    tiles = pd.read_parquet("out/instances.parquet")
    assert tiles.columns.tolist() == ["bag", "tile", "coords_0", "coords_1", "score"]
    assert tiles["bag"].tolist() == table["bag"][tiles["coords_0"]].tolist()
    assert_array_equal(tiles["tile"], tiles["coords_0"] % 4)
    assert_array_equal(tiles["score"], daskweak.read("out/result.zarr/instance_scores"))


def test_convert_takes_the_labels_along(table, slides):
    assert "'lost'" in run("convert slides slides.zarr --labels labels.csv --group patient")
    bags = daskweak.read("slides.zarr")
    assert bags.labels.tolist() == [*slides["kind"], None]
    assert bags.groups[:29].tolist() == slides["patient"].tolist()
    run("fit mi-svm slides.zarr -o out")
    assert predictions("out")["label"].tolist() == table["kind"][::4].tolist()


@pytest.mark.parametrize("labels", ["--label kind", "--labels labels.csv --drop kind"])
def test_a_converted_table_needs_no_options(table, few, labels):
    assert "120 rows of 2" in run(f"convert table.csv table.zarr --id id --drop bag {labels}")
    run("fit linear table.zarr -o out")
    assert predictions("out")[["id", "label"]].values.tolist() == (
        table[["id", "kind"]].values.tolist()
    )


def test_rows_of_a_group_are_held_out_together(table):
    run("fit self-training table.csv -o out --id id --label kind --group bag --cv 3")
    held_out = predictions("out", "out_of_fold")
    assert held_out[["id", "bag"]].values.tolist() == table[["id", "bag"]].values.tolist()
    assert (held_out.groupby("bag")["fold"].nunique() == 1).all()
    assert summary("out")["cv"]["accuracy"] == 1


@pytest.mark.parametrize("label", ["", "--label far"])
def test_a_copy_of_the_labels_or_groups_is_no_feature(table, label):
    both = table.assign(far=(table["kind"] == "far") * 1, bag=table.index // 4)
    both[["id", "y", "far", "bag"]].to_csv("both.csv", index=False)
    both[["id", "far", "bag"]][:60].to_csv("labels.csv", index=False)
    run(f"fit linear both.csv -o out --id id --labels labels.csv --group bag --cv 2 {label}")
    assert summary("out")["columns"] == {"id": "id", "features": ["y"], "unused": ["far", "bag"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("000,far\n001,NA\n002,far\n", "lack a header: its first line has the id '000'"),
        ("kind\nfar\nNA\n", "has only 'kind'. It needs a column of ids"),
        ("id,kind\n000,très\n001,NA\n", "not UTF-8 text. Save it as 'CSV UTF-8'"),
        ("My labels,,\nid,kind,note\n000,far,\n", "a title. Save it as"),
        ("id,far,checked\n000,0,1\n001,1,1\n", "one --label: choose among 'far', 'checked'"),
        ("id,kind\n000,far\n001,NA\n002,far\n003,NA\n", "lower --cv to 2"),
    ],
)
def test_doubtful_labels_are_refused_with_a_remedy_that_works(text, message):
    Path("labels.csv").write_text(text, "cp1252")
    assert message in run(f"fit linear {ROWS} --cv 3", code=2)


def test_a_suggested_id_that_was_guarded_matches_when_it_comes_back(table, few):
    for name, frame in ("table", table), ("labels", few):
        frame.assign(id="@" + frame["id"]).to_csv(f"{name}.csv", index=False)
    run(f"fit linear {ROWS}")
    [[id, guess]] = suggestions("suggest out -n 1")[["id", "guess"]].values
    with open("labels.csv", "a") as file:
        file.write(f"{guess},{id}\n")
    run(f"fit linear {ROWS} --overwrite")
    assert id.startswith("'@")
    assert predictions("out").set_index("id")["given"][id] == guess


def test_a_folder_of_tables_converts_to_bags(table, slides):
    Path("tables").mkdir()
    for name, rows in table.groupby("bag"):
        rows[["x", "y"]].to_csv(f"tables/{name}.csv", index=False)
    command = "convert tables bags.zarr --labels labels.csv --group patient"
    assert "--files-are-bags" in run(command, code=2)
    run(f"{command} --files-are-bags")
    bags = daskweak.read("bags.zarr")
    assert bags.labels.tolist() == [*slides["kind"], None]
    assert_allclose(bags.instances, table[["x", "y"]])


def test_rows_that_share_an_id_and_so_a_label_are_held_out_together(table):
    table.groupby("bag")["kind"].first().to_csv("labels.csv")
    printed = run("fit linear table.csv -o out --id bag --features x --labels labels.csv --cv 3")
    assert (predictions("out", "out_of_fold").groupby("id")["fold"].nunique() == 1).all()
    assert "3 folds by id" in printed


def test_suggestions_go_by_the_labels_that_overruled_a_store(few):
    run("convert table.csv table.zarr --id id --label bag --drop kind")
    run("fit linear table.zarr -o out --labels labels.csv")
    assert len({*suggestions("suggest out -n 500")["id"]} - {*few["id"]}) == 108
