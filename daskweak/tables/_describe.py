"""What sets each cluster apart from the other rows, in the table's own columns and units."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from daskweak._base import inputs
from daskweak._base.labels import encode
from daskweak._base.parameters import NONE, check_parameters, integer
from daskweak._engine import open_column, session
from daskweak._types import Float64s, Ints, Values
from daskweak.tables import _survey
from daskweak.tables._contrasts import Contrasts, Finding
from daskweak.tables._partitions import Table
from daskweak.tables._survey import Column

_FIELDS = ["column", "category", "in_cluster", "elsewhere", "strength", "description"]
_NOTHING = [None, None, np.nan, np.nan, 0.0, "no column sets it apart"]
MOST_CLUSTERS, _LEAST_QUOTA = 2000, 50


def describe_clusters(
    table: Any, labels: Any, *, top: int | None = 5, names: Sequence[Any] | None = None
) -> pd.DataFrame:
    """What sets each cluster or class apart, strongest first.

    Sizes are exact. The rest is too for up to 20,000 rows, and beyond that comes from a sample
    with equally many rows of each cluster. It takes one pass over the table and two over the
    labels, and one more over either if its length is unknown.

    Parameters
    ----------
    table : frame or 2-D array, lazy or not
    labels : array or Series, lazy or not
        One for each row, by position. Rows with a missing label are left out.
    top : int or None
        The most findings for a cluster.
    names : list of str, optional
        For the columns of an array.

    Returns
    -------
    DataFrame
        `cluster`, `size` and `share`; the `column`; `in_cluster` and `elsewhere`, which are the
        shares of rows in `category`, or medians where that is missing; a `description`; and the
        `strength`, from 0 to 1: by how much the share of rows that meet the best condition on the
        column differs from elsewhere. A cluster without findings has one row, with no column.
    """
    check_parameters("describe_clusters", {"top": top}, {"top": integer(1) | NONE})
    with session("describe_clusters"):
        source = Table.of(table, names).with_heights().without_empty_parts()
        labels = inputs.as_column(labels, "labels", source.parts.n_rows)
        counts = open_column(labels).reduce(_count, merge=_merge_counts)
        clusters = _in_order(counts)
        sizes = np.array([counts[cluster] for cluster in clusters])
        parts, chances = source.parts, _chances(sizes, _survey.sample_size(source))
        samples, codes = parts.reduce(
            _draw, parts.each(parts.spans), parts.aligned(labels), clusters, chances
        )
    sample = _survey.joined(samples)
    columns = [Column.of(sample[name], dtype) for name, dtype in source.dtypes.items()]
    columns = [part for c in columns if not c.identifies_rows(parts.n_rows) for part in _flat(c)]
    contrasts = Contrasts(np.concatenate(codes), sizes, len(columns))
    findings: list[list[Finding]] = [[] for _ in clusters]
    for column in columns:
        for finding in contrasts.findings(column):
            findings[finding.cluster].append(finding)
    rows = [
        [cluster, size, size / sizes.sum(), *fields]
        for cluster, size, found in zip(clusters, sizes, findings, strict=True)
        for fields in [f.fields() for f in sorted(found, key=_weakness)[:top]] or [_NOTHING]
    ]
    return pd.DataFrame(rows, columns=["cluster", "size", "share", *_FIELDS])


def _weakness(finding: Finding) -> float:
    return -finding.strength


def _count(labels: Values) -> Counter[Any]:
    counts = pd.Series(labels).value_counts().drop("", errors="ignore")
    return _merge_counts(Counter(counts.iloc[: MOST_CLUSTERS + 1].to_dict()), Counter())


def _merge_counts(left: Counter[Any], right: Counter[Any]) -> Counter[Any]:
    if len(both := left + right) > MOST_CLUSTERS:
        raise ValueError(
            f"labels has more than {MOST_CLUSTERS:,} different values, too many to describe. "
            "Pass clusters or classes, not ids or measurements."
        )
    return both


def _in_order(counts: Counter[Any]) -> Values:
    if not counts:
        raise ValueError("labels has only missing values. Give each row's cluster or class.")
    return np.array(sorted(counts, key=lambda label: (isinstance(label, str), label)), object)


def _chances(sizes: Ints, budget: int) -> Float64s:
    """Of a row of each cluster to be sampled. What small clusters leave goes to the others."""
    ordered = np.sort(sizes)
    quotas = (budget - np.cumsum(ordered) + ordered) / np.arange(len(sizes), 0, -1)
    return np.asarray(max(quotas.max(), _LEAST_QUOTA) / sizes)


def _draw(
    part: pd.DataFrame, span: tuple[int, int], labels: Values, clusters: Values, chances: Float64s
) -> tuple[list[pd.DataFrame], list[Ints]]:
    codes = encode(labels, clusters)
    rows = _survey.draw(span, np.append(chances, 0)[codes])
    return [_survey.take(part, rows)], [codes[rows]]


def _flat(column: Column) -> Iterator[Column]:
    """A column of vectors as its entries, and its emptiness once."""
    if column.kind != "vector":
        yield column
        return
    yield Column(column.name, "number", np.where(column.empty, np.nan, 0))
    for i, entry in enumerate(column.values.T):
        yield Column(f"{column.name}[{i}]", "entry", entry)
