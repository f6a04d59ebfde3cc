"""Weka's ARFF files, which SciPy parses in memory. A relational attribute makes each row a bag."""

import io
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.io import arff

from daskweak._data.columns import Columns, label_roles
from daskweak._data.formats.cells import trimmed
from daskweak._data.formats.plain_text import not_in
from daskweak._data.formats.spooling import Piece, Spool, spool_table
from daskweak._data.tables import Table
from daskweak._locations import Location
from daskweak._types import Values

_ROW = re.compile(r"(?m)^[ \t]*([^%\s].*)")
_CELL = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,\s][^,\t]*""")


def read_arff(location: Location, wanted: Columns, spool: Spool) -> Table:
    """A relational file becomes a table with a row for each instance."""
    rows = _load(location, spool.dialect.encoding)
    names = list(rows.dtype.names or ())
    nested = [name for name in names if rows.dtype[name].kind == "O"]
    if not nested:
        cells = {name: rows[name] for name in names}
    else:
        cells = _flattened(location, rows, nested[0])
        outer = [name for name in names if name not in nested]
        wanted = _for_bags(wanted, outer, location)
    columns = wanted.find(list(cells), location)
    as_text = {name for role, name in columns.roles.items() if role not in columns.extras}
    batch = pa.record_batch({k: _column(v, k in as_text) for k, v in cells.items()})
    return spool_table(location, [Piece(location, np.arange(len(batch)), batch)], columns, spool)


def _load(location: Location, encoding: str | None) -> Values:
    try:
        text = location.read_bytes().decode(encoding or "utf-8-sig")
    except UnicodeError as error:
        raise not_in(encoding or "UTF-8", location) from error
    try:
        rows = arff.loadarff(io.StringIO(text, newline=None))[0]
    except (arff.ArffError, ValueError, NotImplementedError, LookupError, StopIteration) as error:
        raise ValueError(
            f"{location} cannot be read as dense ARFF of numeric, nominal, date and relational "
            f"attributes in ASCII: {error!r}. Save it as CSV."
        ) from error
    _refuse_surplus(location, text, rows)
    return rows


def _refuse_surplus(location: Location, text: str, rows: Values) -> None:
    """SciPy cuts a row to its number of attributes, so one stray comma would shift its cells."""
    lines = _ROW.findall(re.split(r"(?im)^\s*@data.*", text, maxsplit=1)[-1])
    for number, (line, row) in enumerate(zip(lines, rows, strict=False), 1):
        widths = [(line, len(row))]
        for cell, bag in zip(_CELL.findall(line), row, strict=False):
            if isinstance(bag, np.ndarray):
                widths += [(instance, len(bag.dtype)) for instance in cell[1:-1].split("\\n")]
        # What is in braces at a row's end is its weight.
        if any(c[0] not in "{%" for part, n in widths for c in _CELL.findall(part)[n : n + 1]):
            raise ValueError(
                f"{location}: data row {number} has more cells than there are attributes. Remove "
                "the surplus, and write decimals with a point."
            )


def _flattened(location: Location, rows: Values, relation: str) -> dict[str, Values]:
    if not len(rows):
        raise ValueError(f"{location} has no rows.")
    sizes = [len(bag) for bag in rows[relation]]
    instances = np.concatenate(list(rows[relation]))
    cells: dict[str, Values] = {}
    for name in rows.dtype.names or ():
        if name == relation:
            cells |= {inner: instances[inner] for inner in instances.dtype.names or ()}
        else:
            cells[name] = np.repeat(rows[name], sizes)
    return cells


def _for_bags(wanted: Columns, outer: list[str], location: Location) -> Columns:
    """Weka's layout: the bag's id, its instances, and then its class or its labels."""
    if not outer:
        raise ValueError(f"{location} has no attribute for the bags' ids. Add one as the first.")
    roles: dict[str, Any] = {role: name for role, name in wanted.roles.items() if name is not None}
    roles.setdefault("bag", outer[0])
    rest = [name for name in outer if name not in (*roles.values(), *wanted.drop)]
    if rest and not any(role.startswith("label") for role in roles):
        roles |= label_roles(rest if len(rest) > 1 else rest[0])
    spare = [name for name in rest if name not in (*roles.values(), *(wanted.features or ()))]
    return replace(wanted, roles=roles, drop=[*wanted.drop, *spare])


def _column(values: Values, as_text: bool) -> pa.Array:
    """Numbers, or text as a CSV file would have it. ARFF writes a gap as a question mark."""
    cells = pa.array(values.astype(str) if values.dtype.kind == "S" else values, from_pandas=True)
    if values.dtype.kind == "f" and not as_text:
        return cells
    with suppress(pa.ArrowInvalid):  # A long id would get an exponent.
        cells = cells.cast(pa.int64()) if values.dtype.kind == "f" else cells
    cells = trimmed(cells.cast(pa.string()))
    return pc.if_else(pc.equal(cells, "?"), None, cells)
