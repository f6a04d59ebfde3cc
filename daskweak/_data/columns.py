"""Finding a table's columns by name or number, and choosing its features."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

_MAX_LISTED = 12
_PLACE = "(tile|patch|coords?|pos|centroid)"
_COORDINATE = re.compile(rf"(?i)coords?|coordinates|{_PLACE}[_ .]?[xyz]|[xyz][_ .]?{_PLACE}")
# Among fewer columns, as in a cloud of points, x and y are likely to be features.
_MIN_WIDTH_FOR_XY = 16


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the closest choice, or else what there is to choose from."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"Choose from {listing(list(by_lower_case.values()))}."


def listing(names: Sequence[Any]) -> str:
    """Some names for a message, cut short if there are many."""
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(map(repr, names[:_MAX_LISTED])) + more


def check_same_columns(names_by_file: Mapping[Any, Sequence[Any]]) -> None:
    """Refuse files that do not all have the same columns, in whatever order."""
    first, expected = next(iter(names_by_file.items()))
    for file, names in names_by_file.items():
        if odd := sorted(set(names) ^ set(expected), key=str):
            raise ValueError(
                f"{file} and {first} differ in the columns {listing(odd)}. "
                "All files of a table need the same columns."
            )


def label_roles(label: Any) -> dict[str, Any]:
    """The role "label"; or, for a list of columns that make a matrix, "label 0", "label 1", ..."""
    if not isinstance(label, list):
        return {"label": label}
    if repeated := [name for name, count in Counter(label).items() if count > 1]:
        raise ValueError(f"The label column {repeated[0]!r} is named twice. Name it once.")
    return {f"label {i}": name for i, name in enumerate(label)}


def extra_roles(extras: Iterable[Any]) -> dict[str, Any]:
    """The roles of columns that are kept beside the features."""
    return {f"extra {name}": name for name in extras}


def coordinates(names: Sequence[Any]) -> list[Any]:
    """Those of an instance's columns or arrays that say where it lies, as for a tile."""
    plain = [name for name in names if str(name).lower() in ("x", "y")]
    is_pair = len(plain) == 2 and len(names) >= _MIN_WIDTH_FOR_XY
    return [n for n in names if _COORDINATE.fullmatch(str(n)) or (is_pair and n in plain)]


@dataclass(frozen=True, slots=True)
class FoundColumns:
    """A table's own names for the columns that were asked for; without a header, numbers."""

    roles: dict[str, Any]
    features: list[Any]
    unused: list[Any]

    @property
    def are_named(self) -> bool:
        return isinstance(self.features[0], str)

    @property
    def label_matrix(self) -> dict[str, Any]:
        """Those of the roles that are columns of a matrix of labels."""
        return {role: name for role, name in self.roles.items() if role.startswith("label ")}

    @property
    def extras(self) -> dict[str, Any]:
        """Those of the roles that are `extra_roles`."""
        return {role: name for role, name in self.roles.items() if role.startswith("extra ")}

    @property
    def names(self) -> set[Any]:
        return {*self.roles.values(), *self.features, *self.unused}


@dataclass(frozen=True, slots=True)
class Columns:
    """The columns that a user asks for, each by name or by a number from 0. A name wins."""

    roles: Mapping[str, Any] = field(default_factory=dict)
    """The "id", "bag" and "group" columns, and the `label_roles`; None where there is none."""
    features: Sequence[Any] | None = None
    """By default, every column that has no role and is not dropped."""
    drop: Sequence[Any] = ()
    text: Sequence[Any] = ()
    """Features that stay text in a frame, even if all their cells in a file look like numbers."""
    withheld: Sequence[Any] = ()
    """Columns that are no features unless named as such. The table need not have them."""
    finds_coordinates: bool = False
    """Whether the `coordinates` that are not named otherwise are extras."""

    def __bool__(self) -> bool:
        return any(name is not None for name in self.roles.values()) or bool(
            self.features or self.drop
        )

    def find(self, names: Sequence[Any], source: object, index: Sequence[Any] = ()) -> FoundColumns:
        """Look the columns up among the `names` of the table that messages call `source`.

        The columns in `index` only number or pad the rows, and are features only if named as such.
        """
        if self.finds_coordinates:
            plain = replace(self, finds_coordinates=False)
            found = plain.find(names, source, index)
            spare = [n for n in found.unused if n not in self.drop] if self.features else None
            extras = extra_roles(coordinates(found.features if spare is None else spare))
            return replace(plain, roles={**self.roles, **extras}).find(names, source, index)
        counts = Counter(names)

        def find_one(column: Any) -> Any:
            if column not in counts and str(column).isdecimal() and int(column) < len(names):
                column = names[int(column)]
            if column not in counts:
                hint = did_you_mean(str(column), map(str, names))
                if str(column).removeprefix("-").isdecimal():
                    hint = f"Its columns are numbered from 0 to {len(names) - 1}."
                raise ValueError(f"{source} has no column {column!r}. {hint}")
            if counts[column] > 1:
                raise ValueError(f"{source} has {counts[column]} columns {column!r}. Rename them.")
            return column

        roles = {role: find_one(name) for role, name in self.roles.items() if name is not None}
        taken = {*roles.values(), *map(find_one, self.drop)}
        if not self.features:
            taken.update(index, self.withheld)
            features = [find_one(name) for name in names if name not in taken]
        else:
            features = [find_one(name) for name in self.features]
            if both := [name for name in features if name in taken]:
                raise ValueError(
                    f"Column {both[0]!r} is named as a feature, and also as dropped or as the id, "
                    "label, bag or group. Name it once."
                )
        if not features:
            raise ValueError(f"{source} has no column left to use as a feature.")
        used = {*roles.values(), *features}
        return FoundColumns(roles, features, [name for name in names if name not in used])
