"""Tables for the docs, printed a row at a time."""

from collections.abc import Iterable

import click


def echo_row(cells: Iterable[object]) -> None:
    click.echo("| " + " | ".join(map(str, cells)) + " |")


def echo_header(*names: str) -> None:
    echo_row(names)
    echo_row(["---"] * len(names))
