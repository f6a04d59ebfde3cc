from colorsys import hsv_to_rgb

GREY = "0.6"
# matplotlib's usual colours, without their grey.
_FIRST = ["blue", "orange", "green", "red", "purple", "brown", "pink", "olive", "cyan"]
_GOLDEN = (5**0.5 - 1) / 2


def colour(number: int) -> str | tuple[float, float, float]:
    """One for each cluster, however many there are. Successive ones differ most."""
    if number < len(_FIRST):
        return f"tab:{_FIRST[number]}"
    saturation, value = [(0.45, 0.95), (0.9, 0.5), (0.95, 0.9)][number % 3]
    return hsv_to_rgb(number * _GOLDEN % 1, saturation, value)
