"""How a text file writes its table."""

from dataclasses import dataclass


class DialectError(ValueError):
    """Its two arguments are sentences: the cause, and the option that is the remedy."""

    def __str__(self) -> str:
        return " ".join(self.args)


@dataclass(frozen=True, slots=True)
class Dialect:
    """What is None is found from the file, or is an error where the file leaves it open."""

    delimiter: str | None = None
    header: bool | None = None
    skip: int | None = None
    """The number of lines above the header, or above the first row."""
    decimal: str | None = None
    encoding: str | None = None
    """Any that Python knows. By default UTF-8."""
    dayfirst: bool | None = None
    """Whether 01/02/2024 is in February."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal (decimal= in Python) is '.' or ',', not {self.decimal!r}.")
        if self.delimiter == "":
            raise ValueError(
                "--delimiter (delimiter= in Python) is empty. Give a mark such as ';'."
            )
        if self.skip is not None and self.skip < 0:
            raise ValueError(f"--skip-lines (skip= in Python) is 0 or more, not {self.skip}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"--encoding (encoding= in Python) is a name such as 'utf-8', 'utf-16' or "
                f"'cp1252', not {self.encoding!r}."
            ) from None


DETECT = Dialect()
