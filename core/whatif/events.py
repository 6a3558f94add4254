"""The openings and closures in observed flows, each with the flows of a window before it and of one after."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data import PairTable, PeriodFlows, union
from ..fitting.closures import FALSE_ALARM_RATE, log_chance_of_stopping
from ..inputs.flowdata import FlowData
from ..inputs.silence import are_many
from ..runtime import checkpoint
from .spells import ends_of, grain_of, open_periods, place_flows

WEEKS_IN_WINDOW = 4  # where periods are shorter than a month
MONTHS_IN_WINDOW = 3  # where they are longer
ENOUGH_COUNTS = 30  # Periods with no date are pooled until the median place has this many times the smallest flow,
MAX_POOLED = 28  # but no more of them than this.
WHOLE_PERIOD = 0.75  # With under this share of its flow in the period beside it, a place was open for part of a period.
MAX_STRAY_SHARE = 0.05  # A place that keeps more of its flow than this has shrunk, and not closed.


class Window(NamedTuple):
    """How many periods are pooled on each side of an event, and how many of them make a week (else 1)."""

    length: int
    week: int

    @classmethod
    def of(cls, data: FlowData) -> Window:
        """Four weeks of short periods, three months of longer ones, and at least one period."""
        periods = data.geography.timeline.periods[: len(data.observed)]
        if periods[-1].day and not periods[-1].months:
            days = np.array([period.day for period in periods])
            in_week = np.searchsorted(days, days + 7 - 1e-6) - np.arange(len(days))
            week = int(np.median(in_week[days + 6 <= days[-1]])) if days[0] + 6 <= days[-1] else len(days)
            return cls(WEEKS_IN_WINDOW * week, week)
        first = data.observed[0]
        flows = place_flows(first)
        counts = np.median(flows[flows > 0]) / grain_of(first) if len(first.flows) else np.inf
        pooled_periods = min(np.ceil(ENOUGH_COUNTS / counts), MAX_POOLED)
        return cls(int(max(1, MONTHS_IN_WINDOW // max(periods[-1].months, 1), pooled_periods)), 1)

    def cut_to(self, available: int) -> int:
        """The length where only some periods are ``available``: whole weeks, if there is one."""
        return min(self.length, available // self.week * self.week or available)


@dataclass(eq=False)
class Event:
    """Destinations that opened or closed at about the same time. Arrays have an entry for each destination."""

    periods_before: list[PeriodFlows]
    periods_after: list[PeriodFlows]
    opened: np.ndarray
    closed: np.ndarray
    step: np.ndarray  # of each of those places: its first period in the new state
    steady: np.ndarray  # open all through both windows
    shut: np.ndarray  # shut all through both windows
    shut_before: np.ndarray  # shut all through the first

    @property
    def changed(self) -> np.ndarray:
        """The places that opened or closed."""
        return np.asarray(self.opened | self.closed)

    @property
    def unsettled(self) -> np.ndarray:
        """The other places that opened or closed within the windows, and so disturb their own neighbours."""
        return np.asarray(~(self.changed | self.steady | self.shut))

    @property
    def key(self) -> Hashable:
        """What tells this event from any other whose second window ends with the same period."""
        masks = self.opened, self.closed, self.steady, self.shut, self.shut_before
        steps = (period.snapshot.step for period in (*self.periods_before, *self.periods_after))
        return *steps, len(self.periods_before), np.array(masks).tobytes()

    @property
    def size(self) -> int:
        """How many flows the windows hold."""
        return sum(len(period.flows) for period in (*self.periods_before, *self.periods_after))

    def before(self) -> PeriodFlows:
        """The sum of the flows before the event, among the places that were open."""
        return pooled(self.periods_before, self.shut_before)

    def after(self) -> PeriodFlows:
        """The same after the event."""
        return pooled(self.periods_after, self.shut | self.closed)


def find_events(data: FlowData, max_flows: float = np.inf) -> list[Event]:
    """The openings and closures of destinations, in time order. A long pause is a closure and an opening.

    Changes within a week of the first, or else in one period, are one event. A change counts if the layer of places
    tells of it, or if chance cannot explain it, by the test that forecasts use to take a place as closed.
    Earlier events are left out once the windows of the later ones hold ``max_flows``.
    """
    observed = data.observed
    if len(observed) < 2:
        return []
    window = Window.of(data)
    is_open = open_periods(observed, shortest=window.length // 2)
    steps = np.flatnonzero((is_open[1:] != is_open[:-1]).any(axis=1)) + 1
    has_begun = np.logical_or.accumulate([place_flows(period) > 0 for period in observed])
    candidates = []
    while len(steps):
        together, steps = np.split(steps, [np.searchsorted(steps, steps[0] + window.week)])
        event = _candidate(observed, is_open, has_begun, together, window)
        # With less than a week, the Sunday on which the flows end would close every shop.
        has_windows = min(len(event.periods_before), len(event.periods_after)) >= window.week
        if has_windows and event.changed.any() and event.steady.any():
            candidates.append(event)
    events = []
    while candidates and max_flows > 0:
        checkpoint()
        event = candidates.pop()
        is_real = event.periods_after[-1].cached((Event, event.key), partial(_real_changes, event))
        events.append(replace(event, opened=event.opened & is_real, closed=event.closed & is_real))
        max_flows -= event.size
    return [event for event in reversed(events) if event.changed.any()]


def _candidate(
    observed: list[PeriodFlows], is_open: np.ndarray, has_begun: np.ndarray, steps: np.ndarray, window: Window
) -> Event:
    """The places that change state at some ``steps``, and keep each state all through its window.

    ``has_begun`` says, by period and place, whether it has had any flow yet. Until then it counts as shut.
    """
    first, last = int(steps[0]), int(steps[-1])
    opening, closing = is_open[last] & ~is_open[first - 1], is_open[first - 1] & ~is_open[last]
    stop = first - _is_partial(observed, is_open, first - 1, first - 2, closing)
    start = last + _is_partial(observed, is_open, last, last + 1, opening)
    before = slice(stop - _length(is_open[:stop, opening | closing][::-1], window), stop)
    after = slice(start, start + _length(is_open[start:, opening | closing], window))
    was, now, throughout = is_open[before], is_open[after], is_open[before.start : after.stop]
    return Event(
        observed[before],
        observed[after],
        opened=opening & ~was.any(axis=0) & now.all(axis=0),
        closed=closing & was.all(axis=0) & ~now.any(axis=0),
        step=first + (is_open[first : last + 1] != is_open[first - 1]).argmax(axis=0),
        steady=throughout.all(axis=0) & has_begun[stop - 1],
        shut=~(throughout.any(axis=0) & has_begun[after.stop - 1]),
        shut_before=~(was.any(axis=0) & has_begun[stop - 1]),
    )


def _length(states: np.ndarray, window: Window) -> int:
    """The length of a window, given the changed places' ``states`` by period, from the event outwards.

    It ends early for a place that changes again, as after a pause, unless that would leave under half of it.
    """
    lasting = np.cumprod(states == states[0], axis=0).sum(axis=0)
    return window.cut_to(int(lasting[lasting >= window.length // 2].min(initial=len(states))))


def _is_partial(observed: list[PeriodFlows], is_open: np.ndarray, step: int, beside: int, places: np.ndarray) -> bool:
    """Whether some places were open for only a part of the period ``step``, to judge by the period ``beside`` it."""
    if not (0 <= beside < len(observed) and places.any() and is_open[beside, places].all()):
        return False
    here, there = place_flows(observed[step]), place_flows(observed[beside])
    return bool(here[places].sum() * there.sum() < WHOLE_PERIOD * there[places].sum() * here.sum())


def _real_changes(event: Event) -> np.ndarray:
    """The places whose change is not chance, and not flows that are missing from the table."""
    nothing = np.zeros_like(event.shut)
    before, after = (pooled(periods, nothing) for periods in (event.periods_before, event.periods_after))
    closed = event.closed & _vanished(before, after)
    listed = after.snapshot.destinations.exists
    if are_many(closed & listed, ~event.shut_before):
        closed &= ~listed
    return np.asarray(closed | event.opened & _vanished(after, before))


def _vanished(present: PeriodFlows, absent: PeriodFlows) -> np.ndarray:
    """Which destinations have flow in one window, and in the other are unlisted or too quiet for it to be chance."""
    flows, strays = place_flows(present), place_flows(absent)
    log_chance = sum(log_chance_of_stopping(present.flows, absent, side) for side in ends_of(present))
    is_quiet = strays * flows.sum() <= MAX_STRAY_SHARE * flows * strays.sum()
    beyond_chance = is_quiet & (log_chance < np.log(FALSE_ALARM_RATE / len(flows)))
    return np.asarray((flows > 0) & (beyond_chance | ~absent.snapshot.destinations.exists))


def pooled(periods: list[PeriodFlows], shut: np.ndarray) -> PeriodFlows:
    """The sum of some periods' flows, with the places and costs of the last, but without the ``shut`` destinations.

    A pair whose flow is unknown in some of the periods gets its mean in the others for those.
    """
    last = periods[-1]
    snapshot, shape = last.snapshot, last.snapshot.shape

    def total(tables: list[PairTable]) -> PairTable:
        codes, values = (np.concatenate([getattr(each, name) for each in tables]) for name in ("codes", "values"))
        return PairTable.summed(shape, codes, values)

    flows, unknown = total([each.flows for each in periods]), total([each.unknown for each in periods])
    known = len(periods) - unknown.at(flows.codes)
    if lists := [each.snapshot.only_pairs for each in periods if each.snapshot.only_pairs is not None]:
        snapshot = replace(snapshot, only_pairs=union(lists))
        known = total([PairTable(shape, codes, np.ones(len(codes))) for codes in lists]).at(flows.codes)
    same_places = snapshot.travel_costs.same_places
    snapshot = replace(snapshot).without(shut if same_places else np.zeros(shape[0], bool), shut)
    flows = replace(flows, values=flows.values * (len(periods) / known)).select(snapshot.pairs(flows).valid)
    unknown = unknown.select(unknown.values == len(periods))
    # A silent destination is not missing from the table: it is ``shut``, or is still to be judged.
    missing = np.all([each.unobserved_places("origin") for each in periods], axis=0)
    if same_places:
        missing &= flows.by_destination() > 0
    unobserved = {"origin": missing} if missing.any() else {}
    unknown = replace(unknown, values=np.ones(len(unknown)))
    return PeriodFlows(snapshot, flows, unknown, PairTable.empty(shape), unobserved=unobserved)
