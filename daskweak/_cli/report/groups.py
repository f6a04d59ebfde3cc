"""The clusters or classes that the page has room for."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

from daskweak._cli.summaries import Summary
from daskweak.plot._palette import GREY, palette

NO_LABEL = "(no label)"
_MOST_LISTED = 15


@dataclass(frozen=True, slots=True)
class Sizes:
    listed: dict[str, int]
    others: list[int]


def largest(sizes: dict[str, int]) -> dict[str, int]:
    """All in their own order if a list has room for them, and else the largest first."""
    if len(sizes) <= _MOST_LISTED:
        return sizes
    return dict(Counter(sizes).most_common(_MOST_LISTED))


def colours_of(model: BaseEstimator, drawn: list[str]) -> dict[str, str]:
    """By the labels' text. A class or cluster has the same colour in all of a model's reports."""
    known = getattr(model, "classes_", None)
    if known is None:
        known = range(getattr(model, "n_clusters_", getattr(model, "n_components_", 0)))
    labels = dict.fromkeys([*map(str, known), *drawn])
    return dict(zip(labels, palette(labels), strict=True)) | {NO_LABEL: GREY}


def sizes_of(summary: Summary) -> Sizes:
    listed = largest(summary["sizes"])
    return Sizes(listed, [size for label, size in summary["sizes"].items() if label not in listed])


def segments_of(summary: Summary) -> dict[str, list[dict[str, Any]]]:
    """The records of summary.json's "segments", by cluster."""
    by_cluster = defaultdict(list)
    for record in summary.get("segments", []):
        by_cluster[str(record["cluster"])].append(record)
    return {label: by_cluster[label] for label in largest(summary["sizes"]) if label in by_cluster}
