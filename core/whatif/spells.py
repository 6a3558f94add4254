"""When each destination was open, as told by its flows and by its layer."""

from collections.abc import Sequence

import numpy as np

from ..data import SIDES, PeriodFlows, ratio

STRAY_SHARE = 0.003  # of its usual flow is still recorded at a place that is shut: tests, staff and wrong ids
SHAPE = 2.0  # of the negative binomial distribution of a place's flow in a period. It allows for wide swings.
SWITCH_COST = 3.0  # With the log of the number of periods, the log likelihood that a change of state must gain.
PASSES = 2  # The usual flow is estimated again from the periods that were found to be open.


def place_flows(period: PeriodFlows) -> np.ndarray:
    """Each destination's flow. Where the places are origins too, that is the mean of what arrives and what leaves."""
    return np.mean([period.totals(side) for side in ends_of(period)], axis=0)


def grain_of(*periods: PeriodFlows) -> float:
    """The smallest flow, which is the unit of counts. It is infinite if there is none."""
    return float(min(period.flows.values.min(initial=np.inf) for period in periods))


def ends_of(period: PeriodFlows) -> Sequence[str]:
    """The sides on which a destination has flows."""
    return SIDES if period.snapshot.travel_costs.same_places else ["destination"]


def open_periods(observed: list[PeriodFlows], shortest: int) -> np.ndarray:
    """By period and destination, whether it was open. A pause of under ``shortest`` periods, such as a Sunday, is none.

    This is the most likely path of a hidden Markov model with two states. An open place has its usual share of each
    period's flow, so that holidays and gaps in the data close nothing. A shut one has ``STRAY_SHARE`` of that.
    """
    counts = np.array([place_flows(period) for period in observed]) * len(ends_of(observed[0])) / grain_of(*observed)
    listed = np.array([period.snapshot.destinations.exists for period in observed])
    withheld = np.array([period.unknown.by_destination() > 0 for period in observed])
    withheld |= [period.has_withheld("destination", above_zero=True) for period in observed]
    totals = counts.sum(axis=1, keepdims=True)
    is_open = listed & counts.any(axis=0)
    for _ in range(PASSES):
        usual = totals * ratio((counts * is_open).sum(axis=0), (totals * is_open).sum(axis=0), otherwise=0)
        evidence = _log_likelihood(counts, STRAY_SHARE * usual) - _log_likelihood(counts, usual)
        evidence = np.where(withheld, np.minimum(evidence, 0), evidence) * listed
        is_open = ~_most_likely_shut(evidence, SWITCH_COST + np.log(len(observed))) & listed & (usual > 0).any(axis=0)
    return _without_short_pauses(is_open, shortest)


def _log_likelihood(counts: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The terms of the negative binomial log likelihood that depend on the mean."""
    return counts * np.log(np.maximum(mean, np.finfo(float).tiny)) - (counts + SHAPE) * np.log(mean + SHAPE)


def _most_likely_shut(evidence: np.ndarray, switch_cost: float) -> np.ndarray:
    """The Viterbi algorithm, given each period's log likelihood ratio of shut to open.

    With two states, only the lead of the best path that ends shut over the best that ends open need be kept.
    """
    lead = evidence.copy()
    for step in range(1, len(lead)):
        lead[step] += lead[step - 1].clip(-switch_cost, switch_cost)
    shut = lead > 0
    for step in range(len(lead) - 2, -1, -1):
        shut[step] = np.where(np.abs(lead[step]) > switch_cost, shut[step], shut[step + 1])
    return shut


def _without_short_pauses(is_open: np.ndarray, shortest: int) -> np.ndarray:
    steps = np.arange(len(is_open))[:, None]
    last_open = np.maximum.accumulate(np.where(is_open, steps, -np.inf))
    next_open = np.minimum.accumulate(np.where(is_open, steps, np.inf)[::-1])[::-1]
    return np.asarray(next_open - last_open <= shortest)
