"""What a fit keeps of its input's columns, to tell when new input has shifted."""

from sklearn.base import BaseEstimator

from daskweak._cli.inputs import Input
from daskweak._cli.steps import encoder_in
from daskweak._cli.summaries import Summary
from daskweak._locations import Location
from daskweak._models.persistence import load_value, save_value
from daskweak.tables._shift import Profile

_PROFILE = "profile"


def write(folder: Location, source: Input, steps: list[BaseEstimator]) -> None:
    """An encoder has its own."""
    if encoder_in(steps) is None:
        save_value(Profile.of(source.cells, source.titles), folder / _PROFILE, "profile")


def compare(fit: Location, source: Input, steps: list[BaseEstimator]) -> Summary:
    if (encoder := encoder_in(steps)) is not None:
        shift = encoder.compare(source.cells)
    elif (fit / _PROFILE).exists():
        shift = load_value(fit / _PROFILE, "profile").compare(source.cells)
    else:
        return {}
    return {"shift": [*shift.shifted.values()], "unseen_categories": shift.unseen}
