"""From a user's own columns and ids to numbers, and from results back to them."""

from daskweak.tables._describe import describe_clusters
from daskweak.tables._encoder import TableEncoder
from daskweak.tables._join import join_labels
from daskweak.tables._out_of_fold import out_of_fold
from daskweak.tables._predict_frame import instance_frame, predict_frame
from daskweak.tables._projection import Projection

__all__ = [
    "Projection",
    "TableEncoder",
    "describe_clusters",
    "instance_frame",
    "join_labels",
    "out_of_fold",
    "predict_frame",
]
