from collections.abc import Iterator

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks import data
from benchmarks.cases.linear import mislabelled
from benchmarks.quality import Row, spread
from daskweak.linear_model import LinearClassifier, NoisyLabelClassifier


def noisy_labels() -> Iterator[Row]:
    X, truth = data.public("pendigits")
    results = []
    for seed in range(5):
        train, test, known, wanted = train_test_split(X, truth, test_size=0.3, random_state=seed)
        y = mislabelled(known, seed)
        forward, backward = (NoisyLabelClassifier(c).fit(train, y) for c in ("forward", "backward"))
        clean, plain = (LinearClassifier().fit(train, z).score(test, wanted) for z in (known, y))
        won = [(m.score(test, wanted) - plain) / (clean - plain) for m in (forward, backward)]
        results.append([*won, roc_auc_score(y != known, forward.noise_scores_)])
    measures = (
        "share of the lost accuracy won back",
        'the same with `correction="backward"`',
        "ROC AUC of `noise_scores_`",
    )
    for measure, values in zip(measures, np.transpose(results), strict=True):
        name = "pendigits, 35% of each class labelled as the next"
        yield name, f"`NoisyLabelClassifier`: {measure}, 5 splits", spread(values)


MEASURES = [noisy_labels]
