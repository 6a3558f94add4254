"""One period's flows beside those that pull expects, on few enough pairs to go through many times."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..data import OTHER_SIDE, Columns, Pairs, PeriodFlows, largest, ratio
from .pull import PullModel
from .sums import sums_by

MAX_PAIRS = 200_000


class Sample(NamedTuple):
    """The usable pairs with the largest expected flows. A choice that ignores their own flows biases no fit.

    A pair's ``place`` is on the side whose places compete, and its ``source`` on the other. Places with no flow at all
    are left out, since they may not be open.
    """

    source: np.ndarray
    place: np.ndarray
    observed: np.ndarray
    expected: np.ndarray  # the source's total, shared out by pull
    log_decay: np.ndarray

    @classmethod
    def of(cls, period: PeriodFlows, pull_model: PullModel, side: str = "destination") -> Sample:
        """The sample for the places of ``side``."""
        other, has_flow = OTHER_SIDE[side], period.totals(side) > 0

        def pull(pairs: Pairs) -> np.ndarray:
            return np.asarray(pull_model.pull(pairs, side) * (period.usable(pairs) & has_flow[pairs.end(side)]))

        (pull_sums,) = sums_by(other, period.snapshot, lambda pairs: [pull(pairs)])
        per_pull = ratio(period.totals(other), pull_sums, otherwise=0)

        def candidates(pairs: Pairs) -> Columns:
            expected = pull(pairs) * per_pull[pairs.end(other)]
            at = np.flatnonzero((expected > 0) & ~pairs.remote)
            return {"codes": pairs.codes.take(at), "size": expected.take(at)}

        kept = largest(period.snapshot.map(candidates), MAX_PAIRS)
        pairs = Pairs(period.snapshot, *np.divmod(kept["codes"], period.snapshot.shape[1]))
        observed = period.flows.at(kept["codes"])
        return cls(pairs.end(other), pairs.end(side), observed, kept["size"], pull_model.of_cost(pairs))

    @property
    def dispersion(self) -> float:
        """The variance of the flows around the expected ones, over their mean. It is 1 for Poisson counts."""
        return float(np.square(self.observed - self.expected).sum() / self.expected.sum())
