"""Names for array types, and helpers for ragged rows kept as values plus offsets."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Flags: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]


def offsets_of(sizes: ArrayLike) -> Ints:
    """Row i of a ragged array is `values[offsets[i] : offsets[i + 1]]`."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def rows_of(offsets: Ints) -> Ints:
    """The row that each value of a ragged array belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def take_rows(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The offsets of a ragged array made of `rows`, and the index of each of its values."""
    sizes = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(sizes)
    return taken, np.repeat(offsets[rows] - taken[:-1], sizes) + np.arange(taken[-1])


def as_tpm(abundance: Floats) -> Floats:
    """Each column scaled to a million."""
    totals = np.maximum(abundance.sum(axis=0, dtype=np.float64), 1e-30)
    tpm: Floats = abundance * (1e6 / totals).astype(abundance.dtype)
    return tpm
