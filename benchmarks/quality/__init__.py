"""What default settings reach on public data. Each module's `MEASURES` yield the table's rows."""

from collections.abc import Sequence

import numpy as np

Row = tuple[str, str, str]
"""The data, the measure and the result."""


def spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"
