"""The options that say how to read an input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from daskweak._data.columns import Columns, label_roles
from daskweak._data.reading import Dialect
from daskweak._locations import Location


@dataclass(frozen=True)
class Reading:
    id: Any = None
    bag: Any = None
    group: Any = None
    label: Sequence[Any] = ()
    labels: str | None = None
    features: Sequence[Any] = ()
    drop: Sequence[Any] = ()
    extra: Sequence[str] = ()
    key: str | None = None
    dialect: Dialect = field(default_factory=Dialect)
    withheld: Sequence[Any] = ()
    """What the file of `labels` supplies. The input may have the same columns."""

    @staticmethod
    def of(options: Mapping[str, Any]) -> Reading:
        def own(cls: type) -> dict[str, Any]:
            return {f.name: options[f.name] for f in fields(cls) if f.name in options}

        reading = Reading(**own(Reading), dialect=Dialect(**own(Dialect)))
        return replace(reading, labels=reading.labels and Location.of(reading.labels).url)

    @property
    def options(self) -> dict[str, Any]:
        """Those that were given. `of` takes them back."""
        values = {f.name: getattr(x, f.name) for x in (self, self.dialect) for f in fields(x)}
        return {k: v for k, v in values.items() if k != "dialect" and v is not None and v != ()}

    @property
    def label_columns(self) -> Any:
        """As `read` takes them: none, one, or a list."""
        return list(self.label) if len(self.label) > 1 else next(iter(self.label), None)

    @property
    def columns(self) -> Columns:
        roles = {"id": self.id, "bag": self.bag, "group": self.group}
        roles |= label_roles(self.label_columns)
        return Columns(roles, self.features, self.drop, withheld=self.withheld)

    @property
    def arguments(self) -> dict[str, Any]:
        """For `open_input` and `convert`."""
        return {"dialect": self.dialect, "key": self.key, "extras": self.extra}
