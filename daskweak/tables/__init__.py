"""From a user's own columns and ids to numbers, and from results back to them."""

from daskweak.tables._describe import describe_clusters
from daskweak.tables._encoder import TableEncoder
from daskweak.tables._join import join_labels

__all__ = ["TableEncoder", "describe_clusters", "join_labels"]
