"""What a fitted model keeps of the cycles, and how they are put back into its predictions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...data import SIDES, Pairs, PairTable, PeriodFlows, Predictor, Snapshot, cache_by_block, ratio
from ...data.calendar import DAY, WEEK
from ...memo import Memo
from ...stored import Stored, file_keys
from .pattern import Pattern
from .phases import LENGTHS
from .total import Total

_PERIODS = {"hour": 0.05, "day": DAY, "week": WEEK, "month": 31, "quarter": 92, "period": math.inf}  # at most, in days
_CYCLES = {DAY: "day", WEEK: "week", LENGTHS["yearly"]: "year"}
MAX_SHARED_PAIRS = 1_000_000  # With more, the hours of a day do not share the model's prediction, to save memory.


@dataclass(eq=False)
class Clock(Stored, Memo):
    """The time that a model sees. Its steps are the blocks of periods that it was fitted on."""

    FILE_KEYS = file_keys("pooled anchor times")

    pooled: int  # the periods in a usual step: 24 for hours, and else 1
    anchor: float  # the time of a period with which a step ends
    times: np.ndarray  # of the blocks

    def time(self, snapshot: Snapshot) -> float:
        """The time of the block that a period is in."""
        if self.pooled == 1:
            return snapshot.time
        return float(math.ceil((snapshot.time - self.anchor) / self.pooled) + self.anchor // self.pooled)

    def seen(self, snapshot: Snapshot) -> Snapshot:
        """A period's snapshot as the model sees it."""
        time = self.time(snapshot)
        seen = replace(snapshot, step=int(np.searchsorted(self.times, time)), time=time, pooled=self.pooled)
        if self.pooled == 1 or snapshot.only_pairs is not None:
            return seen
        key = time, snapshot.origins, snapshot.destinations, snapshot.travel_costs
        return self.cached(key, lambda: seen)


@dataclass(eq=False)
class Cycles(Stored):
    """With μ a model's prediction from the adjusted flows, and s the product of the ``patterns``' factors::

        flow = μ × s × (forecast of the ``total``) / Σ (μ × s)

    The sum is taken with the places and costs of the last period, so other masses or costs change the total as the
    model says. The total is of known flows alone, so it is divided by their share of Σ μ.

    Attributes
    ----------
    names : list of str
        The cycles that the flows show, shortest first. A long run of days has none, and is only pooled.
    times, totals : ndarray
        The training periods' times and sums. A prediction for one of those meets its sum.
    last, unknown, unobserved
        The last period with flow, as in ``PeriodFlows``.
    """

    FILE_KEYS = file_keys("names total patterns clock times totals last unknown unobserved")

    names: list[str]
    total: Total
    patterns: list[Pattern]
    clock: Clock
    times: np.ndarray
    totals: np.ndarray
    last: Snapshot
    unknown: PairTable
    unobserved: dict[str, np.ndarray]

    @property
    def length(self) -> float:
        """The days over which an average period is taken: a week for hours and days, and else a year."""
        if self.total.gap >= WEEK:
            return LENGTHS["yearly"]
        return DAY if self.names == ["daily"] else WEEK

    @property
    def count(self) -> int:
        """The periods in that time."""
        return max(round(self.length / self.total.gap), 1)

    def notes(self) -> list[str]:
        """A sentence that names the cycles, if there are any."""
        names = f"{' and '.join(self.names)} cycle{'s' * (len(self.names) > 1)}"
        return [f"Forecasts follow the {names} that the flows show."] if self.names else []

    def average_in_words(self) -> str:
        """What an average period is, such as "an average day of the last week"."""
        period = next(name for name, days in _PERIODS.items() if self.total.gap <= days)
        return f"an average {period} of the last {_CYCLES[self.length]}"

    def index(self, moments: np.ndarray) -> np.ndarray:
        """The total at some moments, as a multiple of that in an average period of the last cycle."""
        last_cycle = self.last.start - self.total.gap * np.arange(self.count)
        return np.asarray(self.total.seasonal(moments, self.names) / self.total.seasonal(last_cycle, self.names).mean())

    def pattern(self, snapshot: Snapshot) -> Predictor:
        """s, which is 1 in an average period."""
        factors = [pattern.factors(snapshot) for pattern in self.patterns if not snapshot.is_average]
        return lambda pairs: math.prod((each(pairs) for each in factors), start=np.ones(pairs.shape))

    def from_average(self, snapshot: Snapshot, flows: Predictor) -> Predictor:
        """The ``flows`` of an average period of the last cycle, moved to the place of ``snapshot`` in the cycles."""
        if snapshot.is_average:
            return flows
        index, pattern = self.index(np.array([snapshot.start]))[0], self.pattern(snapshot)
        return lambda pairs: index * pattern(pairs) * flows(pairs)

    def predictor(self, snapshot: Snapshot, model: Callable[[Snapshot], Predictor]) -> Predictor:
        """The flows of ``snapshot``, by a ``model`` that was fitted on the adjusted flows."""
        last, ordinary, pattern = self.last, self._ordinary(snapshot, model), self.pattern(snapshot)
        before, ordinary_before, pattern_before = snapshot, ordinary, pattern
        if not _has_places_of(snapshot, last):
            places = {name: getattr(last, name) for name in ("origins", "destinations", "travel_costs", "only_pairs")}
            before = replace(snapshot, **places)
            ordinary_before, pattern_before = self._ordinary(before, model), self.pattern(before)
        nothing = PairTable.empty(last.shape)
        known = PeriodFlows(before, nothing, self.unknown, nothing, unobserved=self.unobserved)

        def sums(pairs: Pairs) -> list[float]:
            flows = ordinary_before(pairs)
            return [flows.sum(), flows.sum(where=known.usable(pairs)), (flows * pattern_before(pairs)).sum()]

        whole, of_known, shaped = np.sum(list(before.map(sums)), axis=0)
        scale = float(ratio(self._total(snapshot) * whole, shaped * of_known, otherwise=0))
        return lambda pairs: scale * ordinary(pairs) * pattern(pairs)

    def _ordinary(self, snapshot: Snapshot, model: Callable[[Snapshot], Predictor]) -> Predictor:
        """μ."""
        seen = self.clock.seen(snapshot)
        ordinary = model(seen)

        def of_seen(pairs: Pairs) -> np.ndarray:
            return ordinary(Pairs(seen, pairs.i, pairs.j, pairs.rows))

        if seen.size > MAX_SHARED_PAIRS:
            return of_seen
        return seen.cached(ordinary, lambda: cache_by_block(seen, of_seen))

    def _total(self, snapshot: Snapshot) -> float:
        if snapshot.is_average:
            return float(self.total.forecast(snapshot.start + self.total.gap * np.arange(self.count)).mean())
        observed = self.totals[self.times == snapshot.time]
        return float(observed[0] if len(observed) else self.total.forecast(np.array([snapshot.start]))[0])


def _has_places_of(snapshot: Snapshot, other: Snapshot) -> bool:
    """Whether two snapshots share their places, their costs and their list of pairs."""
    same_places = all(snapshot.side(side) is other.side(side) for side in SIDES)
    return same_places and snapshot.travel_costs is other.travel_costs and snapshot.only_pairs is other.only_pairs
