"""The three jobs of examples/jobs, from files to answers. Every row is checked by its own id."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score, balanced_accuracy_score, roc_auc_score

import daskweak
from daskweak.mil import Bags
from daskweak.semi_supervised import PoissonLearning
from tests.cli.running import run, summary

JOBS = Path(__file__).parent.parent / "examples" / "jobs"


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "jobs"
    shutil.copytree(JOBS, folder, ignore=shutil.ignore_patterns("data", "out"))
    runpy.run_path(folder / "make_data.py", run_name="__main__")
    return folder


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """A job file's paths don't depend on the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)


def run_job(jobs, name):
    run(["run", str(jobs / f"{name}.yaml")])
    return jobs / "out" / name


def by_id(path):
    """Indexed by its first column, as text."""
    table = pd.read_csv(path, dtype={0: str})
    assert table.iloc[:, 0].is_unique
    return table.set_index(table.columns[0])


def assert_same_labels(frame, found):
    """Of a frame from Python, and the command line's table."""
    labels = frame.set_index(frame.columns[0])["label"]
    assert labels.to_dict() == found["label"].to_dict()
    assert len(labels) == len(found)


def report(out):
    return (out / "report.html").read_text("utf-8")


def test_label_my_embeddings(jobs):
    out, data = run_job(jobs, "embeddings"), jobs / "data" / "embeddings"
    found, truth = by_id(out / "predictions.csv"), by_id(data / "truth.csv")["digit"]
    given = by_id(data / "labels.csv")["digit"].drop("1O24")

    parts = [pd.read_parquet(data / "vectors" / f"part-{i}.parquet") for i in range(12)]
    vectors = pd.concat(parts).set_index("id")["embedding"]
    y = given.reindex(vectors.index).to_numpy(object)
    model = PoissonLearning(random_state=0).fit(np.stack(vectors), y)
    ranked = np.argsort(-model.label_distributions_, axis=1, kind="stable")
    assert found.index.tolist() == vectors.index.tolist()
    assert found["label"].tolist() == model.transduction_.tolist()
    assert_allclose(found["confidence"], model.label_distributions_.max(axis=1), atol=1e-3)
    assert found["runner_up"].tolist() == model.classes_[ranked[:, 1]].tolist()
    assert found["label"].eq(truth).mean() > 0.9
    assert found.loc["007", "label"] == "seven"

    assert found["given"].dropna().to_dict() == given.to_dict()
    assert found["origin"].to_dict() == {
        i: "given" if i in given else "inferred" for i in truth.index
    }
    assert summary(out)["label_join"]["unmatched"] == ["1O24"]
    assert "1,757 rows labelled from 40 examples" in report(out)
    assert "1O24" in report(out)

    lines = run(["suggest", str(out), "-n", "5"], only_stdout=True).splitlines()[1:]
    suggested = dict(line.split(",")[:2] for line in lines)
    assert len(suggested) == 5
    assert suggested.items() <= found["label"].drop(given.index).to_dict().items()

    assert_same_labels(runpy.run_path(jobs / "embeddings.py")["predictions"], found)


def test_classify_my_slides(jobs):
    out, data = run_job(jobs, "slides"), jobs / "data" / "slides"
    found, held_out = by_id(out / "predictions.csv"), by_id(out / "out_of_fold.csv")
    labels, facts = by_id(data / "labels.csv").drop("099"), summary(out)
    assert facts["label_join"]["unmatched"] == ["099"]
    assert facts["label_join"]["unlabelled_bags"] == ["062", "063"]

    assert held_out["given"].to_dict() == labels["diagnosis"].to_dict()
    assert held_out["fold"].nunique() == 5
    assert held_out["fold"].groupby(labels["patient"]).nunique().max() == 1
    is_tumour = held_out["given"] == "tumour"
    assert facts["cv"]["auc"] == pytest.approx(roc_auc_score(is_tumour, held_out["score_tumour"]))
    balanced = balanced_accuracy_score(held_out["given"], held_out["label"])
    assert facts["cv"]["balanced_accuracy"] == pytest.approx(balanced)
    assert facts["cv"]["majority_baseline"] == pytest.approx(1 - is_tumour.mean())
    assert balanced > 0.85
    assert f"{facts['cv']['auc']:.3f}" in report(out)

    model, tiles = daskweak.load(out / "model"), pd.read_parquet(out / "instances.parquet")
    tiles = tiles.set_index([tiles.columns[0], "tile"]).sort_index()
    files = {path.stem: dict(np.load(path)) for path in (data / "features").iterdir()}
    ids = sorted(files, reverse=True)
    bags = Bags.from_arrays([files[slide]["features"] for slide in ids])
    assert found["label"].to_dict() == dict(zip(ids, model.predict(bags), strict=True))
    assert len(tiles) == bags.sizes.sum()
    assert_allclose(tiles.loc[ids, "score"], model.instance_scores(bags), atol=1e-3)
    places = np.vstack([files[slide]["coords"] for slide in ids])
    assert tiles.loc[ids, ["coords_0", "coords_1"]].to_numpy().tolist() == places.tolist()

    tumours = pd.read_csv(data / "truth.csv", dtype={"slide": str})
    best = tiles.loc[tiles["score"].groupby(level=0).idxmax()[tumours["slide"].unique()]]
    hits = {(slide, row["coords_0"], row["coords_1"]) for (slide, _), row in best.iterrows()}
    assert len(hits & set(tumours.itertuples(index=False))) > 0.85 * len(best)

    python = runpy.run_path(jobs / "slides.py")
    assert_same_labels(python["predictions"], found)
    assert python["held_out"].auc == pytest.approx(facts["cv"]["auc"])


def test_segment_my_table(jobs):
    out, data = run_job(jobs, "customers"), jobs / "data" / "customers"
    found, january = by_id(out / "predictions.csv"), by_id(data / "january.csv")
    truth, model = by_id(data / "truth.csv")["segment"], daskweak.load(out / "model")

    def one_by_one(table):
        """The saved model's labels, for the rows in another order and read by pandas."""
        table = table.sample(frac=1, random_state=0).astype({"joined": "datetime64[s]"})
        return dict(zip(table.index, model.predict(table), strict=True))

    assert found.index.tolist() == january.index.tolist()
    assert found["label"].to_dict() == one_by_one(january)
    assert summary(out)["k_curve"]["best"] == 4
    assert adjusted_rand_score(truth[found.index], found["label"]) > 0.95

    firms = found["label"][truth == "firms"].mode()[0]
    segment = pd.read_csv(out / "segments.csv").query("cluster == @firms").set_index("column")
    own = january[found["label"] == firms]
    assert segment.loc["plan", "category"] == "business"
    shown = segment.loc[["plan", "monthly_spend"], "in_cluster"].astype(float)
    assert_allclose(shown, [own["plan"].eq("business").mean(), own["monthly_spend"].median()], 1e-2)
    assert "region" not in segment.index

    out = run_job(jobs, "customers_next_month")
    later, february = (
        by_id(out / "predictions.csv"),
        pd.read_csv(data / "february.csv", dtype={"customer": str}).set_index("customer"),
    )
    assert later["label"].to_dict() == one_by_one(february)
    assert summary(out)["unseen_categories"] == {"channel": february["channel"].eq("chat").sum()}
    [shift] = [sentence for sentence in summary(out)["shift"] if "monthly_spend" in sentence]
    assert "100 times" in shift
    assert shift in report(out)

    python = runpy.run_path(jobs / "customers.py")
    assert_same_labels(python["predictions"], found)
    assert_same_labels(python["next_month"], later)

    # In the right units, the new customers fall into their own segments.
    february["monthly_spend"] /= 100
    february.to_csv("mended.csv")
    run(["predict", str(jobs / "out" / "customers"), "mended.csv", "-o", "mended"])
    mended = by_id("mended/predictions.csv")
    assert mended["label"].to_dict() == one_by_one(february)
    both = pd.concat([found, mended])["label"]
    assert adjusted_rand_score(truth[both.index], both) > 0.95
    assert not any("monthly_spend" in sentence for sentence in summary("mended")["shift"])
