"""The contract tests' subjects, on planted groups that any method should find."""

import zlib

import numpy as np
import pytest

from tests.contract.conftest import pytest_generate_tests, several_blocks

__all__ = ["pytest_generate_tests", "several_blocks"]


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that each estimator meets other draws."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
