"""The commands and their options. Each imports its work late, so that --help answers at once."""


import click

from daskweak import __version__
from daskweak._cli.messages import plain_messages

_input = click.argument("source", metavar="INPUT")
_output = click.option("-o", "--output", required=True, metavar="DIR", help="The folder to write.")
_id = click.option("--id", metavar="COL", help="The column that names each row in the output.")
_bag = click.option("--bag", metavar="COL", help="The column that says which bag a row is in.")
_drop = click.option(
    "--drop", multiple=True, metavar="COL", help="Leave this column out. Repeatable."
)
_scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    envvar="DASK_SCHEDULER_ADDRESS",
    show_envvar=True,
    help="A dask scheduler to run on, instead of this machine's cores.",
)
_overwrite = click.option("--overwrite", is_flag=True, help="Replace an earlier output.")


@click.group(name="weak", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="daskweak")
def main() -> None:
    """Clustering, semi-supervised and multi-instance learning on data of any size."""


@main.command()
@click.argument("method")
@_input
@_output
@click.option(
    "-p",
    "--param",
    "params",
    multiple=True,
    metavar="NAME=VALUE",
    help="A parameter of the method; VALUE is YAML. Repeatable.",
)
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="COL",
    help="The column of labels; an empty cell is unlabelled. Repeat it for a multi-label method.",
)
@_id
@_bag
@click.option("--group", metavar="COL", help="The column that says which group a bag is in.")
@click.option("--features", multiple=True, metavar="COL", help="Use only this column. Repeatable.")
@_drop
@click.option("--must-link", metavar="FILE", help="A CSV file of pairs that share a cluster.")
@click.option("--cannot-link", metavar="FILE", help="A CSV file of pairs that must not.")
@_scheduler
@_overwrite
def fit(
    method: str,
    source: str,
    output: str,
    params: tuple[str, ...],
    labels: tuple[str, ...],
    features: tuple[str, ...],
    drop: tuple[str, ...],
    must_link: str | None,
    cannot_link: str | None,
    scheduler: str | None,
    overwrite: bool,
    **roles: str | None,
) -> None:
    """Fit a method, and write the model and its results.

    INPUT is a zarr store, a .npy file, or a Parquet or CSV file, folder or glob. COL is a column's
    name, or its number from 0. `daskweak methods` lists the methods.

    \b
      daskweak fit kmeans points.npy -o out -p n_clusters=10
      daskweak fit label-propagation table.csv -o out --id id --label class
      daskweak fit binary-relevance photos.csv -o out --label sea --label sky
    """
    with plain_messages():
        from daskweak._cli import fitting, jobs, parameters
        from daskweak._data.columns import Columns, label_roles

        model = parameters.build(method, parameters.parse_params(params))
        job = jobs.Job.of(source, output, scheduler, overwrite)
        roles |= label_roles(list(labels) if len(labels) > 1 else next(iter(labels), None))
        links = {"must_link": must_link, "cannot_link": cannot_link}
        click.echo(fitting.fit(job, model, Columns(roles, features, drop), links))


@main.command()
@click.argument("fitted", metavar="FIT")
@_input
@_output
@_id
@_bag
@_drop
@_scheduler
@_overwrite
def predict(
    fitted: str,
    source: str,
    output: str,
    drop: tuple[str, ...],
    scheduler: str | None,
    overwrite: bool,
    **roles: str | None,
) -> None:
    """Apply a finished fit to new rows or bags.

    FIT is the output folder of `daskweak fit`, or a model from `daskweak.save`. The columns of
    INPUT are matched by name, in any order.
    """
    with plain_messages():
        from daskweak._cli import jobs, predicting

        job = jobs.Job.of(source, output, scheduler, overwrite)
        click.echo(predicting.predict(job, fitted, roles, drop))


@main.command()
@click.argument("method", required=False)
def methods(method: str | None) -> None:
    """List the methods, or describe one and its parameters."""
    with plain_messages():
        from daskweak._cli.methods import describe, overview

        click.echo(overview() if method is None else describe(method))
