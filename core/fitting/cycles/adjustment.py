"""Estimates the cycles of some training flows, and makes the seasonally adjusted flows that models are fitted on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby, pairwise, product

import numpy as np

from ...data import SIDES, PairTable, PeriodFlows
from ...data.calendar import DAY, is_weekend
from ...data.pairtable import sum_of_tables
from ...inputs.flowdata import FlowData
from ...runtime import checkpoint
from ..closures import Closures
from .blocks import mean_period
from .cycles import Clock, Cycles
from .pattern import Pattern
from .phases import LENGTHS, possible_cycles, starts_of, usual_gap
from .total import Series, Total
from .unusual import distance, typicality

MIN_EVIDENCE = 4.0  # the log of the ratio of marginal likelihoods that shows a cycle
# The cycles are estimated from at most three weeks of hours, a good two years of days, or ten years.
MAX_HOURS, MAX_DAYS, MAX_YEARS = 504, 770, 10
SINGLE_DAYS = 28  # A model sees so many of the last days one by one, and earlier ones as means of as many days.
MIN_POOLED_DAYS = 90  # More hours or days than this are pooled for speed, even if they have no cycle.
MAX_RENEWED_STEPS = 48  # days or longer periods. After more, a few later ones would hardly change the patterns.
MIN_TYPICALITY = 0.5  # A day with less is left out of a fit.
OPENING_SHARE = 0.1  # A place has opened if all its earlier flow is less than this share of a day's.
MIN_INDEX = 0.15  # A block with less than this share of the usual flow is too quiet to learn from.
MAX_OUTLIER = 0.75  # A block is a holiday if more than this share of its expected flow is in outliers.


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The ``cycles`` of the periods ``observed``, and their adjusted ``blocks``.

    If it has a ``basis``, a model is fitted on the blocks of that earlier adjustment, and only updated with these.
    """

    observed: list[PeriodFlows]
    cycles: Cycles
    blocks: list[PeriodFlows]
    basis: Adjustment | None = None

    def flows(self, train: FlowData) -> FlowData:
        """``train`` with the blocks as its periods. All models and folds get the same object."""

        def adjusted() -> FlowData:
            data = train.with_flows(self.blocks, train.geography).without_cycles().slice_periods(None, None)
            if len(train.observed) == len(self.observed):
                data.cached(Closures, lambda: replace(closures_of(train), step=len(self.blocks) - 1))
            return data

        return self.blocks[-1].cached((Adjustment, train.scheme, train.seed), adjusted)

    def average_flows(self, train: FlowData) -> FlowData:
        """``train``, which has the same periods as ``observed``, with their ``average`` as its only one."""
        return train.with_flows([replace(self, observed=train.observed).average()], train.geography)

    def average(self) -> PeriodFlows:
        """The mean period of the last whole cycle, corrected for any of its periods that are missing or holidays."""
        periods, snapshot = _last_cycle(self.observed, self.cycles), self.observed[-1].snapshot
        ordinary = [period for period in periods if not _is_holiday([period], self.cycles)]
        periods = ordinary if _totals(ordinary).any() else periods
        return mean_period(periods, replace(snapshot, is_average=True), self.cycles.index(starts_of(periods)))


def cycles_shown(observed: list[PeriodFlows]) -> list[str]:
    """The names of the cycles that some periods show, shortest first."""
    adjustment = _estimated(observed)
    return adjustment.cycles.names if adjustment else []


def adjustment_of(train: FlowData) -> Adjustment | None:
    """None if models are to be fitted on the flows as they are."""
    observed, is_spread = train.observed, train.has_spread_counts
    if not train.follows_cycles or observed[-1].holdouts:
        return None
    if 0 < train.settled < len(observed) and (earlier := _estimated(observed[: train.settled], is_spread)):
        return _extended(earlier, observed)
    return _estimated(observed, is_spread)


def closures_of(train: FlowData) -> Closures:
    """The places that have closed. Where there are cycles, one that is only quiet at the end of ``train`` has not."""

    def find() -> Closures:
        if (adjustment := adjustment_of(train)) is None:
            return Closures.find(train.observed)
        return replace(_closures(adjustment), step=train.snapshot.step)

    return train.cached(Closures, find)


def _estimated(observed: list[PeriodFlows], has_spread_counts: bool = False) -> Adjustment | None:
    key = _estimate, tuple(observed), has_spread_counts
    return observed[-1].cached(key, lambda: _estimate(observed, has_spread_counts))


def _estimate(observed: list[PeriodFlows], has_spread_counts: bool) -> Adjustment | None:
    if not possible_cycles(starts_of(observed)):
        return None
    recent = _recent(observed)
    series = Series.of(recent)
    possible, gap = possible_cycles(series.starts), usual_gap(series.starts)
    if np.count_nonzero(series.totals) < 4:
        return None
    mean_flow = float(series.totals.sum()) / sum(len(period.flows) for period in recent)
    unit = 1.0 if has_spread_counts else min(1.0, mean_flow)  # A trip adds 1, however thinly it was spread.
    total, evidence = Total.fit(series, unit, possible)
    patterns = _patterns(recent, possible, total)
    # A cycle stays if the pattern shows it, or flow stops at some time in each, or the total is much likelier with it.
    certain = {name for pattern in patterns.values() for name in pattern.shown}.union(possible[: len(total.closed) > 0])
    shown = possible
    for cycle in (name for name in reversed(possible) if name not in certain):
        others = [name for name in shown if name != cycle]
        simpler, its_evidence = Total.fit(series, unit, others)
        if evidence - its_evidence < MIN_EVIDENCE:
            total, evidence, shown = simpler, its_evidence, others
    if not shown and not (gap <= DAY and len(observed) > MIN_POOLED_DAYS):
        return None

    clock = Clock(max(round(DAY / gap), 1), observed[-1].snapshot.time, np.empty(0))
    used = [pattern for names, pattern in patterns.items() if set(shown) & set(names)]
    return _adjusted(observed, shown, total, used, clock)


def _extended(basis: Adjustment, observed: list[PeriodFlows]) -> Adjustment:
    """``basis`` with later periods. The total follows each, and the blocks are renewed when one is complete."""

    def extend() -> Adjustment:
        old, recent = basis.cycles, _recent(observed)
        total = old.total.updated(Series.of(recent), old.names)
        time = old.clock.time(observed[-1].snapshot)
        if old.clock.pooled > 1 and (observed[-1].snapshot.time - old.clock.anchor) % old.clock.pooled:
            count = sum(old.clock.time(period.snapshot) < time for period in observed)
            before = _extended(basis, observed[:count]) if count > len(basis.observed) else basis
            cycles = _cycles(observed, old.names, total, before.cycles.patterns, before.cycles.clock)
            return Adjustment(observed, cycles, before.blocks, before.basis)
        is_short = old.clock.times[-1] - old.clock.time(observed[0].snapshot) <= MAX_RENEWED_STEPS
        patterns = list(_patterns(recent, old.names, total).values()) if is_short else old.patterns
        renewed = _adjusted(observed, old.names, total, patterns, old.clock, () if is_short else basis.blocks) or basis
        before = (
            _extended(basis, observed[:-1])
            if old.clock.pooled == 1 and len(observed) > len(basis.observed) + 1
            else basis
        )
        fitted = before.basis or before
        return replace(renewed, basis=None if _needs_new_fit(fitted, renewed) else fitted)

    return observed[-1].cached((_extended, basis), extend)


def _needs_new_fit(fitted: Adjustment, renewed: Adjustment) -> bool:
    """Whether the places that have opened or closed since a fit have more flow than chance adds to a block's total.

    That is the Poisson standard deviation. In sparse flows, some small place seems to open or close on most days.
    """
    before, after = _closures(fitted), _closures(renewed)
    for side, block in product(SIDES, (fitted.blocks[-1], renewed.blocks[-1])):
        changed = np.setxor1d(getattr(before, f"{side}s"), getattr(after, f"{side}s"))
        totals = block.totals(side)
        if totals[block.snapshot.side(side).among(changed) >= 0].sum() ** 2 > fitted.cycles.total.unit * totals.sum():
            return True
    return False


def _closures(adjustment: Adjustment) -> Closures:
    return adjustment.blocks[-1].cached(Closures, lambda: Closures.find(adjustment.blocks))


def _patterns(recent: list[PeriodFlows], names: list[str], total: Total) -> dict[tuple[str, ...], Pattern]:
    """The pattern of the week and that of the year, by the cycles that each is of."""
    starts = starts_of(recent)
    trust = 1 - np.interp(starts, total.starts, total.outliers())
    if total.gap <= DAY:
        days, day = np.unique(starts // 1, return_inverse=True)
        by_day = np.array(
            [_place_totals([recent[at] for at in np.flatnonzero(day == each)]) for each in range(len(days))]
        )
        trust *= typicality(by_day, days, is_weekend(days))[day]
    families = [name for name in names if name != "yearly"], [name for name in names if name == "yearly"]
    return {tuple(family): Pattern.fit(recent, family, trust, total.unit) for family in families if family}


def _place_totals(periods: Sequence[PeriodFlows]) -> np.ndarray:
    return np.concatenate([np.sum([period.totals(side) for period in periods], axis=0) for side in SIDES])


def _cycles(
    observed: list[PeriodFlows], names: list[str], total: Total, patterns: list[Pattern], clock: Clock
) -> Cycles:
    times = np.array([period.snapshot.time for period in observed])
    last = next(period for period in reversed(observed) if len(period.flows))
    return Cycles(names, total, patterns, clock, times, _totals(observed), last.snapshot, last.unknown, last.unobserved)


def _adjusted(
    observed: list[PeriodFlows],
    names: list[str],
    total: Total,
    patterns: list[Pattern],
    clock: Clock,
    earlier: Sequence[PeriodFlows] = (),
) -> Adjustment | None:
    """The adjustment by these cycles. It makes blocks of the periods that come after any ``earlier`` blocks."""
    cycles, last = _cycles(observed, names, total, patterns, clock), clock.time(observed[-1].snapshot)
    shares = sum_of_tables([period.flows for period in _last_cycle(observed, cycles)])
    shares = replace(shares, values=shares.values / shares.values.sum())

    def block_of(period: PeriodFlows) -> float:
        age = last - clock.time(period.snapshot)
        return age if age < SINGLE_DAYS or total.gap > DAY else age // SINGLE_DAYS * SINGLE_DAYS

    later = [period for period in observed if not earlier or clock.time(period.snapshot) > earlier[-1].snapshot.time]
    made = (_block(list(periods), cycles, shares) for _, periods in groupby(later, block_of))
    blocks = [*earlier, *filter(None, made)]
    if total.gap <= DAY:
        blocks = _without_unusual(blocks, "weekly" in names and len(blocks) <= SINGLE_DAYS)
    if not blocks:
        return None
    blocks = [replace(block, snapshot=replace(block.snapshot, step=step)) for step, block in enumerate(blocks)]
    clock = replace(clock, times=np.array([block.snapshot.time for block in blocks]))
    return Adjustment(observed, replace(cycles, clock=clock), blocks)


def _block(periods: list[PeriodFlows], cycles: Cycles, shares: PairTable) -> PeriodFlows | None:
    """The adjusted flows of some periods, as those of an ordinary day or longer period. None if they say little."""
    checkpoint()
    clock = cycles.clock
    indices = cycles.index(starts_of(periods)) / clock.pooled
    if indices.sum() < MIN_INDEX or _is_holiday(periods, cycles) or not _totals(periods).any():
        return None
    snapshot = replace(periods[-1].snapshot, time=clock.time(periods[-1].snapshot), pooled=clock.pooled)
    patterns = [cycles.pattern(period.snapshot) for period in periods]
    return mean_period(periods, snapshot, indices, patterns, shares if cycles.patterns else None)


def _is_holiday(periods: list[PeriodFlows], cycles: Cycles) -> bool:
    """Whether some hours or days had far less flow than was to be expected."""
    total, starts = cycles.total, starts_of(periods)
    if total.gap > DAY:
        return False
    outliers = np.interp(starts, total.starts, total.outliers(), left=0)
    return bool(outliers.max() > MAX_OUTLIER and outliers @ (index := cycles.index(starts)) > MAX_OUTLIER * index.sum())


def _without_unusual(blocks: list[PeriodFlows], has_few_weekends: bool) -> list[PeriodFlows]:
    """The blocks without the last days that stand out even when adjusted, such as holidays.

    A few weekends cannot be adjusted well, and would blur the level of the working days, so they go too.
    A day on which places open or close stays. So does a working day that stands out just as the last one did, since the
    change may last.
    """
    days = blocks[-SINGLE_DAYS:]
    if len(days) < 2:
        return blocks
    totals, starts = np.array([_place_totals([day]) for day in days]), starts_of(days)
    is_unsure = (is_weekend(starts) > 0) & (has_few_weekends and is_weekend(starts).mean() < 0.5)
    stands_out = is_unsure | (typicality(totals, starts, is_unsure) < MIN_TYPICALITY)
    on_working_day, usual = stands_out & (is_weekend(starts) == 0), np.median(totals, axis=0)
    repeats = [distance(day, before) < distance(day, usual) / 2 for before, day in pairwise(totals)]
    opens = ((totals[1:] > 0) & (np.cumsum(totals, axis=0)[:-1] < OPENING_SHARE * totals[1:])).any(axis=1)
    closes = ((totals[1:] == 0) & (np.minimum.accumulate(totals)[:-1] > 0)).any(axis=1)
    stays = ~stands_out | np.r_[False, opens | closes | (on_working_day[1:] & on_working_day[:-1] & repeats)]
    return [*blocks[: -len(days)], *compress(days, stays)]


def _recent(observed: list[PeriodFlows]) -> list[PeriodFlows]:
    gap = usual_gap(starts_of(observed))
    return observed[-(MAX_HOURS if gap < DAY else min(MAX_DAYS, round(MAX_YEARS * LENGTHS["yearly"] / gap))) :]


def _last_cycle(observed: list[PeriodFlows], cycles: Cycles) -> list[PeriodFlows]:
    since = observed[-1].snapshot.start - cycles.length + cycles.total.gap / 2
    return [
        period for period in observed if period.snapshot.start > min(since, cycles.last.start - cycles.total.gap / 2)
    ]


def _totals(observed: list[PeriodFlows]) -> np.ndarray:
    return np.array([period.totals("origin").sum() for period in observed])
