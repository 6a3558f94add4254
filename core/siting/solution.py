"""What an optimiser returns, and how much work it may do."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..runtime import checkpoint

ROUNDING = 1e-12  # Two losses that differ by less than this share are equal.


class Solution(NamedTuple):
    """The mask of the ``chosen`` sites, their ``loss``, and a proven ``bound`` under the loss of as many others."""

    chosen: np.ndarray
    loss: float
    bound: float = -math.inf

    @property
    def is_optimal(self) -> bool:
        """Whether the bound proves that no set is better."""
        return not is_lower(self.bound, self.loss)


def is_lower(loss: float, other: float) -> bool:
    """Whether ``loss`` is under ``other`` by more than rounding."""
    return loss < other - ROUNDING * abs(other) if math.isfinite(other) else loss < other


@dataclass
class Budget:
    """The work that is ``left``. It is counted and not timed, so that every computer gives the same answer."""

    left: float

    def spend(self, work: float) -> bool:
        """Count some work, give Cancel its chance, and tell whether there was any budget for it."""
        checkpoint()
        self.left -= work
        return self.left + work > 0
