"""Runs the cases and prints a Markdown table."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks import contender, data
from benchmarks.cases import CASES
from benchmarks.contender import INTERFACES, Result


def _in_own_process(case: str, name: str, folder: Path) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(contender.run, case, name, folder).result()


def _row(*cells: object) -> None:
    click.echo("| " + " | ".join(map(str, cells)) + " |")


def _compare(
    name: str, interfaces: tuple[str, ...], skipped: tuple[str, ...], folder: Path
) -> None:
    case = CASES[name]
    if contender.store(case.load(), folder):
        interfaces = tuple(each for each in interfaces if each != "command") or INTERFACES[:1]
    ours = []
    for interface in interfaces:
        ours.append(result := _in_own_process(name, interface, folder))
        quality = f"{case.measure} {result.quality:.7g}"
        _row(name, f"daskweak, {interface}", f"{result.seconds:.3g}", quality, "", "")
    for peer_name, peer in case.peers.items():
        if peer_name in skipped:
            continue
        result = _in_own_process(name, peer_name, folder)
        ratios = " / ".join(f"{result.seconds / own.seconds:.1f}x" for own in ours)
        met = peer.target and result.seconds / ours[0].seconds >= peer.target
        target = f"{peer.target}x {'met' if met else 'MISSED'}" if peer.target else ""
        quality = f"{case.measure} {result.quality:.7g}"
        _row(name, peer_name, f"{result.seconds:.3g}", quality, ratios, target)


@click.command()
@click.argument("patterns", nargs=-1)
@click.option(
    "--interface",
    "interfaces",
    type=click.Choice(INTERFACES),
    multiple=True,
    default=INTERFACES,
    help="How daskweak gets its input; all by default. Targets are judged on the first.",
)
@click.option("--skip", "skipped", multiple=True, metavar="PEER", help="Leave a slow peer out.")
def main(patterns: tuple[str, ...], interfaces: tuple[str, ...], skipped: tuple[str, ...]) -> None:
    """Time daskweak beside its peers, on the cases that match PATTERNS, such as 'kmeans-*'."""
    names = [name for name in CASES if any(fnmatch(name, each) for each in patterns or "*")]
    if not names:
        raise click.UsageError(f"No such case. There are: {', '.join(CASES)}")
    _row("case", "contender", "seconds", "quality", "our speed-up", "target")
    _row(*["---"] * 6)
    for name in names:
        try:
            with tempfile.TemporaryDirectory() as folder:
                _compare(name, interfaces, skipped, Path(folder))
        except data.MissingData as reason:
            _row(name, f"skipped: {reason}", "", "", "", "")


if __name__ == "__main__":
    main()
