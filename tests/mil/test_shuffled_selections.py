import dask.array as da
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from numpy.testing import assert_allclose, assert_array_equal

from daskweak._base import stored_order
from daskweak.mil import MISVM, BagEmbedding, Bags
from daskweak.multilabel import MIMLSVM
from tests.mil.concepts import cut, planted

Y = np.arange(60) % 2
CHOSEN = np.random.default_rng(0).permutation(60)[:45]
ARRAYS = planted(Y, distance=3)
LISTED = [ARRAYS[i] for i in CHOSEN]


@pytest.fixture
def bags(monkeypatch):
    monkeypatch.setattr(stored_order, "_LEAST_BYTES", 0)
    whole = cut(Bags.from_arrays(ARRAYS), 100)
    return Bags(whole.instances, whole.offsets, ids=[f"bag {i}" for i in range(60)], labels=Y)


def test_no_instance_is_shuffled_even_in_a_selection_of_a_selection(bags):
    tasks, train = [], bags[CHOSEN][::-1].with_labels(Y[CHOSEN][::-1])[:40]
    with Callback(pretask=lambda key, *_: tasks.append(str(key))):
        MISVM(kernel="linear").fit(train).predict(train)
        assert not any("deal" in task for task in tasks)
        train.instances.compute()
        assert any("deal" in task for task in tasks)


@pytest.mark.parametrize("kind", [np.array, list, pd.Series, da.from_array, dict])
def test_labels_and_weights_stay_with_their_bags(bags, kind):
    y, weights, selection = 1 - Y[CHOSEN], 1 + CHOSEN % 5, bags[CHOSEN]
    expected = MISVM(kernel="linear").fit(
        bags[np.sort(CHOSEN)], *(each[np.argsort(CHOSEN)] for each in (y, weights))
    )
    y = dict(sorted(zip(selection.ids, y, strict=True))) if kind is dict else kind(y)
    model = MISVM(kernel="linear").fit(selection, y, sample_weight=weights)
    assert_array_equal(model.decision_function(ARRAYS), expected.decision_function(ARRAYS))


def test_too_many_labels_are_still_refused(bags):
    with pytest.raises(ValueError, match="there are 45 bags"):
        MISVM().fit(bags[CHOSEN], Y)


def test_results_are_in_the_selections_order(bags):
    model, selection = MISVM(kernel="linear").fit(bags), bags[CHOSEN]
    assert_allclose(model.decision_function(selection), model.decision_function(LISTED))
    scores = model.instance_scores(selection)
    assert scores.chunks[0] == selection.instances.chunks[0]
    assert_allclose(scores, model.instance_scores(LISTED))
    embedding = BagEmbedding("summary").fit(bags)
    vectors = embedding.transform(selection)
    assert isinstance(vectors, da.Array)
    assert_allclose(vectors, embedding.transform(LISTED))


def test_fitted_positions_are_those_in_the_selection(bags):
    shuffled, stored = bags[CHOSEN], bags[np.sort(CHOSEN)]
    found, expected = (
        MIMLSVM(random_state=0).fit(own).medoid_indices_ for own in (shuffled, stored)
    )
    assert_array_equal(shuffled.ids[found], stored.ids[expected])


def test_replaced_instances_are_the_ones_used(bags):
    selection = bags[CHOSEN]
    selection.instances = selection.instances * 2
    assert_array_equal(selection[[3, 1]][0], 2 * LISTED[3])
