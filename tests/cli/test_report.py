"""report.html, read back as a browser would parse it."""

import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

from daskweak._cli import reporting
from daskweak._cli.report.drawing import Axis
from daskweak._models import estimators
from tests.cli.running import predictions, run, summary

ROWS = "table.csv -o out --id id --features x --features y"
BAGS = "table.csv -o out --bag bag --features x --features y"


class Page(HTMLParser):
    def __init__(self, folder="out"):
        super().__init__()
        self.source, self._tree = Path(folder, "report.html").read_text("utf-8"), TreeBuilder()
        self.feed(self.source)
        self.root = self._tree.close()

    def handle_starttag(self, tag, attrs):
        self._tree.start(tag, dict(attrs))
        if tag == "meta":
            self._tree.end(tag)

    def handle_endtag(self, tag):
        assert self._tree.end(tag).tag == tag

    def handle_data(self, data):
        self._tree.data(data)

    @property
    def sections(self):
        return {section.get("id") for section in self.root.iter("section")}

    def __getitem__(self, section):
        return self.root.find(f".//section[@id='{section}']")

    def points(self):
        """The picture's, from the left and from below, by colour."""
        found = {}
        for path in self["picture"].iter("path"):
            pairs = re.findall(r"M(\S+) (\S+?)h", path.get("d"))
            found.setdefault(path.get("stroke"), []).extend(
                (float(x), 100 - float(y)) for x, y in pairs
            )
        return {colour: np.array(points) for colour, points in found.items()}

    def colours(self):
        tags = self["picture"].iterfind(".//span[@class='tag']")
        return {text(tag): tag.find("i").get("style").split()[-1] for tag in tags}


def text(element):
    return " ".join("".join(element.itertext()).split())


def cells(element):
    return [[text(cell) for cell in row] for row in element.iter("tr")]


@pytest.fixture(autouse=True)
def table(table):
    """With classes that touch, ids in no order, and two columns for sets of labels."""
    is_far = (table["kind"] == "far").astype(int)
    table = table.assign(
        x=table["x"] - 16 * is_far,
        y=table["y"] - 4 * is_far,
        id=np.random.default_rng(0).permutation(table["id"]),
        kind=np.where(is_far, "far", "near"),
        is_far=is_far,
        is_even=table.index // 4 % 2,
    )
    table.to_csv("table.csv", index=False)
    return table


@pytest.mark.parametrize(
    "method",
    ["KMeans", "Krab", "GaussianMixture", "LabelSpreading", "APR", "CitationKNN", "BagEmbedding"],
)
def test_each_kind_of_result_gets_a_page_that_agrees_with_its_summary(method):
    model = estimators()[method]()
    takes_bags = getattr(model, "takes_bags", False)
    settings = {"n_clusters": 2, "n_components": 2, "random_state": 0}
    params = "".join(f" -p {k}={v}" for k, v in settings.items() if k in model.get_params())
    run(f"fit {method} {BAGS if takes_bags else ROWS} --label kind {params}")
    page, sizes = Page(), summary("out")["sizes"]
    assert method in text(page.root.find(".//header"))
    assert sum(map(len, page.points().values())) == (120 if sizes else 30)
    listed = {row[0]: int(row[2]) for row in cells(page["sizes"])} if sizes else {}
    assert listed == sizes
    assert ("evidence" in page.sections) == hasattr(model, "instance_scores")
    assert not re.search(r"\b(nan|inf|Undefined)\b", page.source)


def test_the_picture_shows_each_row_where_it_is_and_in_its_colour(table):
    run(f"fit kmeans {ROWS} -p n_clusters=3")
    page, labels = Page(), predictions("out")["label"]
    ticks = [t for t in page["picture"].iter("text") if t.get("y") == "100%"]
    scale = np.polyfit([float(t.get("x")[:-1]) for t in ticks], [float(t.text) for t in ticks], 1)
    assert len(page.colours()) == 3
    for label, colour in page.colours().items():
        points, own = page.points()[colour], table[labels == label]
        assert_allclose(np.polyval(scale, np.sort(points[:, 0])), np.sort(own["x"]), atol=0.02)
        assert np.corrcoef(np.sort(points[:, 1]), np.sort(own["y"]))[0, 1] > 0.999


def test_the_least_certain_rows_are_those_of_the_table():
    run(f"fit linear {ROWS} --label kind")
    found = predictions("out").astype({"confidence": float}).nsmallest(12, "confidence")
    heading, *rows = cells(Page()["confidence"])
    assert heading == ["id", "label", "runner-up", "confidence"]
    assert [row[:3] for row in rows] == found[["id", "label", "runner_up"]].values.tolist()
    assert_allclose([float(row[3]) for row in rows], found["confidence"], atol=1e-3)


def test_a_cluster_writes_the_same_page(request):
    job = f"fit linear {ROWS} --label kind"
    run(job)
    here = Page()
    address = request.getfixturevalue("cluster").scheduler.address
    run(f"{job} --overwrite --scheduler {address}")
    for section in "sizes", "confidence":
        assert cells(Page()[section]) == cells(here[section])
    assert_equal(Page().points(), here.points())


def test_a_wild_row_is_listed_and_does_not_squeeze_the_picture():
    X = np.random.default_rng(0).normal(size=(400, 2))
    np.save("fit.npy", X)
    X[77] = 1e6
    np.save("new.npy", X)
    run("fit kmeans fit.npy -o fit -p n_clusters=2")
    run("predict fit new.npy -o out")
    page = Page()
    assert cells(page["distance"])[1][0] == "77"
    assert np.vstack(list(page.points().values())).std(axis=0).min() > 5
    assert "farther out: 1 point." in text(page["picture"])


def test_mislabelled_rows_show_the_label_that_they_were_given(table):
    wrong = table["x"].idxmax()
    table.loc[wrong, "kind"] = "near"
    table.to_csv("table.csv", index=False)
    run(f"fit noisy-label {ROWS} --label kind")
    assert [table["id"][wrong], "far", "near"] in [row[:3] for row in cells(Page()["noise_scores"])]


@pytest.mark.parametrize("negative", ["near", "far"])
def test_positive_bags_show_their_own_top_instances(table, negative):
    table.rename(columns={"x": "a", "y": "b"}).assign(x=range(120), y=7).to_csv(
        "t.csv", index=False
    )
    options = f"--features a --features b --extra x --extra y -p negative_class={negative}"
    run(f"fit mi-svm t.csv -o out --bag bag --label kind {options}")
    labels = predictions("out").set_index("bag")["label"]
    instances, cards = (
        pd.read_parquet("out/instances.parquet"),
        list(Page()["evidence"].iter("article")),
    )
    assert len(cards) == 6
    for card in cards:
        bag = card.find("h3/span/bdi").text
        assert text(card.find("h3/small")) == labels[bag] != negative
        own = instances[instances["bag"] == bag].nlargest(4, "score")
        assert [row[:2] for row in cells(card)[1:]] == [
            [str(i.tile), f"{i.x}, 7"] for i in own.itertuples()
        ]
        assert "".join(path.get("d") for path in card.iter("path")).count("M") == 4


@pytest.mark.parametrize(("method", "source"), [("binary-relevance", ROWS), ("miml-boost", BAGS)])
def test_sets_of_labels_are_spelt_out(method, source):
    run(f"fit {method} {source} --label is_far --label is_even")
    found = predictions("out")
    flags = found.set_index(found.columns[0])[["is_far", "is_even"]] == "1"
    for name, labels, _ in cells(Page()["confidence"])[1:]:
        assert labels == (" + ".join(flags.columns[flags.loc[name]]) or "(no label)")


def test_users_text_stays_text(table):
    labels = {"far": '<script>alert("&amp;")</script>', "near": "</style>«שלום» 日本語 {{ 7 * 7 }}"}
    column = '"><img src=x>'
    table = table.assign(kind=table["kind"].map(labels), id="<b>" + table["id"])
    table[["id", "kind", "x", "y"]].rename(columns={"x": column}).to_csv("<i>.csv", index=False)
    run(["fit", "linear", "<i>.csv", "-o", "out", "--id", "id", "--label", "kind", "--cv", "2"])
    page = Page()
    assert {row[0] for row in cells(page["sizes"])} == set(labels.values()) == set(page.colours())
    assert all(row[0].startswith("<b>") for row in cells(page["confidence"])[1:])
    assert all(column in text(page[section]) for section in ("picture", "segments", "job"))
    assert "<i>.csv" in text(page.root.find(".//title"))
    for element in page.root.iter():
        assert element.tag not in ("script", "img", "link", "a")
        assert not {"src", "href"} & set(element.attrib)
    assert not re.search(r"url\(|@import", page.source)


def test_sections_appear_only_where_they_apply():
    run(f"fit kmeans {ROWS} -p n_clusters=1")
    assert Page().sections - {"convergence"} == {"sizes", "picture", "distance", "job"}
    assert text(Page().root.find(".//h1")) == "120 rows in 1 cluster"
    run(f"fit gaussian-mixture {ROWS} -p n_components=auto -p random_state=0 --overwrite")
    assert Page().sections >= {"k", "segments", "confidence"}
    assert "attention" not in Page().sections


def test_a_warning_is_on_the_page(recwarn):
    run(f"fit gaussian-mixture {ROWS} -p n_components=3 -p max_iter=2 -p tol=0")
    [warning] = summary("out")["warnings"]
    assert warning in text(Page()["attention"])
    assert "Not converged after 2 iterations" in text(Page()["convergence"])


def test_a_fit_that_stops_early_without_a_warning_needs_attention():
    run(f"fit kmeans {ROWS} -p n_clusters=9 -p init=random -p max_iter=1 -p random_state=0")
    assert "converge" in text(Page()["attention"])


def test_a_cluster_keeps_its_colour_where_others_are_absent(table):
    run(f"fit kmeans {ROWS} -p n_clusters=3")
    table[predictions("out")["label"] == "2"].head(1).to_csv("new.csv", index=False)
    run("predict out new.csv -o new")
    assert Page("new").colours() == {"2": Page().colours()["2"]}


def test_the_page_is_bounded_and_reads_the_rows_once(monkeypatch):
    np.save("rows.npy", np.random.default_rng(0).normal(size=(6000, 3)))
    write_report, n_read = reporting.write_report, []

    def counted(block):
        n_read.append(len(block))
        return block

    def write_counting(folder, facts, model, source):
        X = da.map_blocks(counted, source.data.X, meta=source.data.X._meta)
        write_report(folder, facts, model, replace(source, data=replace(source.data, X=X), cells=X))

    monkeypatch.setattr(reporting, "write_report", write_counting)
    with dask.config.set({"daskweak.read-block-size": "48 KiB"}):
        run("fit kmeans rows.npy -o out -p n_clusters=1100 -p init=random -p n_init=1 -p tol=1")
    page = Page()
    assert sum(n_read) == 6000
    assert len(page.source) < 250_000
    assert len(cells(page["sizes"])) == 15
    assert f"And {len(summary('out')['sizes']) - 15:,} more" in text(page["sizes"])


@pytest.mark.parametrize(
    "values", [[0, 0], [1, 7], [-1234.5678, -1234.5671], [3e-12, 9e-12], [2e15, 2.001e15], [5, 5]]
)
def test_ticks_say_where_they_are(values):
    axis = Axis.linear("", np.array(values, float))
    places, texts = zip(*axis.ticks, strict=True)
    numbers = [float(each.replace(",", "")) for each in texts]
    assert 2 <= len(set(numbers)) == len(numbers) <= 7
    line = np.polynomial.Polynomial.fit(numbers, places, 1)
    assert_allclose(line(np.array(values)), axis.places, atol=0.3)


def test_a_logarithmic_axis_has_room_for_zero():
    axis = Axis.logarithmic("", np.array([100, 0.1, 0]), least=0.1)
    place_of = {each: place for place, each in axis.ticks}
    assert axis.places.tolist() == [place_of["100"], place_of["0.1"], place_of["0"]]
