"""The few lines of a summary that a job prints."""

from collections.abc import Iterator

from daskweak._cli.summaries import Summary, columns_in
from daskweak._data.columns import listing
from daskweak._locations import Location
from daskweak.tables._out_of_fold import in_words
from daskweak.tables._wording import counted

_TALLIES = {
    "n_probably_mislabelled": "Probably mislabelled: {:,} rows, with a noise score above 0.5",
    "n_unreached": "Reached by no label: {:,} rows, marked as unreached",
}
_STRAYS = {
    "unmatched": "Labels that match nothing",
    "conflicting": "Conflicting labels, left out",
    "unlabelled_bags": "Bags without a label",
}
_MOST_LINES, _MOST_SHIFTS = 20, 5
_BAR_WIDTH = 30


def describe(summary: Summary, output: Location) -> str:
    rows = f"{summary['n_rows']:,} rows"
    if "n_bags" in summary:
        rows = f"{summary['n_bags']:,} bags, {rows}"
    shape = f"{rows} of {summary['n_features']:,} features"
    head = [f"{summary['method']}: {shape}, in {summary['seconds']:.1f} s", *_about_input(summary)]
    files = sorted(file.name for file in output.children() if file.name != "daskweak.json")
    paragraphs = [
        [*head, *_findings(summary)],
        _shifts(summary),
        _curve(summary),
        _sizes(summary),
        [f"In {output}: {', '.join(files)}"],
    ]
    return "\n\n".join(filter(None, ("\n".join(map(_printable, lines)) for lines in paragraphs)))


def _printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _about_input(summary: Summary) -> Iterator[str]:
    columns = columns_in(summary)
    if columns and columns.are_named:
        yield f"Features: {listing(columns.features)}"
    if columns and columns.unused:
        yield f"Not used: {listing(columns.unused)}"
    yield from summary.get("steps", [])
    if join := summary.get("label_join"):
        yield f"Labels: {counted(join['matched'], 'id')} matched"
        for kind, text in _STRAYS.items():
            if ids := join[kind]:
                yield f"{text} ({join.get(f'n_{kind}', len(ids)):,}): {listing(ids)}"


def _findings(summary: Summary) -> Iterator[str]:
    for name in ("n_clusters", "n_components"):
        if name in summary and summary["params"].get(name) == "auto":
            yield f"Chosen: {name}={summary[name]}"
    yield from (text.format(summary[name]) for name, text in _TALLIES.items() if summary.get(name))
    if cv := summary.get("cv"):
        by = "" if cv["grouped_by"] is None else f" by {cv['grouped_by']}"
        yield f"Held out, in {cv['folds']} folds{by}: {in_words(cv)}"


def _shifts(summary: Summary) -> Iterator[str]:
    if shifts := summary.get("shift"):
        yield f"The data has shifted in {counted(len(shifts), 'column')}; results may be wrong:"
        yield from (f"  {sentence}" for sentence in shifts[:_MOST_SHIFTS])
        yield from ["  ..."] * (len(shifts) > _MOST_SHIFTS)
    for column, count in summary.get("unseen_categories", {}).items():
        yield f"Unseen categories in {column!r}: {counted(count, 'row')}"


def _curve(summary: Summary) -> Iterator[str]:
    curve = summary.get("k_curve", {"ks": [], "scores": []})
    scores = {k: v for k, v in zip(curve["ks"], curve["scores"], strict=True) if v is not None}
    if len(scores) > 1:
        low, high = min(scores.values()), max(scores.values())
        yield f"  {'k':>5}  {curve['criterion']:>10}"
        for k, score in scores.items():
            bar = "#" + _bar(score - low, high - low) + "  < chosen" * (k == curve["best"])
            yield f"  {k:>5}  {score:10.4g}  {bar}"


def _sizes(summary: Summary) -> Iterator[str]:
    """A line for each label, or for the largest if there are many."""
    if not (sizes := summary["sizes"]):
        return
    largest = set(sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_LINES])
    shown = {label: size for label, size in sizes.items() if label in largest}
    top, total = max(sizes.values()), summary.get("n_bags") or summary["n_rows"]
    width = max(len(_printable(label)) for label in ["label", *shown])
    digits = max(len(f"{top:,}"), len("size"))
    strongest = {str(r["cluster"]): r["description"] for r in reversed(summary.get("segments", []))}
    yield f"  {'label':{width}}  {'size':>{digits}}"
    for label, size in shown.items():
        note = strongest.get(label) or _bar(size, top)
        name = _printable(label)
        yield f"  {name:{width}}  {size:{digits},}  {size / total:6.1%}  {note}".rstrip()
    if len(sizes) > len(shown):
        yield f"  and {len(sizes) - len(shown):,} smaller ones"


def _bar(value: float, most: float) -> str:
    return "#" * round(_BAR_WIDTH * value / (most or 1))
