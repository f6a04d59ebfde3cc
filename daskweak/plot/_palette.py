from collections.abc import Iterable
from colorsys import hsv_to_rgb
from itertools import count
from typing import Any

GREY = "#999999"
# matplotlib's usual colours without their grey, and three more that differ from all of them.
_FIRST = [
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b"),
    *("#e377c2", "#bcbd22", "#17becf", "#b5179e", "#98df8a", "#ffbb78"),
]
_GOLDEN = (5**0.5 - 1) / 2


def colour(number: int) -> str:
    """One for each cluster, however many there are. Successive ones differ most."""
    if number < len(_FIRST):
        return _FIRST[number]
    saturation, value = [(0.45, 0.95), (0.9, 0.5), (0.95, 0.9)][number % 3]
    shares = hsv_to_rgb(number * _GOLDEN % 1, saturation, value)
    return f"#{bytes(round(255 * share) for share in shares).hex()}"


def palette(labels: Iterable[Any]) -> list[str]:
    """A colour for each of some distinct labels. Noise, which is -1, is grey."""
    numbers = count()
    return [GREY if str(label) in ("-1", "-1.0") else colour(next(numbers)) for label in labels]
