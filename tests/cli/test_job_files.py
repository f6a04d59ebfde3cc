from pathlib import Path

import pytest

from tests.cli.running import predictions, run, summary

pytestmark = pytest.mark.usefixtures("table")

JOB = """\
method: kmeans
input: ../table.csv
output: out
params:
  n_clusters: 2
  tol: 1e-5
id: id
drop: [bag, kind]
scale: true
label:
"""


def write(text, name="job.yaml", **options):
    Path("jobs").mkdir(exist_ok=True)
    Path("jobs", name).write_text(text, **options)


@pytest.mark.parametrize(
    "saved_as", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "utf-16"}]
)
def test_a_job_file_is_the_same_job_as_its_command(saved_as):
    write(JOB, **saved_as)
    run("run jobs/job.yaml")
    assert summary("jobs/out")["params"]["tol"] == 1e-5
    options = "--id id --drop bag --drop kind --scale -p n_clusters=2 -p tol=1e-5"
    assert "already done" in run(f"fit kmeans table.csv -o jobs/out {options}")


def test_a_job_file_may_predict_and_flags_win():
    write(JOB)
    write("model: out\ninput: ../table.csv\noutput: new\noverwrite: false", "next.yaml")
    run("run jobs/job.yaml")
    run("run jobs/next.yaml")
    assert predictions("jobs/new").equals(predictions("jobs/out"))
    assert "already done" not in run("run jobs/next.yaml --overwrite")


def test_an_option_may_be_the_opposite_of_another():
    write(JOB + "month-first: yes\nno-header: false")
    run("run jobs/job.yaml")
    options = summary("jobs/out")["options"]
    assert (options["dayfirst"], options["header"]) == (False, True)


def test_names_of_columns_stay_text(table):
    table.rename(columns={"id": "no", "bag": "007"}).to_csv("table.csv", index=False)
    write(JOB.replace("id: id", "id: no").replace("bag", "007"))
    run("run jobs/job.yaml")
    assert summary("jobs/out")["columns"] == {
        "id": "no",
        "features": ["x", "y"],
        "unused": ["007", "kind"],
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scale:", "scael:", "Did you mean 'scale'?"),
        ("scale: true", "scale: very", "'very' is not a valid boolean"),
        ("scale: true", "id: bag", "'id' is given twice"),
        ("scale: true", "pca: [1, 2]", "pca takes one value"),
        ("output: out\n", "", "lacks the key 'output'"),
        ("  n_clusters", "\tn_clusters", "not valid YAML"),
        ("n_clusters", "n_cluster", "Did you mean 'n_clusters'?"),
        ("  n_clusters: 2\n  tol: 1e-5", "  - n_clusters=2", "params takes"),
        (JOB, "", "is no job"),
    ],
)
def test_a_mistake_is_one_message(old, new, message):
    write(JOB.replace(old, new))
    [line] = run("run jobs/job.yaml", code=2).splitlines()
    assert message in line
