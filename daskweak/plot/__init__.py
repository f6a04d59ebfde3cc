"""Pictures of results. They need matplotlib: `pip install "daskweak[plot]"`."""

from daskweak.plot._clusters import clusters
from daskweak.plot._curves import convergence, k_curve
from daskweak.plot._dendrogram import dendrogram
from daskweak.plot._instances import instance_scores

__all__ = ["clusters", "convergence", "dendrogram", "instance_scores", "k_curve"]
