"""The cells of a table's label columns, as 0 and 1."""

from typing import Any

import numpy as np
import pandas as pd

from daskweak._types import Ints, Values

_WORDS = {"false": 0, "true": 1, "no": 0, "yes": 1}


def _flag(cell: Any) -> int:
    """-1 for a cell that is neither."""
    try:
        return (0, 1).index(float(cell))
    except (TypeError, ValueError):
        return _WORDS.get(str(cell).lower(), -1)


def as_flags(cells: Values, column: Any, ids: Values | None = None) -> Ints:
    codes, distinct = pd.factorize(cells)
    flags = np.array([*map(_flag, distinct), -1], np.int8)[codes]
    if (odd := flags < 0).any():
        found = "is empty" if codes[odd][0] < 0 else f"holds {cells[odd].item(0)!r}"
        where = "in a row" if ids is None else f"for id {ids[odd].item(0)!r}"
        raise ValueError(
            f"The label column {column!r} {found} {where}. Each of several label columns must "
            "hold 0 or 1, true or false, or yes or no; a single one may hold any classes."
        )
    return flags
