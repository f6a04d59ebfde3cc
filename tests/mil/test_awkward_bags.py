"""Data as users have it: wild cells, rare classes, few patients, and labels by id."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss

from daskweak import plot
from daskweak.mil import CCE, EMDD, MISVM, BagClassifier, Bags, InstanceClassifier
from daskweak.multilabel import MIMLBoost
from tests.mil.concepts import planted

Y = np.arange(80) % 2
NEW = planted(Y, seed=1)


@pytest.mark.parametrize("method", [MISVM, CCE, EMDD, BagClassifier])
def test_one_wild_cell_does_not_hide_its_feature(method):
    arrays = planted(Y)
    arrays[0][0, 1] = -9999
    model = method(random_state=0).fit(arrays, Y)
    assert model.score(NEW, Y) > 0.9
    if method is BagClassifier:
        assert model.validation_scores_["witnesses"] > 0.9


@pytest.mark.parametrize("method", [InstanceClassifier, BagClassifier])
class TestAClassThatCannotBeHeldOut:
    def test_in_one_group_is_still_learnt(self, method):
        bags = Bags.from_arrays(planted(Y), labels=Y, groups=np.where(Y, -1, np.arange(80) // 8))
        with pytest.warns(UserWarning, match="class 1 are in one group"):
            assert method(random_state=0).fit(bags).score(NEW, Y) > 0.9

    def test_of_one_bag_does_not_take_over(self, method):
        y = np.append(Y, 2)
        with pytest.warns(UserWarning, match="Class 2 has only one bag"):
            model = method(negative_class=0, random_state=0).fit(planted(y), y)
        assert model.score(NEW, Y) > 0.9
        assert np.mean(model.predict_instances(NEW) == 2) < 0.05


@pytest.mark.filterwarnings("ignore:No method")
def test_a_few_patients_are_no_strong_evidence():
    losses = []
    for seed in range(4):
        rng, y = np.random.default_rng(seed), np.arange(240) // 20 % 2
        slides = rng.normal(size=(240, 5, 4)) + rng.normal(size=(12, 1, 4)).repeat(20, axis=0)
        bags = Bags.from_arrays(slides, labels=y, groups=np.arange(240) // 20)
        model = BagClassifier(random_state=0).fit(bags[:120])
        losses.append(log_loss(y[120:], model.predict_proba(bags[120:])))
    assert np.mean(losses) < 0.8


@pytest.mark.filterwarnings("ignore:No method")
def test_copies_of_a_bag_do_not_validate_each_other():
    noise = Bags.from_arrays(planted(0 * Y), labels=Y)
    model = BagClassifier(random_state=0).fit(noise[np.arange(240) % 80])
    assert max(model.validation_scores_.values()) < 0.7


def test_the_rarer_class_is_positive_where_the_bags_do_not_say():
    y = np.where(np.arange(80) % 4, "normal", "cancer")
    arrays = planted((y == "normal").astype(int), background=None)  # each has telling instances
    with pytest.warns(UserWarning, match="takes 'cancer'"):
        assert MISVM(random_state=0).fit(arrays, y).negative_class_ == "normal"


@pytest.mark.parametrize("ids", [[f"s{i}" for i in range(80)], range(900, 100, -10)])
def test_labels_by_id_reach_their_bags(ids):
    bags, by_id = Bags.from_arrays(planted(Y), ids=ids), pd.Series(Y, ids).sort_index()
    assert_array_equal(Bags(bags.instances, bags.offsets, ids=ids, labels=by_id).labels, Y)
    assert_array_equal(Bags.from_arrays(planted(Y), by_id.to_dict(), ids=ids).labels, Y)
    assert MISVM(random_state=0).fit(bags, by_id).score(NEW, Y) > 0.9
    bags.labels = by_id
    assert_array_equal(bags[:5].labels, Y[:5])


def test_the_plot_takes_sets_of_labels():
    labels = pd.DataFrame({"sea": 1 - Y, "sky": Y})
    ax = plot.instance_scores(MIMLBoost(n_estimators=3).fit(planted(Y), labels), NEW, 1)
    assert (ax.get_title(), ax.get_ylabel()) == ("Bag 1: predicted ['sky']", "score for sky")
