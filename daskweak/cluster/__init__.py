"""Clustering."""

from daskweak.cluster._agglomerative import AgglomerativeClustering
from daskweak.cluster._box_taxonomy import BoxTaxonomy
from daskweak.cluster._constrained import ConstrainedKMeans
from daskweak.cluster._forel import Forel
from daskweak.cluster._fris_tax import FrisTax
from daskweak.cluster._kmeans import KMeans
from daskweak.cluster._krab import Krab
from daskweak.cluster._spectral import SpectralClustering

__all__ = [
    "AgglomerativeClustering",
    "BoxTaxonomy",
    "ConstrainedKMeans",
    "Forel",
    "FrisTax",
    "KMeans",
    "Krab",
    "SpectralClustering",
]
