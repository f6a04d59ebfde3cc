import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from daskweak import plot
from daskweak.mil import CCE, Bags, InstanceClassifier

COORDS = np.random.default_rng(1).random((300, 2))


@pytest.fixture
def ax():
    return Figure().subplots()


def slides(names):
    """The first three instances of a bag point to its class, unless that is the last."""
    codes = np.arange(30) % len(names)
    X = np.random.default_rng(0).normal(size=(30, 10, 3))
    X[:, :3] += 8 * np.eye(len(names), 3)[codes, None] * (codes < len(names) - 1)[:, None, None]
    extras = {"coords": COORDS, "x": COORDS[:, 0], "y": COORDS[:, 1]}
    bags = Bags(X.reshape(-1, 3), 10 * np.arange(31), labels=np.array(names)[codes], extras=extras)
    return InstanceClassifier(negative_class=names[-1], random_state=0).fit(bags), bags


@pytest.mark.parametrize("names", [["ill", "well"], ["flu", "gout", "well"]])
@pytest.mark.parametrize("coords", [None, ("x", "y"), COORDS[60:70]], ids=["extra", "two", "array"])
def test_the_telling_instances_are_ringed_where_they_lie(names, coords, ax):
    dots, rings = plot.instance_scores(*slides(names), 6, coords=coords, ax=ax).collections
    assert_array_equal(np.sort(rings.get_offsets(), axis=0), np.sort(COORDS[60:63], axis=0))
    assert len(dots.get_offsets()) == 10
    assert ax.get_title() == f"Bag 6: predicted {names[0]}"
    assert dots.colorbar.ax.get_ylabel() == f"score for {names[0]}"


def test_a_huge_bag_without_coords_is_thinned_but_keeps_its_best(ax):
    model, _ = slides(["ill", "well"])
    bag = np.random.default_rng(0).normal(size=(120_000, 3))
    dots, _ = plot.instance_scores(model, [bag], ax=ax).collections
    scores = model.instance_scores([bag])
    assert len(dots.get_offsets()) <= 50_000
    assert dots.get_offsets()[-1].tolist() == [scores.argmax(), scores.max()]


def test_bad_arguments_are_named(ax):
    model, bags = slides(["ill", "well"])
    for arguments, message in [
        ({"coords": "xy"}, "extras are"),
        ({"coords": COORDS}, "10 instances"),
        ({"label": "fine"}, "classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.instance_scores(model, bags, ax=ax, **arguments)
    with pytest.raises(ValueError, match="doesn't score instances"):
        plot.instance_scores(CCE(), bags, ax=ax)


def test_the_example_finds_the_tumour(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    runpy.run_path(Path(__file__).parents[2] / "examples" / "bags.py")
    pyplot.close("all")
    printed = capsys.readouterr().out
    assert int(re.search(r"(\d+)% right", printed)[1]) >= 85
    assert "shows a 4" in printed
    assert pyplot.imread("slide.png").std() > 0
