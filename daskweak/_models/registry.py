"""The public estimators. One that a public subpackage lists in `__all__` is found here."""

import pkgutil
import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module

from sklearn.base import BaseEstimator

import daskweak
from daskweak._data.columns import did_you_mean


@cache
def _public() -> Mapping[str, Mapping[str, type[BaseEstimator]]]:
    found = {}
    for module in pkgutil.iter_modules(daskweak.__path__):
        if module.name.startswith("_"):
            continue
        family = import_module(f"daskweak.{module.name}")
        public = {name: getattr(family, name) for name in sorted(getattr(family, "__all__", ()))}
        found[module.name] = {
            name: value
            for name, value in public.items()
            if isinstance(value, type) and issubclass(value, BaseEstimator)
        }
    return {name: members for name, members in found.items() if members}


def families() -> Mapping[str, Mapping[str, type[BaseEstimator]]]:
    """The methods by subpackage, then by public name. What only prepares a table is no method."""
    return {name: members for name, members in _public().items() if name != "tables"}


def estimators() -> dict[str, type[BaseEstimator]]:
    """The methods by public name."""
    return {name: cls for members in families().values() for name, cls in members.items()}


def savable() -> dict[str, type[BaseEstimator]]:
    """The methods and the transformers of tables, by public name."""
    return {name: cls for members in _public().values() for name, cls in members.items()}


def find_estimator(method: str) -> type[BaseEstimator]:
    """The class that `method` names, whatever its case, dashes or underscores.

    A last word "Classifier" may be left out.
    """
    letters = re.sub("[-_ ]", "", method).lower()
    for name, cls in estimators().items():
        if name.lower() in (letters, f"{letters}classifier"):
            return cls
    raise ValueError(f"There is no method {method!r}. {did_you_mean(letters, estimators())}")
