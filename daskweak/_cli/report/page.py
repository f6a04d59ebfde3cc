"""Gathering the parts of the page, and filling in its templates."""

from functools import cache
from typing import Any

import jinja2
from sklearn.base import BaseEstimator, is_classifier

from daskweak._cli.inputs import Input
from daskweak._cli.report import curves, groups
from daskweak._cli.report.evidence import evidence_of
from daskweak._cli.report.picture import picture_of
from daskweak._cli.report.rows import SURE, doubts_of, open_results, sure_share_of
from daskweak._cli.summaries import Summary
from daskweak._data.bags import Bags
from daskweak._engine import session
from daskweak._locations import Location
from daskweak.tables._wording import counted

REPORT = "report.html"


def write_report(folder: Location, summary: Summary, model: BaseEstimator, source: Input) -> None:
    """Write the page into `folder`, whose result.zarr is complete. It takes one pass over X."""
    results, data = open_results(folder), source.data
    with session("report"):
        picture = picture_of(results, summary, model, source)
        doubts = doubts_of(results, source)
        evidence = evidence_of(results, model, data) if isinstance(data, Bags) else []
    colours = groups.colours_of(model, picture.labels)
    page = _templates().get_template("page.html")
    text = page.render(
        summary=summary,
        unit="bag" if isinstance(data, Bags) else "row",
        total=summary.get("n_bags") or summary["n_rows"],
        is_classifier=is_classifier(model),
        has_instance_scores="instance_scores" in results,
        has_label_sets="labels" in results and results["labels"].ndim == 2,
        colour_of=lambda label: colours.get(str(label), colours[groups.NO_LABEL]),
        sizes=groups.sizes_of(summary),
        segments=groups.segments_of(summary),
        picture=picture,
        k_curve=curves.k_curve_of(summary),
        convergence=curves.convergence_of(summary, model),
        sure_share=sure_share_of(results, summary),
        SURE=SURE,
        doubts=doubts,
        evidence=evidence,
    )
    (folder / REPORT).write_text(text)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number=_number, percent=_percent, share=_share, counted=counted)
    return templates


def _number(value: Any) -> str:
    """Whole numbers in full, and others to about three digits."""
    if isinstance(value, int) or (isinstance(value, float) and 100 <= abs(value) < 1e12):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:#.3g}"
    return "–" if value is None else str(value)


def _share(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def _percent(share: float | None) -> str:
    """Never rounded to none or to all."""
    if share is None:
        return "–"
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
