"""Clustering."""

from daskweak.cluster._box_taxonomy import BoxTaxonomy
from daskweak.cluster._constrained import ConstrainedKMeans
from daskweak.cluster._forel import Forel
from daskweak.cluster._fris_tax import FrisTax
from daskweak.cluster._kmeans import KMeans
from daskweak.cluster._spectral import SpectralClustering

__all__ = ["BoxTaxonomy", "ConstrainedKMeans", "Forel", "FrisTax", "KMeans", "SpectralClustering"]
