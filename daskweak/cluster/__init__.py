"""Clustering."""

from daskweak.cluster._kmeans import KMeans

__all__ = ["KMeans"]
