from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.text import Text

_LONGEST = 40


def shortened(name: Any) -> str:
    """A user's name for something, on one line that leaves room for the picture."""
    text = " ".join(str(name).split())
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def as_written(*texts: Text) -> None:
    """matplotlib would typeset what lies between two dollar signs as a formula, or fail to."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
