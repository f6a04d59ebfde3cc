"""Multi-instance learning: labels are known only for whole bags of instances."""

from daskweak._data.bags import Bags
from daskweak.mil._misvm import MISVM

__all__ = ["MISVM", "Bags"]
