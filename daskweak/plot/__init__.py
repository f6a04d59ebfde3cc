"""Pictures of results. They need matplotlib: `pip install "daskweak[plot]"`."""

from daskweak.plot._instances import instance_scores

__all__ = ["instance_scores"]
