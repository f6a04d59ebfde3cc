from typing import Any

from daskweak._algorithms.bags import diverse_density
from daskweak.mil._diverse_density import TargetClassifier


class EMDD(TargetClassifier):
    """Diverse Density in few passes: a bag counts by its instance nearest the target alone.

    For bags of any number and size whose telling instances resemble one prototype. It alternates
    between choosing each bag's instance with the highest P(x) = exp(−Σ s²(x − t)²), and fitting the
    target t and the scales s to those.

    The starts climb together on a sample of bags; the best goes on with all, at two passes a round.
    The client holds the sample, and one instance of each bag.

    Parameters
    ----------
    n_init : int
        Starts: the instances of positive bags that tell the bags apart best.
    standardize : bool
        Start with each feature scaled by its spread in the training bags.
    negative_class : "auto", a class, or None
        The class whose bags have no telling instance, as for `MISVM`.
    tol : float
        Stop when a round lowers the log loss by at most this share of a constant model's.
    max_iter : int
        The most rounds, on the sample and again on all bags.
    random_state : int, RandomState or None
        Draws the sample and the candidates for starts.

    Attributes
    ----------
    classes_ : array (n_classes,)
    negative_class_ : a class, or None
    targets_, scales_ : arrays (n_concepts, n_features)
        t and s in the features' own units, for each class but the negative one.
    n_iter_, converged_
    history_ : array (n_iter_,)
        The log loss after each round on all bags, as such a share, summed over the classes.

    References
    ----------
    Zhang and Goldman (2001), EM-DD: an improved multiple-instance learning technique.
    """

    _search = diverse_density.EMDD

    def __init__(
        self,
        n_init: int = 5,
        *,
        standardize: bool = True,
        negative_class: Any = "auto",
        tol: float = 1e-3,
        max_iter: int = 50,
        random_state: Any = None,
    ) -> None:
        self.n_init = n_init
        self.standardize = standardize
        self.negative_class = negative_class
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
