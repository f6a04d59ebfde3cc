"""Runs the measures and prints a Markdown table."""

from fnmatch import fnmatch
from importlib import import_module
from pkgutil import iter_modules

import click

from benchmarks import quality


@click.command()
@click.argument("patterns", nargs=-1)
def main(patterns: tuple[str, ...]) -> None:
    """Measure the quality of default fits; only those that match PATTERNS, such as 'graphs.*'."""
    click.echo("| data | measure | mean (range) |\n| --- | --- | --- |")
    for name in (each.name for each in iter_modules(quality.__path__) if each.name != "__main__"):
        for measure in import_module(f"{quality.__name__}.{name}").MEASURES:
            if any(fnmatch(f"{name}.{measure.__name__}", each) for each in patterns or "*"):
                for row in measure():
                    click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
