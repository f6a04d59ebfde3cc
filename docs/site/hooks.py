"""For mkdocs: the README is the home page, and the reference is made from each `__all__`."""

import pkgutil
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
MODULES = ["daskweak"] + [
    f"daskweak.{module.name}"
    for module in pkgutil.iter_modules([str(ROOT / "daskweak")])
    if not module.name.startswith("_")
]


def on_config(config: Any) -> None:
    config.nav.append({"Reference": [{name: f"reference/{name}.md"} for name in MODULES]})


def on_files(files: Files, config: Any) -> None:
    home = re.sub(r"\]\((?!docs/)", "](../", (ROOT / "README.md").read_text("utf-8"))
    files.append(File.generated(config, "index.md", content=home.replace("](docs/", "](")))
    for name in MODULES:
        files.append(File.generated(config, f"reference/{name}.md", content=f"::: {name}"))


def on_page_markdown(markdown: str, **_: Any) -> str:
    """The site has no copy of the repository's other files, so links to them become text."""
    return re.sub(r"\[([^]]*)\]\(\.\./[^)]*\)", r"\1", markdown)
