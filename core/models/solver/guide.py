"""A quick estimate of the shifted power that suits some flows, which ``short_trips`` takes as its guide.

Every fit needs one, so it must cost far less than the fit. All but the decay is held as fitted, and the pairs are
added up into bands of cost. With E[p, b] the flow that place p would have in band b with no decay, T[p] its total and
y[b] the flow observed in the band, the Poisson log-likelihood of a decay f, with a free level for each place, is

    sum over b of y[b] log f(c[b])  -  sum over p of T[p] log(sum over b of E[p, b] f(c[b]))

That is maximised in the power, for each of a ladder of shifts. Costs are in typical trips throughout.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...data import PeriodFlows, Predictor, Snapshot, ratio
from .decay import DecayCurve, measured_cost
from .design import alike_periods
from .problem import sampled_runs
from .shift import FIRST_SHIFT, MAX_SHIFT, MIN_SHIFT
from .support import MAX_LOG_FLOW

SAMPLE_PAIRS, SAMPLE_ORIGINS = 20_000, 64  # as ``sampled_runs`` takes them
LEAST_COST, BAND_WIDTH, BANDS = 1e-3, 0.2, 60  # The width is in log(cost), and the end bands are open.
SHIFTS = np.geomspace(MIN_SHIFT, MAX_SHIFT, 26)
# A curve's slope is the change in log(flow) for a change in log(cost), at a typical trip. It is never positive.
USUAL_SLOPE, STEEPEST_SLOPE, SLOPE_TOLERANCE, MAX_STEPS = -1.5, -10.0, 1e-3, 30
# Few flows say little, so normal priors draw the slope to ``USUAL_SLOPE``, and log(shift) to that of ``FIRST_SHIFT``.
# Against those, the flows weigh as ``PAIR_WEIGHT`` independent trips for each pair that has one, whatever their unit.
SLOPE_SPREAD, LOG_SHIFT_SPREAD, PAIR_WEIGHT = 0.5, 1.5, 10.0


class _Bands(NamedTuple):
    """The sums in the formula of this module."""

    costs: np.ndarray  # c
    flows: np.ndarray  # y
    totals: np.ndarray  # T
    undecayed: np.ndarray  # E


def fit_guide(
    observed: list[PeriodFlows],
    log_undecayed: Callable[[Snapshot, int], Predictor],
    side: str | None,
    typical: float,
    pair_weight: float = PAIR_WEIGHT,
) -> DecayCurve:
    """The guide for some periods' flows, whose typical trip is ``typical``.

    ``log_undecayed`` gives the logarithm of a fit's flows without their decay, for a snapshot and the position of its
    period. The places of ``side`` each get a free level. With no side, all share one.
    """
    bands = _add_up(observed, log_undecayed, side, typical, pair_weight)
    # Each row is one shift's log(cost + shift), scaled so that its coefficient is the slope.
    terms = np.log(bands.costs + SHIFTS[:, None]) * (1 + SHIFTS[:, None])
    slopes, scores = _best_slopes(bands, terms - terms.min(axis=1, keepdims=True, initial=np.inf))
    best = np.argmax(scores - np.square(np.log(SHIFTS / FIRST_SHIFT) / LOG_SHIFT_SPREAD) / 2)
    return DecayCurve(power=float(slopes[best] * (1 + SHIFTS[best])), shift=float(SHIFTS[best] * typical))


def _best_slopes(bands: _Bands, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of ``terms``, the best slope and its score. Newton's method finds them, guarded by bisection."""
    slopes, low, high = (np.full(len(terms), value) for value in (USUAL_SLOPE, STEEPEST_SLOPE, 0.0))
    observed = terms @ bands.flows
    for _ in range(MAX_STEPS):
        decay = np.exp(slopes[:, None] * terms)
        sums, first, second = np.array([decay, decay * terms, decay * terms**2]) @ bands.undecayed.T
        sums += np.finfo(float).tiny
        means, departures = first / sums, (slopes - USUAL_SLOPE) / SLOPE_SPREAD
        scores = slopes * observed - np.log(sums) @ bands.totals - departures**2 / 2
        gradient = observed - means @ bands.totals - departures / SLOPE_SPREAD
        step = gradient / (np.abs(second / sums - means**2) @ bands.totals + SLOPE_SPREAD**-2)
        low, high = np.where(gradient > 0, slopes, low), np.where(gradient > 0, high, slopes)
        moved = np.where((low <= slopes + step) & (slopes + step <= high), slopes + step, (low + high) / 2)
        if np.abs(moved - slopes).max() < SLOPE_TOLERANCE:
            break
        slopes = moved
    return slopes, scores


def _add_up(
    observed: list[PeriodFlows],
    log_undecayed: Callable[[Snapshot, int], Predictor],
    side: str | None,
    typical: float,
    pair_weight: float,
) -> _Bands:
    """The bands of the usable pairs. Intrazonal pairs and remote destinations have their own terms, and stay out."""
    places = len(observed[0].snapshot.side(side)) if side else 1
    undecayed, totals, flows, log_costs, counts = np.zeros(places * BANDS), np.zeros(places), *np.zeros((3, BANDS))
    positive, runs = 0, sampled_runs(observed, SAMPLE_PAIRS, SAMPLE_ORIGINS) or observed[0].snapshot.runs()
    predictors = [log_undecayed(period.snapshot, index) for index, period in enumerate(observed)]
    for alike in alike_periods(observed):
        for rows in runs:
            pairs = observed[alike[0]].snapshot.block(rows)
            # A band is the same in all these periods, so they are added up pair by pair first.
            weights, flow, count = np.zeros((3, *pairs.shape))
            for index in alike:
                period, pairs = observed[index], pairs.in_snapshot(observed[index].snapshot)
                weight = np.exp(predictors[index](pairs).clip(-np.inf, MAX_LOG_FLOW))
                is_counted = period.usable(pairs) & ~pairs.intrazonal & ~pairs.remote & (weight > 0)
                of_period = pairs.lookup(period.flows) * is_counted
                np.add(weights, weight, out=weights, where=is_counted)
                flow += of_period
                count += is_counted
                positive += int(np.count_nonzero(of_period > 0))
            log_cost = np.log((measured_cost(pairs).ravel() / typical).clip(LEAST_COST, np.inf))
            band = ((log_cost - np.log(LEAST_COST)) / BAND_WIDTH).clip(0, BANDS - 1).astype(np.intp)
            place = np.broadcast_to(pairs.end(side) if side else 0, pairs.shape).ravel()
            undecayed += np.bincount(place * BANDS + band, weights.ravel(), len(undecayed))
            totals += pairs.sum_by(side, flow) if side else flow.sum()
            for sums, values in ((flows, flow), (log_costs, log_cost * count.ravel()), (counts, count)):
                sums += np.bincount(band, values.ravel(), BANDS)
    used, weight = counts > 0, pair_weight * ratio(positive, totals.sum(), otherwise=0.0)
    table = undecayed.reshape(places, BANDS)[totals > 0][:, used]
    table /= table.sum(axis=1, keepdims=True)
    return _Bands(np.exp(log_costs[used] / counts[used]), weight * flows[used], weight * totals[totals > 0], table)
