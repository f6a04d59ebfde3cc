"""Classifiers that learn from a few labelled rows among many unlabelled ones."""

from daskweak.semi_supervised._co_training import CoTrainingClassifier
from daskweak.semi_supervised._eigenmap import EigenmapClassifier
from daskweak.semi_supervised._fris_tdr import FrisTDR
from daskweak.semi_supervised._label_propagation import LabelPropagation
from daskweak.semi_supervised._label_spreading import LabelSpreading
from daskweak.semi_supervised._mincut import MinCutClassifier
from daskweak.semi_supervised._mixture import MixtureClassifier
from daskweak.semi_supervised._poisson import PoissonLearning
from daskweak.semi_supervised._self_training import SelfTrainingClassifier
from daskweak.semi_supervised._suggest import suggest_labels
from daskweak.semi_supervised._taxonomic import TaxonomicClassifier
from daskweak.semi_supervised._transductive_svm import TransductiveSVM
from daskweak.semi_supervised._tri_training import TriTrainingClassifier

__all__ = [
    "CoTrainingClassifier",
    "EigenmapClassifier",
    "FrisTDR",
    "LabelPropagation",
    "LabelSpreading",
    "MinCutClassifier",
    "MixtureClassifier",
    "PoissonLearning",
    "SelfTrainingClassifier",
    "TaxonomicClassifier",
    "TransductiveSVM",
    "TriTrainingClassifier",
    "suggest_labels",
]
