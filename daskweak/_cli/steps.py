"""--encode, --scale and --pca: the steps before a method, which are saved with it."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from daskweak.tables import Projection, TableEncoder
from daskweak.tables._wording import counted


@dataclass(frozen=True)
class Steps:
    encode: bool = False
    scale: bool = False
    pca: int | None = None

    def fit(self, cells: Any) -> list[BaseEstimator]:
        steps = [TableEncoder().fit(cells)] if self.encode else []
        if self.scale or self.pca:
            X = steps[0].transform(cells) if steps else cells
            steps.append(Projection(scale=self.scale, n_components=self.pca).fit(X))
        return steps


def joined(steps: list[BaseEstimator], model: BaseEstimator) -> Any:
    return make_pipeline(*steps, model) if steps else model


def parted(model: Any) -> tuple[list[BaseEstimator], BaseEstimator]:
    *steps, last = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    return steps, last


def encoder_in(steps: list[BaseEstimator]) -> TableEncoder | None:
    return steps[0] if steps and isinstance(steps[0], TableEncoder) else None


def describe(steps: list[BaseEstimator]) -> list[str]:
    lines = []
    for step in steps:
        if isinstance(step, TableEncoder):
            width = counted(len(step.get_feature_names_out()), "number")
            lines.append(f"Encoded {counted(len(step.kinds_), 'column')} as {width}")
        elif isinstance(step, Projection):
            lines += ["Scaled every feature to a deviation of 1"] * step.scale
            if (shares := step.explained_variance_ratio_) is not None:
                kept = counted(len(shares), "principal component")
                lines.append(f"Kept {kept}, with {shares.sum():.0%} of the variance")
    return lines
