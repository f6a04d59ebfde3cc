"""What a fit can tell beyond its results: how well it does, and what its clusters are."""

import re
from dataclasses import fields
from typing import Any

from sklearn.base import BaseEstimator

from daskweak._cli import k_curves, sheets
from daskweak._cli.inputs import Input
from daskweak._cli.outputs import RESULT
from daskweak._cli.summaries import Summary
from daskweak._data.bags import Bags
from daskweak._data.reading import read
from daskweak._locations import Location
from daskweak.tables import describe_clusters
from daskweak.tables._describe import MOST_CLUSTERS
from daskweak.tables._out_of_fold import validate
from daskweak.tables._results import HEADINGS, id_column

# Vectors, and wider rows without names, are embeddings, whose entries mean nothing to a reader.
_MOST_UNNAMED = 64


def cross_validate(
    folder: Location, model: BaseEstimator, source: Input, n_folds: int, group: Any
) -> Summary:
    ids = id_column(source.data, source.columns, HEADINGS)
    groups, join = source.groups, source.join
    group = source.columns.roles.get("group", group) if source.columns else group
    if groups is None and join and join.n_labelled > len(join.matched):
        [(group, groups)] = ids.items()  # Rows of one id have one label, which none may see.
    try:
        found = validate(model, source.training, groups, ids, n_folds, random_state=0)
    except ValueError as error:  # The splitter knows the number of folds by its name in Python.
        raise ValueError(re.sub(r"\bn_splits[= ]", "--cv ", str(error))) from error
    table = found.predictions
    if isinstance(group, str) and group not in table:
        table = table.rename(columns={"group": group})
    sheets.write(folder / sheets.file_name("out_of_fold", len(table)), table)
    figures = {f.name: getattr(found, f.name) for f in fields(found) if f.name != "predictions"}
    figures["per_fold"] = found.per_fold.reset_index().to_dict("records")
    grouped_by = None if groups is None else group or "group"
    return {"folds": n_folds, "grouped_by": grouped_by, **figures}


def of_clusters(
    folder: Location, model: BaseEstimator, source: Input, n_clusters: int, is_prepared: bool
) -> Summary:
    """Also of classes. The results are in `folder` already."""
    facts: Summary = {}
    if isinstance(source.data, Bags):
        return facts
    if (k := k_curves.chosen_k(model)) is not None:
        facts["k_curve"] = k_curves.k_curve(model, source.X, k)
    # After a step, the rules would be in other units than the user's.
    if hasattr(model, "rules_") and not is_prepared:
        facts["rules"] = model.rules(source.titles)
    labels, is_narrow = read(folder / RESULT / "labels"), source.cells.shape[1] <= _MOST_UNNAMED
    is_readable = is_narrow if source.names is None else not source.vector_widths
    if is_readable and labels.ndim == 1 and 1 < n_clusters <= MOST_CLUSTERS:
        segments = describe_clusters(source.cells, labels, names=source.titles)
        sheets.write(folder / "segments.csv", segments)
        facts["segments"] = segments.to_dict("records")
    return facts
