"""The hand-written vector instructions, which `.ci/kernels` also runs checked and without AVX."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from daskweak._kernels import vectors
from daskweak._kernels.compile import inlined


@inlined
def _exponentiate(values, offset):
    vectors.store(values, offset, vectors.exp(vectors.load(values, offset)))


@numba.njit
def exponentiate(values):
    for offset in range(0, len(values), vectors.lanes(values)):
        _exponentiate(values, offset)
    return values


@pytest.mark.parametrize(("dtype", "least"), [(np.float32, -78), (np.float64, -630)])
def test_exp_is_right_with_or_without_fused_products(dtype, least):
    x = np.linspace(least, 0, 1024, dtype=dtype)
    # Without fusing, x − n ln 2 is rounded at the size of x.
    error = np.abs(exponentiate(x.copy()) / np.exp(x.astype(np.float64)) - 1)
    assert (error <= np.finfo(dtype).eps * (4 - x)).all()
    assert_allclose(exponentiate(np.array([2 * least, -np.inf] * 8, dtype)), 0)


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="needs NUMBA_BOUNDSCHECK=1")
def test_bounds_checking_sees_a_vector_that_ends_too_late():
    with pytest.raises(IndexError):
        exponentiate(np.zeros(20, np.float32))
