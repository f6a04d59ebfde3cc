"""Gathering the parts of the page, and filling in its templates."""

from functools import cache
from typing import Any

import jinja2
from sklearn.base import BaseEstimator

from daskweak._cli.inputs import Input
from daskweak._locations import Location

REPORT = "report.html"


def write_report(
    folder: Location, summary: dict[str, Any], model: BaseEstimator, source: Input
) -> None:
    """Write the page into `folder`, whose result.zarr is complete."""
    (folder / REPORT).write_text(_templates().get_template("page.html").render(summary=summary))


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
