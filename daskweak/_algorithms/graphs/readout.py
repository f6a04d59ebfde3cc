"""Class probabilities from Poisson's potentials, learnt from the labelled rows.

A potential jumps across a weak link and hardly changes across a strong one, so the largest is not
always the class: a rare class can lose everywhere. A logistic regression finds the right contrasts.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from daskweak._algorithms.graphs.balance import Probabilities, one_hot
from daskweak._algorithms.graphs.calibration import Survey
from daskweak._types import Float64s

# With fewer, the regression learns the labelled rows' own peaks, and does harm.
LEAST_LABELS_A_CLASS = 3
# The penalty draws it towards the potentials as they are, times this.
_USUAL_SLOPE, _PENALTY = 5.0, 0.2
# It also leaves the regression less sure than it is right.
_SHARPENING = 2.5


def with_readout(rule: Probabilities, survey: Survey) -> Probabilities:
    k, everyone = len(rule.shares), np.vstack([survey.inferred, survey.scores])
    mean, spread = everyone.mean(axis=0), np.maximum(everyone.std(axis=0), 1e-12)
    Z = np.column_stack([(survey.scores - mean) / spread, np.ones(len(survey.scores))])
    Y = one_hot(survey.codes, k)

    def objective(flat: Float64s) -> tuple[float, Float64s]:
        logs = log_softmax(_USUAL_SLOPE * survey.scores + Z @ flat.reshape(-1, k), axis=1)
        slopes = Z.T @ (np.exp(logs) - Y)
        return _PENALTY * flat @ flat / 2 - np.vdot(logs, Y), _PENALTY * flat + slopes.ravel()

    options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 500}
    found = minimize(objective, np.zeros((k + 1) * k), jac=True, method="L-BFGS-B", options=options)
    changes, intercepts = np.split(found.x.reshape(-1, k), [k])
    slopes = changes / spread[:, None]
    readout = np.vstack([_USUAL_SLOPE * np.eye(k) + slopes, intercepts - mean @ slopes])
    return replace(rule, readout=readout, power=_SHARPENING)
