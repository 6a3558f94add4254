"""Tells a place with no flow by chance from one whose flows are missing from the table.

A table that was filtered to some origins, or a layer that lists a site which has not opened, leaves places *silent*:
they have no flow at all. Taken as zeros, they bias every coefficient. But a small or remote place can be silent by
chance, and its zeros are then evidence of the decay. So each silent place is judged by what places like it have.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..data import SIDES, Pairs, PairTable, PeriodFlows
from ..data.calendar import DAY, WEEK, is_weekend, month_number
from ..data.pairtable import sum_of_tables
from ..wording import counted

FALSE_DISCOVERY_RATE = 0.05
UNLIKELY = 0.05  # A place with a lower chance of silence than this should have had a flow.
MANY = 1 / 3  # of a side's places. So many do not close at once, so their flows must be missing.
MIN_MANY = 3  # places

# The prior of the regression of log total on log mass and log access. It decides only where few places have a flow.
PRIOR_SLOPES = np.array([1.0, 0.5])
PRIOR_SLOPE_SD = 0.5
PRIOR_SD = 1.0  # of a place's log total around the regression
PRIOR_PLACES = 4  # the weight of PRIOR_SD
# The steps of probability over which a place's unknown rate is integrated. Silence comes from the lower tail.
_EDGES = np.r_[0, np.geomspace(1e-9, 1, 200)]
_MAX_LOG_TOTAL = 6  # trips


class _Record(NamedTuple):
    """What one side's places had in one period, or in several together."""

    totals: np.ndarray  # each place's flow
    exposure: np.ndarray  # the flow of all places, in the periods in which this one existed

    def plus(self, other: "_Record") -> "_Record":
        return _Record(self.totals + other.totals, self.exposure + other.exposure)


def mark_unobserved(observed: list[PeriodFlows]) -> list[PeriodFlows]:
    """The periods, with the places marked ``unobserved`` whose silence chance cannot explain.

    A place that had a flow before and falls silent has closed, which forecasts must learn. So it keeps its zeros,
    unless ``MANY`` fall silent together. One that never had a flow is judged on all periods so far too, since one day
    without a trip shows little and a month shows much. No period's marks depend on a later one, which may be held out.
    Many places are shut on some days or in some months. So at a weekend, or if it was silent one cycle earlier too, the
    silence of a place that had a flow before is always a zero.
    """
    if 0 < observed[0].snapshot.end - observed[0].snapshot.start < DAY / 2:
        return _marked_by_day(observed)
    marked: list[PeriodFlows] = []
    had_flow = {side: np.zeros(len(observed[0].snapshot.side(side)), bool) for side in SIDES}
    closed = {side: mask.copy() for side, mask in had_flow.items()}
    so_far = {side: _Record(*np.zeros((2, len(mask)))) for side, mask in had_flow.items()}
    for period, cycle_before in zip(observed, _one_cycle_before(observed), strict=True):
        unobserved = {}
        for side in SIDES:
            places, has_flow = period.snapshot.side(side), _has_flow(period, side)
            exists = places.exists & (places.raw_mass != 0)  # A mass of zero explains any silence.
            suspects = exists & ~has_flow & ~closed[side]
            if cycle_before is not None:
                suspects &= _has_flow(cycle_before, side) | ~had_flow[side]
            if _is_weekend_day(period):
                suspects &= ~had_flow[side]
            elif not are_many(suspects & had_flow[side], exists & had_flow[side] & ~closed[side]):
                closed[side] |= suspects & had_flow[side]
                suspects &= ~had_flow[side]
            missing = suspects & marked[-1].unobserved_places(side) if marked else np.zeros_like(suspects)
            now = _Record(period.totals(side), exists * period.totals(side).sum())
            so_far[side] = so_far[side].plus(now)
            if (suspects & ~missing).any():
                missing |= suspects & _beyond_chance(period, side, suspects, now)
            if marked and ((never := suspects & ~had_flow[side]) & ~missing).any():
                missing |= never & _beyond_chance(period, side, never, so_far[side])
            if missing.any():
                unobserved[side] = missing
            had_flow[side] |= has_flow
            closed[side] &= ~has_flow
        marked.append(replace(period, unobserved=unobserved) if unobserved else period)
    return marked


def _marked_by_day(hours: list[PeriodFlows]) -> list[PeriodFlows]:
    """Hours with the marks of their days, since any place may be silent for an hour."""
    days = [list(day) for _, day in groupby(hours, lambda hour: int(hour.snapshot.start))]
    sums = []
    for day in days:
        start = float(int(day[0].snapshot.start))
        flows, unreachable = (
            sum_of_tables([getattr(hour, name) for hour in day]) for name in ("flows", "unreachable_flows")
        )
        unknown = sum_of_tables(
            [*(hour.unknown for hour in day), *(hour.withheld.marked for hour in day if hour.withheld)]
        )
        sums.append(PeriodFlows(replace(day[-1].snapshot, start=start, end=start + DAY), flows, unknown, unreachable))
    marks = [day.unobserved for day in mark_unobserved(sums)]
    return [replace(hour, unobserved=mark) for day, mark in zip(days, marks, strict=True) for hour in day]


def _one_cycle_before(observed: list[PeriodFlows]) -> list[PeriodFlows | None]:
    """For each day the one a week earlier, and for each month or quarter that of a year earlier, if it is observed."""
    starts, first = np.array([period.snapshot.start for period in observed]), observed[0].snapshot
    numbers, cycle = (starts // 1, WEEK) if first.end - first.start == DAY else (month_number(starts), 12)
    by_number = dict(zip(numbers.tolist(), observed, strict=True))
    return [by_number.get(number - cycle) for number in numbers.tolist()]


def _is_weekend_day(period: PeriodFlows) -> bool:
    snapshot = period.snapshot
    return snapshot.end - snapshot.start == DAY and bool(is_weekend(np.array(snapshot.start)))


def unopened_destinations(observed: list[PeriodFlows]) -> np.ndarray:
    """Which of the last period's unobserved destinations are shut or not yet open, and not just missing from the table.

    A few are taken as shut. ``MANY`` are taken as missing, unless others that were unobserved at first have opened
    since, or they are origins too and send nothing either, as stations that are still being built. One with an empty
    mass is left open, so that it is a new place when it gets a mass.
    """
    first, last = (period.unobserved_places("destination") for period in (observed[0], observed[-1]))
    places = observed[-1].snapshot.destinations
    some_opened = (first & (observed[-1].totals("destination") > 0)).any()
    shut = last & (some_opened or not are_many(last, places.exists))
    if observed[-1].snapshot.travel_costs.same_places:
        shut |= last & observed[-1].unobserved_places("origin")
    return shut & ~np.isnan(places.raw_mass)


def silence_notes(observed: list[PeriodFlows]) -> list[str]:
    """A sentence for each side that has unobserved places."""
    notes = []
    for side in SIDES:
        periods = [period for period in observed if side in period.unobserved]
        if periods:
            which = np.any([period.unobserved[side] for period in periods], axis=0)
            when = "" if len(periods) == len(observed) else f" in {counted(len(periods), 'period')}"
            notes.append(
                f"No flow at all is recorded for {counted(int(which.sum()), side)}{when}: "
                f"{periods[0].snapshot.side(side).names(which)}. Chance cannot explain that, so it is taken as a gap "
                "in FLOWS, and the model does not learn from it."
            )
    return notes


def are_many(which: np.ndarray, among: np.ndarray) -> bool:
    """Whether more of some places are silent than would close at once, so that their flows must be missing."""
    return bool(which.sum() >= max(MANY * among.sum(), MIN_MANY))


def _has_flow(period: PeriodFlows, side: str) -> np.ndarray:
    """Which places have a positive flow, in reach or not, or a withheld one."""
    others = (table.sum_by(side) for table in (period.unreachable_flows, period.unknown) if len(table))
    listed = sum(others, period.totals(side)) > 0
    return np.asarray(listed | period.has_withheld(side))


def _beyond_chance(period: PeriodFlows, side: str, silent: np.ndarray, record: _Record) -> np.ndarray:
    """Which of the ``silent`` places are more likely to be missing from the table than to have had no flow.

    None is, unless some silence is significant by the test of Benjamini and Hochberg (1995, Journal of the Royal
    Statistical Society B 57). Then, with p a place's chance of silence and π the share of silent places among those
    that should have had a flow, Bayes' rule says that a place is missing if π > (1 - π) p.
    """
    access, active = _access(period)[side], record.totals > 0
    judged = (silent | active) & (access > 0) & (record.exposure > 0)
    if not ((active & judged).any() and period.flows.values.any()):
        return np.zeros_like(silent)
    chance_of = _chance_of_silence(period, side, judged, record)
    ordered = np.sort(chance_of(silent[judged]))
    if not (ordered <= FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / judged.sum()).any():
        return np.zeros_like(silent)
    chance = np.ones(len(silent))
    chance[judged] = chance_of(slice(None))
    share_missing = silent[chance <= UNLIKELY].mean()
    return judged & (share_missing > (1 - share_missing) * chance)


def _chance_of_silence(
    period: PeriodFlows, side: str, judged: np.ndarray, record: _Record
) -> Callable[[np.ndarray | slice], np.ndarray]:
    """A function that gives some of the ``judged`` places' chances of no flow although their flows are recorded.

    A Bayesian regression on the places with a flow gives a Student t distribution for each place's log total, counted
    in trips of the ``trip_sizes``. Given a total λ, the chance of none is exp(-λ), as for a Poisson count.
    The exposure is an offset, so that less is expected of a place that has existed for a shorter time.
    """
    from scipy.special import stdtrit

    offset = np.log(record.exposure[judged])
    totals = record.totals[judged] / period.cached("trip sizes", lambda: trip_sizes(period.flows))[side]
    terms = np.log(np.column_stack([period.snapshot.side(side).mass[judged], _access(period)[side][judged]]))
    active = totals > 0
    terms -= terms[active].mean(axis=0)
    known, target = terms[active], np.log(totals[active]) - offset[active]

    prior_precision = (PRIOR_SD / PRIOR_SLOPE_SD) ** 2
    covariance = np.linalg.inv(known.T @ known + prior_precision * np.eye(len(PRIOR_SLOPES)))
    slopes = covariance @ (known.T @ target + prior_precision * PRIOR_SLOPES)
    mean = target.mean() + terms @ slopes
    freedom = PRIOR_PLACES + len(target) - 1
    variance = (PRIOR_PLACES * PRIOR_SD**2 + np.square(target - mean[active]).sum()) / freedom
    spread = np.sqrt(variance * (1 + 1 / len(target) + ((terms @ covariance) * terms).sum(axis=1)))

    quantiles = stdtrit(freedom, (_EDGES[1:] + _EDGES[:-1]) / 2)

    def chance_of(which: np.ndarray | slice) -> np.ndarray:
        log_totals = (mean + offset)[which, None] + spread[which, None] * quantiles
        # Beyond the upper limit the chance is nil, and an exponential that underflows is slow.
        return np.exp(-np.exp(np.minimum(log_totals, _MAX_LOG_TOTAL))) @ np.diff(_EDGES)

    return chance_of


def trip_sizes(flows: PairTable) -> dict[str, float]:
    """By side, the flow that one trip adds: 1 in sparse counts, and a usual shipment in tonnes or money.

    Where few pairs have a flow, a place's smallest flow is mostly one trip, so the median of those is taken. The
    smallest of all may be a tiny shipment. Where every pair has a flow, even the smallest is many trips, so that is
    taken. In between, the quantile falls with the share of pairs that have a flow.
    """
    flows = flows.select(flows.values > 0)
    smallest = {}
    for side, end, count in zip(SIDES, (flows.i, flows.j), flows.shape, strict=True):
        least = np.full(count, np.inf)
        np.minimum.at(least, end, flows.values)
        smallest[side] = least[least < np.inf]
    share_with_flow = len(flows) / (len(smallest["origin"]) * len(smallest["destination"]))
    return {side: float(np.quantile(each, (1 - share_with_flow) / 2)) for side, each in smallest.items()}


def _access(period: PeriodFlows) -> dict[str, np.ndarray]:
    """By side, each place's Σ mass / distance² over the other side's places that have a flow and are in reach.

    It takes a pass over all pairs and need only be rough, so periods with the same costs share it. It therefore covers
    the places that are not open in this period too.
    """
    origins, destinations = (
        replace(each, exists=np.ones(len(each), bool)) for each in map(period.snapshot.side, SIDES)
    )
    snapshot = replace(period.snapshot, origins=origins, destinations=destinations)
    sending, drawing = (snapshot.side(side).mass * (period.totals(side) > 0) for side in SIDES)

    def sums(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        closeness = np.where(pairs.valid, 1 / np.square(pairs.distance), 0.0)
        return pairs.by_origin(closeness * drawing[pairs.j]), pairs.by_destination(closeness * sending[pairs.i])

    def measure() -> dict[str, np.ndarray]:
        by_side = zip(*snapshot.map(sums), strict=True)
        return {side: np.sum(blocks, axis=0) for side, blocks in zip(SIDES, by_side, strict=True)}

    return snapshot.travel_costs.cached("access", measure)
