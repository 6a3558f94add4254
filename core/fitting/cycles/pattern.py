"""How places' and pairs' shares of the total change over a cycle, as when the evening peak reverses the morning's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...data import SIDES, Pairs, PairTable, PeriodFlows, Predictor, Snapshot, ratio
from ...data.calendar import DAY, EPOCH, WEEK, YEAR, is_weekend, month_number
from ...data.pairtable import sum_of_tables
from ...stored import Stored, file_keys
from .phases import groupings_of, month_of_year, starts_of, time_of_week, usual_gap, whole_week
from .ratios import Calendar

HALF_LIFE = 8  # cycles, after which a period counts half
MAX_PAIR_CELLS = 3_000_000  # periods × pairs. Smaller pairs than fit in these follow their two ends alone.
MIN_PAIR_TRIPS = 30  # So do pairs with fewer trips in all.
IPF_SWEEPS = 10
# A place had not opened, or has closed, if it has under this share of its flow in a first or last stretch of this many
# cycles or more. A weekend or a summer break is shorter.
STRAY_SHARE, MIN_SHUT_CYCLES = 0.002, 0.7


@dataclass(eq=False)
class Pattern(Stored):
    """The factors of a week, with its hours, or of a year. A pair's factor is origin's × destination's × its own.

    Attributes
    ----------
    phases : ndarray
        The ``month_of_year`` if it ``is_yearly``, and else the ``time_of_week``, of each row of the factors.
    keys, place_factors : dict of ndarray
        By side, the places and a column of factors for each.
    pairs : PairTable
        The largest pairs, each with its column in ``pair_factors``.
    shown : list of str
        The cycles that the pattern shows beyond doubt.
    """

    FILE_KEYS = file_keys("is_yearly phases keys place_factors pairs pair_factors shown")

    is_yearly: bool
    phases: np.ndarray
    keys: dict[str, np.ndarray]
    place_factors: dict[str, np.ndarray]
    pairs: PairTable
    pair_factors: np.ndarray
    shown: list[str]

    @classmethod
    def fit(cls, observed: list[PeriodFlows], cycles: Sequence[str], trust: np.ndarray, unit: float) -> Pattern:
        """Estimate the yearly cycle, or the shorter ones, from periods that each have some ``trust``."""
        is_yearly, snapshot = "yearly" in cycles, observed[-1].snapshot
        calendar, phase_of = _calendar(starts_of(observed), cycles, trust, unit), _phase_function(is_yearly)
        totals = np.array([period.flows.values.sum() for period in observed])[:, None]
        flows = {side: np.array([period.totals(side) for period in observed]) for side in SIDES}
        is_open = {side: _is_open(observed, side, flows[side], calendar) for side in SIDES}
        of_places = [calendar.ratios(flows[side], totals * is_open[side]) for side in SIDES]
        sums = sum_of_tables([period.flows for period in observed])
        origin, destination = _balanced(sums, of_places[0].factors, of_places[1].factors)

        largest = sums.select(np.sort(np.argsort(-sums.values, kind="stable")[: MAX_PAIR_CELLS // len(observed)]))
        largest, rows = largest.select(largest.values >= MIN_PAIR_TRIPS * unit), calendar.rows
        exposure = totals * (origin[rows] * is_open["origin"])[:, largest.i]
        exposure *= (destination[rows] * is_open["destination"])[:, largest.j]
        pairs = snapshot.pairs(largest)
        for row, period in zip(exposure, observed, strict=True):
            if len(period.unknown) or period.snapshot.only_pairs is not None:
                row *= period.usable_from_other_period(pairs)
        of_pairs = calendar.ratios(np.array([period.flows.at(largest.codes) for period in observed]), exposure)
        varies = (of_pairs.factors != 1).any(axis=0)
        return cls(
            is_yearly,
            phase_of(calendar.phases),
            {side: snapshot.side(side).keys for side in SIDES},
            {"origin": origin.astype(np.float32), "destination": destination.astype(np.float32)},
            replace(largest.select(varies), values=np.arange(varies.sum(), dtype=float)),
            of_pairs.factors[:, varies].astype(np.float32),
            sorted(set().union(*(each.shown for each in (*of_places, of_pairs)))),
        )

    def factors(self, snapshot: Snapshot) -> Predictor:
        """The factors of a snapshot's pairs. A new place, or a time that was never observed, has 1."""
        rows = np.flatnonzero(self.phases == _phase_function(self.is_yearly)(np.array(snapshot.start)))
        if not len(rows):
            return lambda pairs: np.ones(pairs.shape)
        positions = [snapshot.side(side).among(self.keys[side]) for side in SIDES]
        origin, destination = (
            np.append(self.place_factors[side][rows[0]], 1.0)[at] for side, at in zip(SIDES, positions, strict=True)
        )
        own = replace(self.pairs, values=self.pair_factors[rows[0]].astype(float)).renumbered(*positions)

        def factors(pairs: Pairs) -> np.ndarray:
            return np.asarray(origin[pairs.i] * destination[pairs.j] * pairs.lookup(own, 1.0))

        return factors


def _phase_function(is_yearly: bool) -> Callable[[np.ndarray], np.ndarray]:
    return month_of_year if is_yearly else time_of_week


def _calendar(starts: np.ndarray, cycles: Sequence[str], trust: np.ndarray, unit: float) -> Calendar:
    """Repeats are years or weeks, so that a slow change cannot pass for a cycle. With one weekend they are days."""
    if "yearly" in cycles:
        length, repeats, phases = (
            YEAR,
            (month_number(starts) - month_number(starts[0])) // 12,
            EPOCH + 31.0 * np.arange(12),
        )
    else:
        length, weeks = WEEK if "weekly" in cycles else DAY, (starts - 1) // WEEK
        repeats = weeks if len(np.unique(weeks[is_weekend(starts) > 0])) > 1 else starts // 1
        phases = whole_week(starts)
    weights = trust * 0.5 ** ((starts[-1] - starts) / (HALF_LIFE * max(length, WEEK)))
    phase_of, groupings = _phase_function("yearly" in cycles), groupings_of(cycles, usual_gap(starts))
    rows = np.searchsorted(phase_of(phases), phase_of(starts))
    return Calendar(starts, weights, repeats.astype(np.int64), length, groupings, phases, rows, unit)


def _is_open(observed: list[PeriodFlows], side: str, flows: np.ndarray, calendar: Calendar) -> np.ndarray:
    """By period and place, whether the place was open and observed."""
    is_open = np.array([period.snapshot.side(side).exists & ~period.unobserved_places(side) for period in observed])
    for order in (slice(None), slice(None, None, -1)):
        is_shut = np.cumsum(flows[order], axis=0) <= STRAY_SHARE * flows.sum(axis=0)
        days = is_shut.sum(axis=0) * usual_gap(calendar.starts)
        is_open[order] &= ~(is_shut & (days >= MIN_SHUT_CYCLES * calendar.length))
    return is_open


def _balanced(flows: PairTable, origin_ratios: np.ndarray, destination_ratios: np.ndarray) -> list[np.ndarray]:
    """For each phase (rows), the factors that change the places' totals of ``flows`` by these ratios.

    The ratios themselves would count twice what a pair's two ends share. This is iterative proportional fitting.
    """
    from scipy.sparse import csr_array

    matrix = csr_array((flows.values, flows.j, flows.starts), flows.shape)
    sent, received = origin_ratios * flows.by_origin(), destination_ratios * flows.by_destination()
    received *= sent.sum(axis=1, keepdims=True) / received.sum(axis=1, keepdims=True)
    origin = np.sqrt(origin_ratios)
    for _ in range(IPF_SWEEPS):
        destination = ratio(received, origin @ matrix, otherwise=1)
        origin = ratio(sent, destination @ matrix.T, otherwise=1)
    return [origin, destination]
