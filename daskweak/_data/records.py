"""The dataclasses that may be part of a saved model."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

RECORDS: dict[str, type] = {}


def stored(name: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be saved. `name` and its field names become part of the model format."""

    def register(cls: type[T]) -> type[T]:
        RECORDS[name] = cls
        return cls

    return register
