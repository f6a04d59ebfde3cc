"""Which distance suits some rows, going by their labels."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.neighbors.lists import Candidates, Queries
from daskweak._algorithms.partly_labelled import sample_with_labels, split
from daskweak._engine import Rows, Sample, sample_size
from daskweak._types import Bools, Float64s

_SAMPLE_ROWS, _MOST_LABELS = 4096, 1000
# Rows with fewer entries than this share are counts of words or items, whose length says little.
_FULLEST_COUNTS = 0.1
# In standard deviations of a sign test.
_CLEARLY = 2


def choose_metric(rows: Rows, counts: Float64s) -> str:
    """One pass. The usual metric, unless another clearly puts more labels beside their like."""
    with_unlabelled = np.append(counts, rows.n_rows - counts.sum())
    data = sample_with_labels(rows, with_unlabelled, sample_size(rows, _SAMPLE_ROWS), seed=0)
    labelled, metrics = split(data)[0], ["euclidean", "seuclidean"]
    labelled = labelled[np.arange(0, len(labelled), len(labelled) // _MOST_LABELS + 1)]
    if csr_array(data.X).count_nonzero() < _FULLEST_COUNTS * np.prod(data.X.shape):
        metrics.insert(0, "cosine")
    if len(labelled) <= len(counts):
        return metrics[0]
    spaces = (Space.for_metric(metric, data.rows()) for metric in metrics)
    wrong = [_mistaken(replace(labelled, X=space(labelled.X))) for space in spaces]
    best = int(np.argmin(np.sum(wrong, axis=1)))
    gains = wrong[0].astype(int) - wrong[best]
    return metrics[best if gains.sum() >= _CLEARLY * np.sqrt(np.count_nonzero(gains)) else 0]


def _mistaken(labelled: Sample) -> Bools:
    """Whether each row's nearest other has another class."""
    queries = Queries(labelled.X, np.arange(len(labelled)), None)
    codes, nearest = np.asarray(labelled.y), Candidates.of(labelled.X).nearest(queries, 1)
    return codes[nearest.ids[:, 0]] != codes
