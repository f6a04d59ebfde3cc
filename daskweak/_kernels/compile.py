"""The one place that sets numba's options."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **options: Any) -> F:
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    # With no writable folder, numba refuses to cache; compiling in every process still works.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile on first call, with IEEE arithmetic in the order written."""
    return _compile(function)


def summing_kernel(function: F) -> F:
    """A kernel whose sums may be reordered, which vectorises them. NaN and inf still propagate."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inlined(function: F) -> F:
    """A part of other kernels, which allocates nothing.

    Only inlining lets it pass vectors in registers. Without numba's runtime it doesn't count
    references to its arrays, which costs an atomic operation each, contended between threads.
    """
    return cast(F, numba.njit(function, error_model="numpy", forceinline=True, _nrt=False))
