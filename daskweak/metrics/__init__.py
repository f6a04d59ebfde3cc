"""Distances between rows, and measures of how good a clustering is."""

from daskweak.metrics._agreement import (
    adjusted_rand_score,
    comembership_disagreement,
    contingency_matrix,
    matched_accuracy,
    normalized_mutual_info_score,
    rand_score,
)
from daskweak.metrics._cuts import cut_value
from daskweak.metrics._fris import fris_score, fris_similarity
from daskweak.metrics._pairwise import pairwise_distances
from daskweak.metrics._silhouette import silhouette_score

__all__ = [
    "adjusted_rand_score",
    "comembership_disagreement",
    "contingency_matrix",
    "cut_value",
    "fris_score",
    "fris_similarity",
    "matched_accuracy",
    "normalized_mutual_info_score",
    "pairwise_distances",
    "rand_score",
    "silhouette_score",
]
