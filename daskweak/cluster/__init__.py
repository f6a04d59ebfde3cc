"""Clustering."""

from daskweak.cluster._constrained import ConstrainedKMeans
from daskweak.cluster._kmeans import KMeans
from daskweak.cluster._spectral import SpectralClustering

__all__ = ["ConstrainedKMeans", "KMeans", "SpectralClustering"]
