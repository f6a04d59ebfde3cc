"""The loss of EM-DD's M step, where each bag is one instance."""

import numpy as np

from daskweak._kernels.compile import summing_kernel
from daskweak._types import Bools, Float64s, Floats, Ints

LEAST_EXPONENT = 1e-6
"""Added to −ln P(x), or a negative instance on the target would have an infinite loss."""


@summing_kernel
def chosen_loss(
    Z: Floats, chosen: Ints, positive: Bools, weights: Float64s, theta: Float64s
) -> tuple[Float64s, Float64s]:
    """The weighted log loss (k,) and its gradient, of targets and scales theta (k, 2, d).

    For target j, bag b is the row chosen[j, b] of Z.
    """
    losses, gradients = np.zeros(len(theta)), np.zeros_like(theta)
    for j in range(len(theta)):
        point, squares = theta[j, 0], theta[j, 1] ** 2
        first, second = gradients[j, 0], gradients[j, 1]
        for b in range(len(positive)):
            z, exponent = Z[chosen[j, b]], LEAST_EXPONENT
            for f in range(len(z)):
                exponent += squares[f] * (z[f] - point[f]) ** 2
            loss, slope = exponent, 1.0
            if not positive[b]:
                miss = -np.expm1(-exponent)
                loss, slope = -np.log(miss), 1 - 1 / miss
            losses[j] += weights[b] * loss
            slope *= weights[b]
            for f in range(len(z)):
                gap = z[f] - point[f]
                first[f] += slope * gap
                second[f] += slope * gap * gap
        for f in range(len(point)):
            first[f] *= -2 * squares[f]
            second[f] *= 2 * theta[j, 1, f]
    return losses, gradients
