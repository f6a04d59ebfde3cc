import io

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

from daskweak import plot
from daskweak.cluster import AgglomerativeClustering, KMeans
from daskweak.mil import InstanceClassifier
from daskweak.model_selection import KCurve

X, Y = make_blobs(60, centers=[[0, 0], [9, 0], [0, 30]], random_state=0)
MERGES = hierarchy.linkage(X, "average")
NO_FORMULA = r"$\nonsense{$"


@pytest.fixture
def ax():
    return Figure().subplots()


def points(ax):
    return np.asarray(ax.collections[-1].get_offsets())


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(ax):
    return [text.get_text() for text in ax.get_xticklabels()]


def test_each_row_is_drawn_in_its_clusters_colour(ax):
    assert plot.clusters(X, Y - 1, centers=[[1, 2]], ax=ax) is ax
    rows = [np.flatnonzero((point == X).all(axis=1))[0] for point in points(ax)]
    colours = ax.collections[-1].get_facecolors()
    assert sorted(rows) == list(range(60))
    assert len(np.unique(np.column_stack([colours, Y[rows]]), axis=0)) == 3
    assert (np.ptp(colours[:, :3], axis=1) == 0).tolist() == (Y[rows] == 0).tolist()
    assert_array_equal(ax.collections[0].get_offsets(), [[1, 2]])
    assert legend(ax) == ["-1 (20)", "0 (20)", "1 (20)"]


def test_the_sample_is_bounded_and_has_the_small_clusters(ax):
    rows, labels = make_blobs([50_000, 3], centers=[[0, 0], [100, 100]], random_state=0)
    plot.clusters(da.from_array(rows, 9000), da.from_array(labels, 7000), max_points=200, ax=ax)
    assert len(points(ax)) == 200
    assert np.sum(points(ax)[:, 0] > 50) == 3
    assert (ax.get_title(), legend(ax)) == ("200 of 50,003 rows", ["0 (50,000)", "1 (3)"])


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
def test_a_plane_among_many_columns_keeps_its_distances(ax, kind):
    basis, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(7, 2)))
    plot.clusters(kind(X @ basis.T + 5), Y, ax=ax)
    assert_allclose(np.sort(pdist(points(ax))), np.sort(pdist(X)))


@pytest.mark.parametrize("kind", [pd.DataFrame, lambda frame: dd.from_pandas(frame, 2)])
def test_columns_by_name_and_text_as_written(ax, kind):
    frame = pd.DataFrame({"town": "Oslo", NO_FORMULA: X[:, 0], "b": X[:, 1]})
    names = np.array([NO_FORMULA, "_b", "c" * 99])[Y]
    plot.clusters(kind(frame), names, columns=["b", NO_FORMULA], ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert_allclose(points(ax).sum(axis=0), X.sum(axis=0)[::-1])
    assert ax.get_ylabel() == NO_FORMULA
    assert legend(ax) == [f"{NO_FORMULA} (20)", "_b (20)", "c" * 39 + "… (20)"]


@pytest.mark.parametrize("coords", [None, X[:2]])
def test_a_bags_class_stays_text_too(ax, coords):
    bags = np.split(X[np.argsort(Y)], 30)
    model = InstanceClassifier(negative_class="$").fit(bags, ["$"] * 20 + [NO_FORMULA] * 10)
    plot.instance_scores(model, bags, 29, coords=coords, label=NO_FORMULA, ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert NO_FORMULA in ax.get_title()


@pytest.mark.parametrize("rows", [X[:, :1], np.ones((60, 5)), np.ones((1, 3))])
def test_one_column_one_place_or_one_row(ax, rows):
    plot.clusters(rows, np.arange(len(rows)), ax=ax)
    assert_array_equal(np.sort(points(ax)[:, 0]), np.sort(rows[:, 0]))
    assert len(legend(ax)) == min(len(rows), 15)


@pytest.mark.parametrize("max_leaves", [2, 12, 100])
def test_the_dendrogram_is_scipys(ax, max_leaves):
    plot.dendrogram(MERGES, max_leaves=max_leaves, ax=ax)
    expected = hierarchy.dendrogram(MERGES, max_leaves, "lastp", no_plot=True)
    assert ticks(ax) == expected["ivl"]
    drawn = sorted([*(10 * line.get_xdata() + 5), *line.get_ydata()] for line in ax.lines)
    assert_allclose(drawn, sorted(np.hstack([expected["icoord"], expected["dcoord"]]).tolist()))


def test_the_cut_parts_the_colours_and_names_stay_text(ax):
    plot.dendrogram(MERGES, n_clusters=3, max_leaves=60, names=[NO_FORMULA] * 60, ax=ax)
    ax.figure.savefig(io.BytesIO())
    *branches, cut = ax.lines
    below = [line.get_color() for line in branches if line.get_ydata()[1] < cut.get_ydata()[0]]
    assert np.unique(below, return_counts=True)[1].tolist() == [19, 19, 19]
    assert set(ticks(ax)) == {NO_FORMULA}


@pytest.mark.parametrize("n_landmarks", [60, 12])
def test_a_models_branches_count_rows_not_landmarks(ax, n_landmarks):
    model = AgglomerativeClustering(3, n_landmarks=n_landmarks, random_state=0).fit(X)
    plot.dendrogram(model, max_leaves=3, ax=ax)
    assert ticks(ax) == ["(20)"] * 3
    assert model.distances_[-3] < ax.lines[-1].get_ydata()[0] < model.distances_[-2]


@pytest.mark.parametrize(("best", "title"), [(3, "Best k: 3"), (None, "No clear k")])
def test_the_k_curve(ax, best, title):
    plot.k_curve(
        KCurve(best, np.array([2, 3, 5]), np.array([9.0, 2, 1]), np.ones(3), "cost"), ax=ax
    )
    assert_array_equal(ax.lines[0].get_xydata(), [[2, 9], [3, 2], [5, 1]])
    assert (ax.get_title(), ax.get_ylabel()) == (title, "cost")
    assert [ring.get_offsets().tolist() for ring in ax.collections] == [[[3, 2]]] * bool(best)


def test_convergence_shows_a_last_step_of_zero(ax):
    pipeline = make_pipeline(KMeans(3, init=[[0, 0], [0, 1], [0, 2]], tol=0)).fit(X)
    plot.convergence(pipeline, ax=ax)
    assert_array_equal(ax.lines[0].get_ydata(), history := pipeline[-1].history_)
    assert ax.get_ylim()[0] <= history[-1] == 0
    assert ax.get_title() == f"KMeans: converged in {len(history)} iterations"


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.clusters(X, Y[1:]), "inconsistent"),
        (lambda: plot.clusters(X, Y, columns=[0, 2]), "two of X's columns"),
        (lambda: plot.clusters(X, Y, centers=[[1, 2, 3]]), "centers"),
        (lambda: plot.clusters(X, Y, max_points=0), "max_points"),
        (lambda: plot.dendrogram(KMeans()), "linkage_matrix_"),
        (lambda: plot.dendrogram(MERGES, n_clusters=61), "60 leaves"),
        (lambda: plot.dendrogram(MERGES, names="ab"), "2 names"),
        (lambda: plot.k_curve([3, 2, 1]), "choose_k"),
        (lambda: plot.convergence(KMeans()), "history_"),
    ],
)
def test_bad_input(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
