"""The Python and the commands in the documentation run, and so do the examples."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

from daskweak._engine import iterations
from tests.cli.running import run

ROOT = Path(__file__).parent.parent
CODE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def name(path):
    return path.name


@pytest.mark.parametrize(
    "page", [page for page in PAGES if CODE.search(page.read_text("utf-8"))], ids=name
)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in CODE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        # Buckets and clusters are for the checks in deploy/.
        elif not re.search(r"://|examples/", code):
            for command in re.findall("^daskweak (.*)", code.replace("\\\n", ""), re.MULTILINE):
                run(command)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^):#]+)[)#]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_digits_example_shows_a_good_result(capsys):
    runpy.run_path(ROOT / "examples" / "digits.py")
    assert int(re.search(r"gets (\d+)% right", capsys.readouterr().out)[1]) >= 80


def test_the_example_that_asks_for_labels_gains_from_them(capsys):
    runpy.run_path(ROOT / "examples" / "ask_for_labels.py")
    before, after = map(int, re.findall(r"(\d+)% right", capsys.readouterr().out))
    assert 60 <= before < after


def test_docstring_examples():
    assert doctest.testmod(iterations).failed == 0
