"""The example runs, and bears out the advice in docs/choosing-clustering.md."""

import runpy
import sys
from pathlib import Path

from matplotlib import pyplot

EXAMPLE = Path(__file__).parent.parent / "examples" / "shapes.py"
SUITED = {
    "touching": ["KMeans", "GaussianMixture", "Forel", "FrisTax"],
    "uneven": ["Spectral", "Krab", "FrisTax"],
    "stripes": ["Spectral", "Krab"],
    "rings": ["Spectral", "single linkage", "Krab", "FrisTax"],
    "moons": ["Spectral", "Krab", "FrisTax"],
    "mixed units": ["BoxTaxonomy"],
}


def test_the_advised_methods_find_each_shape(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["shapes.py", str(picture := tmp_path / "shapes.png")])
    scores = runpy.run_path(EXAMPLE, run_name="__main__")["scores"]
    pyplot.close()
    advised = [(shape, name) for shape, names in SUITED.items() for name in names]
    assert [case for case in advised if scores[case] < 0.9] == []
    assert max(scores["rings", "KMeans"], scores["moons", "single linkage"]) < 0.1
    assert pyplot.imread(picture).std() > 0
