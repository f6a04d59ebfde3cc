"""The options, in the groups that commands share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Any], Any]


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _column(name: str, text: str, multiple: bool = False) -> Decorator:
    return click.option(
        name, metavar="COL", multiple=multiple, help=text + " Repeatable." * multiple
    )


source = click.argument("source", metavar="INPUT")
output = click.option("-o", "--output", required=True, metavar="OUT", help="The folder to write.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace an earlier output.")
params = click.option(
    "-p",
    "--param",
    "params",
    multiple=True,
    metavar="NAME=VALUE",
    help="A parameter of the method; VALUE is YAML. Repeatable.",
)

identities = _together(
    _column("--id", "The column that names each row in the output."),
    _column("--bag", "The column that says which bag a row is in."),
    _column("--drop", "Leave this column out.", multiple=True),
    _column("--extra", "Keep this beside each instance, such as coordinates.", multiple=True),
    click.option("--key", metavar="NAME", help="The array of features, in files with several."),
)

columns = _together(
    _column("--label", "The column of labels; an empty cell is unlabelled.", multiple=True),
    click.option("--labels", metavar="FILE", help="A table of ids and labels, to join by id."),
    _column("--group", "What a split must keep together, such as a patient."),
    _column("--features", "Use only this column.", multiple=True),
    identities,
)

steps = _together(
    click.option("--encode", is_flag=True, help="Make text, dates and empty cells numeric."),
    click.option("--scale", is_flag=True, help="Give every feature a deviation of 1."),
    click.option("--pca", type=click.IntRange(1), metavar="N", help="Keep N principal components."),
)

links = _together(
    click.option("--must-link", metavar="FILE", help="A CSV file of pairs that share a cluster."),
    click.option("--cannot-link", metavar="FILE", help="A CSV file of pairs that must not."),
)

dialect = _together(
    click.option("--delimiter", metavar="CHAR", help="CSV: what parts the cells."),
    click.option("--header/--no-header", default=None, help="CSV: whether a line names columns."),
    click.option(
        "--skip-lines", "skip", type=click.IntRange(0), metavar="N", help="CSV: lines to skip."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="CSV: the decimal sign."),
    click.option("--encoding", metavar="NAME", help="CSV: the encoding, if it is not UTF-8."),
    click.option("--day-first/--month-first", "dayfirst", default=None, help="CSV: dates' order."),
)

workers = _together(
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        envvar="DASK_SCHEDULER_ADDRESS",
        show_envvar=True,
        help="A dask scheduler to run on, instead of this machine's cores.",
    ),
    click.option("--workers", type=click.IntRange(1), metavar="N", help="Wait for N workers."),
    click.option(
        "--wait", type=click.FloatRange(0), metavar="SECONDS", help="Wait at most so long."
    ),
)
