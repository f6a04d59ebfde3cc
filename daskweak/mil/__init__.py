"""Multi-instance learning: labels are known only for whole bags of instances."""

from daskweak._data.bags import Bags
from daskweak.mil._apr import APR
from daskweak.mil._bag_classifier import BagClassifier
from daskweak.mil._cce import CCE
from daskweak.mil._citation_knn import CitationKNN
from daskweak.mil._diverse_density import DiverseDensity
from daskweak.mil._embedding import BagEmbedding
from daskweak.mil._emdd import EMDD
from daskweak.mil._instance_classifier import InstanceClassifier
from daskweak.mil._misvm import MISVM

__all__ = [
    "APR",
    "CCE",
    "EMDD",
    "MISVM",
    "BagClassifier",
    "BagEmbedding",
    "Bags",
    "CitationKNN",
    "DiverseDensity",
    "InstanceClassifier",
]
