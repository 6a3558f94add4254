"""Sums over the pairs of each place."""

from collections.abc import Callable

import numpy as np

from ..data import Pairs, Snapshot


def sums_by(side: str, snapshot: Snapshot, values: Callable[[Pairs], list[np.ndarray]]) -> np.ndarray:
    """A row for each of ``values``, with its sum for each place of ``side``. It takes one pass over the pairs."""
    return np.asarray(sum(snapshot.map(lambda pairs: np.array([pairs.sum_by(side, each) for each in values(pairs)]))))


def padded(values: np.ndarray, size: int) -> np.ndarray:
    """A baseline's ``values`` for an edited list of ``size`` places, in which the added ones come last and get 0."""
    return np.pad(values, (0, size - len(values)))
