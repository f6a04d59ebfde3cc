"""Numbers, shares and dates as they stand in a sentence."""

from math import floor, log10

from daskweak._base import times

_DAY = 86_400e6
_SPANS = {"day": _DAY, "hour": 3_600e6, "minute": 60e6, "second": 1e6}
_YEARS = frozenset(range(1900, 2100))
_DIGITS, _MOST_DIGITS = 3, 15


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 - 1e-12 else f"{share:.0%}"


def number(value: float, digits: int = _DIGITS) -> str:
    """With its whole part in full: 12.4, 1,243, 0.0124."""
    if value == 0 or not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    if value in _YEARS:
        return f"{value:.0f}"
    text = f"{value:,.{max(digits - 1 - floor(log10(abs(value))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def values(kind: str, *numbers: float) -> list[str]:
    """Values of a column of this kind, just precise enough to tell them apart."""
    for digits in range(_DIGITS, _MOST_DIGITS):
        texts = [_value(kind, value, digits) for value in numbers]
        if len(set(texts)) == len(set(numbers)):
            break
    return texts


def _value(kind: str, value: float, digits: int) -> str:
    if kind == "date":
        step = _DAY if digits == _DIGITS else _SPANS["second"]
        return times.as_text(value // step * step, "date")
    if kind == "duration":
        unit = next((unit for unit, size in _SPANS.items() if abs(value) >= size), "second")
        text = number(value / _SPANS[unit], digits)
        return f"{text} {unit}{'s' * (text != '1')}"
    return number(value, digits)


def sides(kind: str) -> tuple[str, str]:
    return ("before", "after") if kind == "date" else ("below", "above")
