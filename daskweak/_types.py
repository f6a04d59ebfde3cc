"""Names for the types that the layers pass to each other."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.floating[Any]]
"""float32 or float64, as the user's data is."""
Float32s: TypeAlias = NDArray[np.float32]
Float64s: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Values: TypeAlias = NDArray[Any]
"""Any dtype, such as class labels or ids."""
Matrix: TypeAlias = Floats | csr_array
"""Rows in memory: C-contiguous and dense, or sparse."""
TaskGraph: TypeAlias = Mapping[Any, Any]
