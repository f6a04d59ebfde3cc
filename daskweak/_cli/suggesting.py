"""`daskweak suggest`."""

import dask
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from daskweak._cli.fits import SavedFit
from daskweak._cli.inputs import Input
from daskweak._cli.label_files import LabelFile
from daskweak._cli.methods import takes_bags
from daskweak._cli.sheets import as_csv
from daskweak._cli.steps import encoder_in
from daskweak._cli.workers import Workers
from daskweak._data.bags import Bags
from daskweak._locations import Location
from daskweak._types import Ints
from daskweak.semi_supervised import suggest_labels
from daskweak.tables._results import HEADINGS, id_column, results_of


def suggest(path: str, n: int, workers: Workers) -> str:
    """The ids, with the model's present guess at each."""
    fit = SavedFit.open(Location.of(path))
    if fit.source is None:
        raise ValueError(f"{fit.location} is only a model. Give the output folder of its fit.")
    if not is_classifier(fit.model):
        raise ValueError(
            f"{type(fit.model).__name__} is no classifier. Label a row or two of each class, "
            "and fit a classifier such as label-propagation."
        )
    labels, reading = LabelFile.split_from(fit.reading, takes_bags(fit.model))
    with workers.connected(fit.source):
        as_frame = encoder_in(fit.steps) is not None
        source = Input.open(fit.source, fit.model, reading, None, as_frame)
        source = source.prepared(fit.steps, labels)
        numbers = _worth_labelling(fit.model, source, n)
        order = np.argsort(numbers)
        results = results_of(fit.model, source.X[numbers[order]])
        [(heading, ids)] = id_column(source.data, source.columns, HEADINGS).items()
        columns = {heading: ids[numbers[order]], **results.columns}
        table = pd.DataFrame(*dask.compute(columns), index=order).sort_index()
    # Under "label", a guess might be taken for a label when the file is handed back.
    return as_csv(table.rename(columns={"label": "guess"}))


def _worth_labelling(model: BaseEstimator, source: Input, n: int) -> Ints:
    labelled = source.training.labelled_for(model)
    if not isinstance(source.data, Bags):
        n_open = int((~labelled).sum())
        if n_open:
            return suggest_labels(model, source.X, min(n, n_open), labelled=labelled)
    elif len(numbers := np.flatnonzero(~np.asarray(labelled))):
        confidence = results_of(model, source.data[numbers]).per_row["confidence"]
        return numbers[np.argsort(np.asarray(confidence), kind="stable")[:n]]
    raise ValueError("Everything has a label already.")
