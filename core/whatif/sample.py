"""One period's flows beside those that pull expects, on few enough pairs to go through many times."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import OTHER_SIDE, Columns, Pairs, PeriodFlows, largest, ratio
from ..options import MAX_PAIRS
from .decay_spline import DecaySpline
from .pull import PullModel, factor
from .sums import sums_by

MAX_SAMPLED = 200_000
DECAY_STEPS, BALANCING_ROUNDS = 6, 20
MAX_DECAY_STEP = 0.3
# The shares of the expected flow that have a higher cost. A band of short trips alone would absorb the mark of centres.
BAND_ENDS = (0.1, 0.4)


def flow_per_pull(period: PeriodFlows, pull_model: PullModel, side: str = "destination") -> np.ndarray:
    """Each source's usable flow, over the summed pull of the places of ``side`` that it could be seen to go to."""
    other = OTHER_SIDE[side]
    (pull_sums,) = sums_by(other, period.snapshot, lambda pairs: [_usable_pull(period, pull_model, side, pairs)])
    return ratio(period.totals(other), pull_sums, otherwise=0)


def known_share(period: PeriodFlows, pull_model: PullModel) -> np.ndarray:
    """The share of each destination's flow that is on usable pairs, to judge by pull."""
    snapshot = whole = period.snapshot
    if snapshot.only_pairs is not None and snapshot.travel_costs.reach() <= MAX_PAIRS:
        whole = replace(snapshot, only_pairs=None)
    if period.is_whole and whole is snapshot:
        return np.ones(snapshot.shape[1])
    per_pull = flow_per_pull(period, pull_model)

    def expected(pairs: Pairs) -> np.ndarray:
        return np.asarray(pull_model.pull(pairs) * per_pull[pairs.i])

    (known,) = sums_by("destination", snapshot, lambda pairs: [expected(pairs) * period.usable(pairs)])
    return ratio(known, sums_by("destination", whole, lambda pairs: [expected(pairs)])[0], otherwise=1)


def _usable_pull(period: PeriodFlows, pull_model: PullModel, side: str, pairs: Pairs) -> np.ndarray:
    has_flow = period.totals(side) > 0
    return np.asarray(pull_model.pull(pairs, side) * (period.usable(pairs) & has_flow[pairs.end(side)]))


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
        other, per_pull = OTHER_SIDE[side], flow_per_pull(period, pull_model, side)

        def candidates(pairs: Pairs) -> Columns:
            expected = _usable_pull(period, pull_model, side, pairs) * per_pull[pairs.end(other)]
            at = np.flatnonzero((expected > 0) & ~pairs.remote)
            return {"codes": pairs.codes.take(at), "size": expected.take(at)}

        kept = largest(period.snapshot.map(candidates), MAX_SAMPLED)
        pairs = Pairs(period.snapshot, *np.divmod(kept["codes"], period.snapshot.shape[1]))
        observed = period.flows.at(kept["codes"])
        return cls(pairs.end(other), pairs.end(side), observed, kept["size"], pull_model.of_cost(pairs))

    def balanced(self) -> tuple[Sample, np.ndarray]:
        """The sample as a doubly constrained model expects it, and the factor on each place's pull in that model.

        The factors come from iterative proportional fitting. The pull was fitted without them, which biases its decay,
        and may have the wrong form. So Newton's method refits the decay's steepness in each of some bands of cost.
        """
        from scipy.sparse import csr_array

        source, place, observed, expected, log_decay = self
        sent, totals = np.bincount(source, observed), np.bincount(place, observed)
        bands = DecaySpline.neutral(log_decay, expected, BAND_ENDS).bands(log_decay)
        factors, powers = np.ones(len(totals)), np.ones(len(bands))
        for _ in range(DECAY_STEPS):
            matrix = csr_array((expected, (source, place)), (len(sent), len(totals)))
            for _ in range(BALANCING_ROUNDS):
                scale = ratio(sent, matrix @ factors, otherwise=0)
                factors = ratio(totals, scale @ matrix, otherwise=0)
            fitted = expected * scale[source] * factors[place]
            terms = np.array([x - ratio(np.bincount(source, fitted * x), sent, otherwise=0)[source] for x in bands])
            step = np.linalg.lstsq(fitted * terms @ terms.T, terms @ (observed - fitted), rcond=1e-9)[0]
            step *= MAX_DECAY_STEP / max(np.abs(step).max(), MAX_DECAY_STEP)
            expected, powers = expected * factor(step @ terms), powers + step
        return self._replace(expected=fitted, log_decay=powers @ bands), factors

    @property
    def grain(self) -> float:
        """The smallest flow, which is 1 for counts."""
        return float(self.observed[self.observed > 0].min())

    @property
    def dispersion(self) -> float:
        """The variance of the flows around the expected ones, over their mean. It is 1 for Poisson counts."""
        return float(np.square(self.observed - self.expected).sum() / self.expected.sum())
