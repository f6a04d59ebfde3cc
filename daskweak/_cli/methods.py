"""Estimators as the command line sees them: what they take, and their docstrings."""

import inspect
import re

from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags

from daskweak._models import families, find_estimator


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
    model = find_estimator(method)()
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
