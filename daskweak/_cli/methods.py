"""Estimators as the command line sees them: built from text, and described by their docstrings."""

import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags

from daskweak._data.columns import did_you_mean
from daskweak._models import families, find_estimator


class _Loader(yaml.SafeLoader):
    """YAML that also reads 1e-4 and None as Python's users mean them, not as text."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("None$"), "N")


def parse_params(settings: Iterable[str]) -> dict[str, Any]:
    params = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"-p takes NAME=VALUE, such as n_clusters=10; got {setting!r}.")
        try:
            params[name.strip().replace("-", "_")] = yaml.load(text, _Loader)
        except yaml.YAMLError as error:
            raise ValueError(
                f"The value of -p {name} is not valid YAML: {text!r}. "
                "Write a list as [1, 2] and a mapping as '{a: 1, b: 2}'."
            ) from error
    return params


def build(method: str, params: Mapping[str, Any]) -> BaseEstimator:
    model = find_estimator(method)()
    known = model.get_params()
    for name in params:
        if name not in known:
            hint = did_you_mean(name, known)
            raise ValueError(f"{type(model).__name__} has no parameter {name!r}. {hint}")
    return model.set_params(**params)


def takes_bags(model: BaseEstimator) -> bool:
    return getattr(model, "takes_bags", False)


def needs_labels(model: BaseEstimator) -> bool:
    return get_tags(model).target_tags.required


def takes_label_matrix(model: BaseEstimator) -> bool:
    return is_classifier(model) and get_tags(model).classifier_tags.multi_label


def overview() -> str:
    width = max(len(name) for members in families().values() for name in members)
    lines = []
    for family, members in families().items():
        lines.append(f"daskweak.{family}")
        for name, cls in members.items():
            lines.append(f"  {name:{width}}  {_docstring(cls).splitlines()[0]}")
    return "\n".join(
        [*lines, "", "For when to use one, and its parameters: daskweak methods METHOD"]
    )


def describe(method: str) -> str:
    """The docstring up to the end of its parameters, between a usage line and the defaults."""
    model = build(method, {})
    name = type(model).__name__
    usage = f"daskweak fit {name} INPUT -o OUT"
    usage += " --bag COL" * takes_bags(model) + " --label COL" * needs_labels(model)
    usage += " [--label COL]..." * takes_label_matrix(model)
    later_section = r"\n(?!Parameters\n)[A-Z][\w ]+\n-{3,}\n"
    about = re.split(later_section, _docstring(type(model)))[0].strip()
    defaults = " ".join(f"{key}={value}" for key, value in model.get_params(deep=False).items())
    return f"{usage} [-p NAME=VALUE]...\n\n{about}\n\nDefaults: {defaults}"


def _docstring(cls: type) -> str:
    return inspect.getdoc(cls) or cls.__name__
