"""How destinations that grow or shrink trade flow with their neighbours first: a pivot-point cross-nested logit model.

There is a nest around each place, and place k has the share w_kn of its flow in nest n. Its factor F on pull becomes::

    G_k × Σ_n w_kn × (Σ_j w_jn D_j G_j / Σ_j w_jn D_j) ** -σ,    where G = F ** (1 / (1 - σ z))

So, for an origin with the average flows, a nest's other places lose no more than the one that grows gains. Separate
centres make it a nested logit model. z is a place's mean share of its nests, which leaves size with the mean effect
that the flows showed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..data import ratio
from .pull import factor

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_STRENGTH = 0.95  # At 1, a place with no neighbours would gain nothing by growing.
MAX_FILLING_ROUNDS = 100  # to find the size at which a place that grows is full


class Nests:
    """The nests of the destinations that have a row of ``nearness`` K. ``totals`` are D.

    w is in proportion to K², so that what two places share through all their nests falls with distance as K does.
    """

    def __init__(self, nearness: csr_array, totals: np.ndarray) -> None:
        from scipy.sparse import csr_array, diags

        weights = nearness * nearness
        sums = weights @ np.ones(len(totals))
        self._shares = csr_array(diags(ratio(1, sums, otherwise=0)) @ weights)  # w
        self._is_nested, self._totals, self._pools = sums > 0, totals, totals @ self._shares
        own = ratio(np.square(totals) @ (self._shares * self._shares), self._pools, otherwise=0)
        self._mean_share = float(ratio(own.sum(), self._pools.sum(), otherwise=1))  # z

    def factors(self, gain: np.ndarray, capacity: np.ndarray, strength: float) -> np.ndarray:
        """What each F in ``gain`` becomes, with ``strength`` as σ.

        Neighbours feel a place's growth only until it reaches its ``capacity``, which is NaN for no limit. Its own
        factor is not held back, so that the flow which it turns away is known.
        """
        strength = min(strength, MAX_STRENGTH)

        def of_nests(growth: np.ndarray) -> np.ndarray:
            mean = ratio((self._totals * growth) @ self._shares, self._pools, otherwise=1)
            return np.where(self._is_nested, self._shares @ mean**-strength, 1.0)

        growth = gain.copy()  # G
        growth[self._is_nested] = factor(np.log(gain[self._is_nested]) / (1 - strength * self._mean_share))
        felt, room = growth, ratio(capacity, self._totals)
        for _ in range(MAX_FILLING_ROUNDS):
            last, felt = felt, np.fmin(growth, np.maximum(room / of_nests(felt), 1))
            if np.allclose(felt, last):
                break
        factors = felt * of_nests(felt)
        return np.where(felt < growth, np.maximum(factors, growth * of_nests(growth)), factors)
