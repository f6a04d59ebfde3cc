"""What a column of text cells holds: numbers, truth values, dates, or just text.

A column starts with every `Reading` that it might have, and each block of cells rules some out.
So its type depends on all of its cells, and on neither their order nor the size of a block.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import product

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskweak._data.dialect import Dialect

_NO_VALUE = pa.array(
    ["NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NULL", "null", "None", *"?-"]
)
# Digits that would lose something as a number: a zero in front, or their end.
_CODE = r"^(0[0-9]+|[0-9]{19,})$"
# Not 01, which is a code; but 1.0 and 1.000e+00, which is how pandas and NumPy write whole numbers.
_CLASS_NUMBER = r"^-?(0|[1-9][0-9]{0,17})(\.[0-9]*(e\+[0-9]{2})?)?$"
_SPACERS = " '\u00a0\u202f"
_RIVALS = {".": ",", ",": ".", "day": "month", "month": "day"}
_DAYS: dict[str, str | None] = {
    **dict.fromkeys(["%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"]),
    **dict.fromkeys(["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"]),
    **{f"%d{mark}%m{mark}%{year}": "day" for mark, year in product("/-", "Yy")},
    **{f"%m{mark}%d{mark}%{year}": "month" for mark, year in product("/-", "Yy")},
}
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


@dataclass(frozen=True, slots=True)
class Reading:
    """One way to read cells. `parse` leaves a gap where a cell cannot be read so."""

    arrow_type: pa.DataType
    parse: Callable[[pa.Array], pa.Array]
    convention: str | None = None
    """The decimal mark, or what a date starts with, where others would read it otherwise."""


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)


def _as_they_are(cells: pa.Array) -> pa.Array:
    return cells


def _integers(cells: pa.Array) -> pa.Array:
    return _matching(cells, r"^-?[0-9]{1,18}$").cast(pa.int64())


def _numbers(mark: str, cells: pa.Array) -> pa.Array:
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
    spacer = f"[{_RIVALS[mark]}{_SPACERS}]"
    digits = f"([0-9]+|[1-9][0-9]{{0,2}}({spacer}[0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+"
    cells = pc.replace_substring(cells, "\u2212", "-")
    cells = _matching(cells, f"(?i)^[-+]?(({digits})(e[-+]?[0-9]+)?|inf|infinity)$")
    plain = pc.replace_substring(pc.replace_substring_regex(cells, spacer, ""), mark, ".")
    return plain.cast(pa.float64())


def _amounts(unit: str, mark: str, cells: pa.Array) -> pa.Array:
    """All in the same unit, so that dollars are never mixed with euros, nor 12% with 0.12."""
    bare = pc.replace_substring_regex(_matching(cells, f"[{unit}]"), f"\\s?[{unit}]\\s?", "")
    return _numbers(mark, pc.utf8_trim_whitespace(bare))


def _truths(cells: pa.Array) -> pa.Array:
    return _matching(cells, "(?i)^(true|false)$").cast(pa.bool_())


def _dates(form: str, cells: pa.Array) -> pa.Array:
    """Times with a zone become UTC."""
    if form == "ISO8601":
        cells = _matching(cells, r"^[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}")
    times = pd.to_datetime(cells.to_pandas(), format=form, errors="coerce", utc=True)
    return pa.array(times).cast(pa.timestamp("us"), safe=False)


def _class_numbers(cells: pa.Array) -> pa.Array:
    coded = cells.dictionary_encode()
    exact = [text and Decimal(text) for text in _matching(coded.dictionary, _CLASS_NUMBER).tolist()]
    whole = [int(n) if n is not None and n == int(n) and abs(n) < 2**63 else None for n in exact]
    return pa.array(whole, pa.int64()).take(coded.indices)


TEXT = Reading(pa.string(), _as_they_are)
_POINT, _COMMA = (Reading(pa.float64(), partial(_numbers, mark), mark) for mark in ".,")
_NUMERIC = [Reading(pa.int64(), _integers), _POINT, _COMMA, Reading(pa.bool_(), _truths)]


def _readings_like(cell: str) -> Iterator[Reading]:
    """Those beside the numeric ones that a column's first value suggests."""
    if unit := re.search("[$€£¥₹%]", cell):
        yield from (Reading(pa.float64(), partial(_amounts, unit[0], m), m) for m in ".,")
    if not re.search(r"[0-9].*[-/. ].*[0-9]", cell) or re.fullmatch(r"-?[0-9]*\.?[0-9]*", cell):
        return  # Trying the forms of dates is slow.
    yield Reading(pa.timestamp("us"), partial(_dates, "ISO8601"))
    for (day, convention), time in product(_DAYS.items(), _TIMES):
        with suppress(ValueError):
            datetime.strptime(cell, day + time)
            yield Reading(pa.timestamp("us"), partial(_dates, day + time), convention)


class Survey:
    """The readings that fit all cells seen so far, the narrowest first."""

    def __init__(self, readings: Iterable[Reading] = ()) -> None:
        self.readings = list(readings)
        self.has_gaps = False
        self.n_read = 0
        """The number of cells that the last of the readings could read."""
        self.clash: str | None = None
        """A cell to which two of the readings give different values."""

    def see(self, cells: pa.Array) -> int | None:
        """If these cells rule out the last reading: the place of the first that it fails on."""
        self.has_gaps |= cells.null_count > 0
        if not self.readings:
            return None
        parsed = {reading: reading.parse(cells) for reading in self.readings}
        self.readings = [r for r in parsed if parsed[r].null_count == cells.null_count]
        best = min(parsed.values(), key=lambda values: values.null_count)
        self.n_read += len(best) - best.null_count
        if not self.readings:
            return pc.index(pc.and_(best.is_null(), cells.is_valid()), True).as_py()
        rivals = [parsed[reading] for reading in self.readings if reading.convention]
        if len(rivals) == 2 and (place := pc.index(pc.not_equal(*rivals), True).as_py()) >= 0:
            # A comma is the better example: alone, a point may be taken for a decimal one.
            with_comma = _matching(cells, ",").drop_null()
            self.clash = with_comma[0].as_py() if with_comma else self.clash or cells[place].as_py()
        return None

    @property
    def convention(self) -> str | None:
        """That which the cells prove."""
        left = [reading.convention for reading in self.readings if reading.convention]
        return left[0] if len(left) == 1 else None

    def reading(self, conventions: set[str | None], where: str) -> Reading:
        """The column's reading. Where its own cells leave two, `conventions` decide.

        A semicolon among those says that the file may well have points for thousands.
        """
        if not self.readings:
            return TEXT
        rivals = [reading for reading in self.readings if reading.convention]
        if self.clash is None or len(rivals) < 2:
            return self.readings[0]
        if len(chosen := [each for each in rivals if each.convention in conventions]) == 1:
            return chosen[0]
        if rivals[0].convention != ".":
            raise ValueError(
                f"{where} holds dates such as {self.clash!r}, and none shows whether the day or "
                "the month comes first. Pass --day-first or --month-first (dayfirst= in Python)."
            )
        if "," not in self.clash and ";" not in conventions:
            return rivals[0]
        raise ValueError(
            f"{where} holds numbers such as {self.clash!r}, and none shows whether that mark is "
            "for decimals or for thousands. Pass --decimal . or --decimal , (decimal= in Python)."
        )


class LabelSurvey(Survey):
    """Classes are whole numbers, or else text."""

    def __init__(self) -> None:
        super().__init__([Reading(pa.int64(), _class_numbers)])

    def reading(self, conventions: set[str | None], where: str) -> Reading:
        # macOS splits accents off their letters, which would make two classes of one.
        composed = Reading(pa.string(), partial(pc.utf8_normalize, form="NFC"))
        return self.readings[0] if self.readings else composed


class NumberSurvey(Survey):
    """For a column that must be numbers."""

    def __init__(self, dialect: Dialect) -> None:
        self._barred = {_RIVALS.get(dialect.decimal or "")}
        if dialect.dayfirst is not None:
            self._barred.add("month" if dialect.dayfirst else "day")
        super().__init__(self._allowed(_NUMERIC))

    def _allowed(self, readings: Iterable[Reading]) -> list[Reading]:
        return [r for r in readings if not r.convention or r.convention not in self._barred]


class ValueSurvey(NumberSurvey):
    """For a column of any type. Among values that are not text, `NA` and its like are gaps."""

    _has_values = _has_markers = False

    def see(self, cells: pa.Array) -> int | None:
        values = _without_markers(cells) if self.readings else cells
        self._has_markers |= values.null_count > cells.null_count
        if not self._has_values and values.null_count < len(values):
            self._has_values = True
            self.readings += self._allowed(_readings_like(values.drop_null()[0].as_py()))
        if self.readings and pc.any(pc.match_substring_regex(values, _CODE)).as_py():
            self.readings = []
        return super().see(values)

    def reading(self, conventions: set[str | None], where: str) -> Reading:
        if not self._has_values:
            return TEXT if self._has_markers else _POINT
        found = super().reading(conventions, where)
        if found is TEXT:
            return found
        return Reading(found.arrow_type, partial(_parse_values, found.parse))


def _without_markers(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(cells, _NO_VALUE), None, cells)


def _parse_values(parse: Callable[[pa.Array], pa.Array], cells: pa.Array) -> pa.Array:
    return parse(_without_markers(cells))


def trimmed(cells: pa.Array) -> pa.Array:
    """Text less surrounding spaces, with a gap where that leaves nothing."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)
