"""What is timed: the `CASES` of every module here."""

from importlib import import_module
from pkgutil import iter_modules

from benchmarks.case import Case

CASES: dict[str, Case] = {
    name: case
    for module in iter_modules(__path__)
    for name, case in import_module(f"{__name__}.{module.name}").CASES.items()
}
