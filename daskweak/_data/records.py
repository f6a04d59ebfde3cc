"""The dataclasses that may be part of a saved model."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

RECORDS: dict[str, type] = {}


def stored(name: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be saved. `name` and its field names become part of the model format."""

    def register(cls: type[T]) -> type[T]:
        if RECORDS.setdefault(name, cls) is not cls:
            raise ValueError(f"{cls.__name__} can't be stored as {name!r}: that name is taken.")
        return cls

    return register
