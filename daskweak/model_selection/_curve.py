from dataclasses import dataclass

from daskweak._types import Float64s, Ints


@dataclass(frozen=True, eq=False)
class KCurve:
    """What `choose_k` found. Print it for a table.

    Attributes
    ----------
    best : int or None
        The k with the clearest step, or None where there is no clear k.
    ks : array (m,)
        The numbers of clusters that were tried, ascending.
    scores : array (m,)
        The functional at each. NaN where the method can't make so many clusters.
    steps : array (m,)
        How marked the step at each is: from 1 up it is clear. NaN where it can't be judged.
    functional : str
        What the scores are: "inertia", "cost", "height", "volume", "quality", "FRiS" or "BIC".
    """

    best: int | None
    ks: Ints
    scores: Float64s
    steps: Float64s
    functional: str

    def __str__(self) -> str:
        verdict = "There is no clear k." if self.best is None else f"The best k is {self.best}."
        lines = [
            f"{k:>5} {score:>12.6g} {step:>8.2f}" + "  <" * bool(k == self.best)
            for k, score, step in zip(self.ks, self.scores, self.steps, strict=True)
        ]
        return "\n".join([verdict, f"{'k':>5} {self.functional:>12} {'step':>8}", *lines])
