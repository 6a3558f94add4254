"""How a segment with little flow borrows from the pooled flows of all segments.

The segment's n trips are joined by K more that are spread as the pooled flows are, and all are scaled back to the
segment's total. With y its own flows and q the pooled ones at that total, a model is thus fitted on::

    (1 - w) × y + w × q,    w = K / (n + K)

Added trips are the conjugate prior of a Poisson model, so its coefficients are shrunk towards the pooled ones. Since
only the flows change, this serves every model. For priors made of such data, see Huang, Stein, Rubin and Kou (2020),
doi:10.1073/pnas.1920913117.

The flows say how large K is. Take the mean over the segment's trips of p measures: the time, and the logarithms of the
distance, of both masses and of the period's pooled total, which tells peak from off-peak. Let T be n times their
squared Mahalanobis distance from the pooled means. If segments differ as that prior says, w × T is χ² with p degrees of
freedom. The weight that is used is the posterior mean of w, with log K uniform over ``PRIOR_TRIPS``. So a segment
borrows little if it has many trips, or if it clearly differs.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data import SIDES, PairTable, PeriodFlows, ratio
from ..inputs.flowdata import FlowData
from ..inputs.silence import trip_sizes
from .closures import Closures
from .cycles import closures_of

PRIOR_TRIPS = np.geomspace(1, 300, 50)  # K. Segments may differ in more than those measures show, hence the limit.
ENOUGH_TRIPS = 1000  # With so many, a segment gains next to nothing, and is fitted on its own flows alone.
MIN_TRIPS = 0.5  # stands for none, where all of a segment's flow is held out
MIN_VARIANCE = 1e-9  # A measure that varies less among the trips tells nothing.
MAX_SWEEPS, TOLERANCE = 1000, 1e-9  # of the scaling to the totals of both sides


def borrowed_weight(train: FlowData) -> float:
    """w for the flows of one segment. It is 0 for any other flows."""
    if train.observed[0].pooled is None:
        return 0.0
    return train.cached("borrowed_weight", lambda: _weight(train))


def with_borrowed_flows(train: FlowData, weight: float, *, whole_trips: bool, kept_totals: Sequence[str]) -> FlowData:
    """The flows to fit a model on: ``train`` itself, unless it is a segment that borrows with a ``weight``.

    A model that needs to see zeros borrows a sample of ``whole_trips``. One that keeps the totals of some sides borrows
    flows that have the segment's own totals there.
    """
    if not weight:
        return train

    def mixed() -> FlowData:
        lent, total = list(map(_pooled_flows, train.observed)), _trips(train) * _trip_size(train)
        if whole_trips:
            lent = _sampled(train.observed, lent, round(_trips(train) * weight / (1 - weight)))
        scale = total / sum(flows.values.sum() for flows in lent)
        lent = [replace(flows, values=flows.values * scale) for flows in lent]
        if kept_totals and train.total:
            lent = [_with_totals_of(own, flows, kept_totals) for own, flows in zip(train.observed, lent, strict=True)]
        observed = [_mixed(own, flows, weight) for own, flows in zip(train.observed, lent, strict=True)]
        data = train.with_flows(observed, train.geography)
        data.cached(Closures, lambda: closures_of(train))
        return data

    return train.cached(("borrowed", weight, whole_trips, tuple(kept_totals)), mixed)


def _pooled_flows(segment: PeriodFlows) -> PairTable:
    """The pooled flows of the pairs whose flow is known in a segment."""
    flows = segment.all_segments().flows
    return flows.select(segment.usable(segment.snapshot.pairs(flows)))


def _trip_size(train: FlowData) -> float:
    """The flow that one trip adds. Sums of several segments hide it, so the segment's own flows may show less.

    It is 1 where counts were spread for a model file, however small their shares are.
    """

    def least() -> float:
        fullest = (max((each.flows for each in data.observed), key=len) for data in (train, train.pooled()))
        return min(min(trip_sizes(flows)["origin"], _count_step(flows.values)) for flows in fullest if len(flows))

    return 1.0 if train.has_spread_counts else train.cached("trip_size", least)


def _count_step(flows: np.ndarray) -> float:
    """The greatest common divisor of ``flows`` that are counts, however large the smallest is. Else infinity."""
    whole = flows[(flows % 1 == 0) & (flows < 2**53)].astype(np.int64)
    return float(np.gcd.reduce(whole)) if 2 * len(whole) > len(flows) else np.inf


def _trips(train: FlowData) -> float:
    """n, the number of the segment's trips."""
    return max(train.total / _trip_size(train), MIN_TRIPS)


def _weight(train: FlowData) -> float:
    """The posterior mean of w."""
    if _trips(train) >= ENOUGH_TRIPS:
        return 0.0
    weights, pooled = PRIOR_TRIPS / (_trips(train) + PRIOR_TRIPS), list(map(_pooled_flows, train.observed))
    if not sum(flows.values.sum() for flows in pooled) > train.total:  # No other segment has flow to lend.
        return 0.0
    if not train.total:
        return float(weights.mean())
    mean, covariance = _moments(train.observed, pooled)
    difference = _moments(train.observed, [each.flows for each in train.observed])[0] - mean
    variances, axes = np.linalg.eigh(covariance)
    varies = variances > MIN_VARIANCE
    distance = _trips(train) * np.sum((difference @ axes[:, varies]) ** 2 / variances[varies])  # T
    log_likelihood = varies.sum() / 2 * np.log(weights) - weights * distance / 2
    return float(np.average(weights, weights=np.exp(log_likelihood - log_likelihood.max())))


def _moments(observed: list[PeriodFlows], flows: list[PairTable]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance of the measures, over the trips of a table of ``flows`` for each period."""
    products = np.zeros((6, 6))  # of a constant and the five measures
    for period, table in zip(observed, flows, strict=True):
        pairs, ones = period.snapshot.pairs(table), np.ones(len(table))
        log_masses = (np.log(period.snapshot.side(side).mass)[pairs.end(side)] for side in SIDES)
        time = ones * period.snapshot.time / max(observed[-1].snapshot.time, 1)
        log_total = np.log(ones * period.all_segments().flows.values.sum())
        measures = np.array([ones, time, pairs.log_distance, *log_masses, log_total])
        products += (measures * table.values) @ measures.T
    products /= products[0, 0]
    mean = products[0, 1:]
    return mean, products[1:, 1:] - np.outer(mean, mean)


def _sampled(observed: list[PeriodFlows], flows: list[PairTable], count: int) -> list[PairTable]:
    """A systematic sample of ``count`` trips, taken in order of their length so that it has the decay of all."""
    lengths = [period.snapshot.pairs(table).distance for period, table in zip(observed, flows, strict=True)]
    order = np.argsort(np.concatenate(lengths), kind="stable")
    running = np.cumsum(np.concatenate([table.values for table in flows])[order])
    picked = order[np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])]
    trips = np.split(np.bincount(picked, minlength=len(order)).astype(float), np.cumsum(list(map(len, flows)))[:-1])
    return [replace(table, values=drawn).select(drawn > 0) for table, drawn in zip(flows, trips, strict=True)]


def _with_totals_of(own: PeriodFlows, flows: PairTable, sides: Sequence[str]) -> PairTable:
    """``flows`` scaled to a segment's ``own`` totals on some ``sides``, by iterative proportional fitting."""
    ends, values = {"origin": flows.i, "destination": flows.j}, flows.values
    for _ in range(MAX_SWEEPS):
        before = values
        for side in sides:
            totals = own.totals(side)
            values = values * ratio(totals, np.bincount(ends[side], values, len(totals)), otherwise=0)[ends[side]]
        if np.abs(values - before).sum() <= TOLERANCE * values.sum():
            break
    return replace(flows, values=values).select(values > 0)


def _mixed(own: PeriodFlows, lent: PairTable, weight: float) -> PeriodFlows:
    """(1 - w) × y + w × q. It is no longer a segment, so the models within a model do not borrow again."""
    codes, values = np.r_[own.flows.codes, lent.codes], np.r_[(1 - weight) * own.flows.values, weight * lent.values]
    return replace(own, flows=PairTable.summed(lent.shape, codes, values), pooled=None)
