"""Multi-label learning: each row or bag has a set of labels."""

from daskweak.multilabel._binary_relevance import BinaryRelevance
from daskweak.multilabel._mimlboost import MIMLBoost
from daskweak.multilabel._mimlsvm import MIMLSVM
from daskweak.multilabel._mlknn import MLkNN

__all__ = ["MIMLSVM", "BinaryRelevance", "MIMLBoost", "MLkNN"]
