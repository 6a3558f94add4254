"""What a fit has seen, and so how far its formula can be trusted for other places and pairs.

A log-linear model has no bounds: a little beyond its data it can be wrong by orders of magnitude. Three rules hold it
back. None of them changes the prediction for a pair that a Poisson fit used.

- The decay of a short trip follows ``short_trips``.
- A coefficient applies up to ``REACH`` times the width of its term's fitted range beyond that range. Further out, flow
  is in proportion to a mass, and does not respond to any other term.
- No pair's flow is over ``MARGIN`` times the total that its origin can be expected to have, nor that of a constrained
  destination. That ceiling is raised in proportion if the pair's other end outweighs all fitted places together.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import SIDES, Pairs, PeriodFlows, Predictor, Snapshot
from ...stored import Stored, file_keys
from .decay import DECAY_TERMS, DecayCurve, decay_cost, measured_cost
from .design import Design
from .estimation import typical_trip
from .families import Poisson
from .short_trips import ShortTrips
from .solver import Solver
from .terms import Terms, pair_values

REACH = 0.5
MARGIN = 2.0
# Some of a place's flow may be unknown, so its total may be as high, for its mass, as this quantile of all places'.
HIGH_RATE = 0.9
# In typical trips. A model with no decay, which knows only the order of the distances, already favours the nearest
# places. So its anchor is lower, and the rule is only for trips that are far shorter than any such order could tell.
RANK_ANCHOR, RANK_LIMIT = 0.4, 0.05
FAR = 1e300  # the cost of reaching a remote destination, in the search for least costs


@dataclass(eq=False)
class Support(Stored):
    """The limits of one fit. With the defaults there are none. Arrays are by side, in the order of ``keys``."""

    FILE_KEYS = file_keys("ranges keys rates new_rates total_masses fitted_to short_trips")

    ranges: dict[str, list[float]] = field(default_factory=dict)  # by term: where its coefficient applies
    keys: dict[str, np.ndarray] = field(default_factory=dict)
    rates: dict[str, np.ndarray] = field(default_factory=dict)  # the greatest flow of a pair, for a unit of mass
    new_rates: dict[str, float] = field(default_factory=dict)  # the same for a place that the fit did not list
    total_masses: dict[str, float] = field(default_factory=dict)  # of the places in the fit
    fitted_to: dict[str, np.ndarray] = field(default_factory=dict)  # each place's least cost in the fit, or infinity
    short_trips: ShortTrips | None = None

    @classmethod
    def of(cls, observed: list[PeriodFlows], terms: Terms, solver: Solver, guide: DecayCurve) -> Support:
        """The limits of the fit of ``solver``. ``terms`` includes those that its effects absorb.

        ``guide`` is as in ``short_trips``.
        """
        design = solver.design
        support, seen = cls(), _survey(design)
        for index, side in enumerate(SIDES):
            snapshots = [period.snapshot for period in observed]
            used = seen.places[index] & [snapshot.side(side).exists for snapshot in snapshots]
            values = np.concatenate(
                [terms.place_values(each, side)[:, at] for each, at in zip(snapshots, used)], axis=1
            )
            support.ranges |= {name: _widened(row.min(), row.max()) for name, row in zip(terms.of_side(side), values)}
            support.keys[side], support.fitted_to[side] = snapshots[-1].side(side).keys, seen.least_costs[index]
            masses = np.array([snapshot.side(side).mass for snapshot in snapshots])
            support.total_masses[side] = float((masses * used).sum(axis=1).max())
            if side == "origin" or design.has_effects[index]:
                fitted = solver.state.hessian.weights[index] if isinstance(solver.family, Poisson) else 0.0
                rates = np.fmax(design.totals[index], fitted) / masses
                high = float(np.quantile(rates[design.totals[index] > 0], HIGH_RATE, method="higher"))
                support.rates[side], support.new_rates[side] = MARGIN * rates.max(axis=0, initial=high), MARGIN * high
        support.ranges |= {name: _widened(*ends) for name, ends in seen.pair_ranges.items()}
        if np.isfinite(shortest := seen.least_costs[0].min()):
            typical = typical_trip(observed)
            has_decay = any(name in DECAY_TERMS for name in design.groups[0].terms)
            anchor, limit = (typical, typical) if has_decay else (RANK_ANCHOR * typical, RANK_LIMIT * typical)
            support.short_trips = ShortTrips(guide, anchor, limit, float(shortest), seen.has_zero)
        return support

    def within_range(self, name: str, values: np.ndarray) -> np.ndarray:
        """A term's values, brought into the range where its coefficient applies."""
        return np.clip(values, *self.ranges[name]) if name in self.ranges else values

    def place_part(self, terms: Terms, coefficients: np.ndarray, snapshot: Snapshot, side: str) -> np.ndarray:
        """By place, the sum of one side's ``terms`` times their ``coefficients``."""
        values = terms.place_values(snapshot, side)
        beyond = np.zeros(values.shape[1])
        for name, row in zip(terms.of_side(side), values, strict=True):
            within = self.within_range(name, row)
            if name in terms.masses:
                beyond += row - within
            row[:] = within
        return coefficients @ values + beyond

    def log_ceilings(self, snapshot: Snapshot) -> list[Predictor]:
        """For each side that has a ceiling, a function from pairs to the logarithm of their greatest flow."""
        return [self._log_ceiling(snapshot, *sides) for sides in (SIDES, SIDES[::-1]) if sides[0] in self.rates]

    def _log_ceiling(self, snapshot: Snapshot, side: str, other: str) -> Predictor:
        own = np.log(self._aligned(snapshot, side, self.rates[side], self.new_rates[side]) * snapshot.side(side).mass)
        raised = np.log(np.maximum(snapshot.side(other).mass / self.total_masses[other], 1.0))
        if raised.any():
            return lambda pairs: own[pairs.end(side)] + raised[pairs.end(other)]
        return lambda pairs: own[pairs.end(side)]

    def least_costs(self, snapshot: Snapshot, side: str) -> np.ndarray:
        """``fitted_to`` for the places of a snapshot."""
        return self._aligned(snapshot, side, self.fitted_to[side], np.inf)

    def _aligned(self, snapshot: Snapshot, side: str, values: np.ndarray, new: float) -> np.ndarray:
        return snapshot.side(side).align(self.keys[side], values, new)


def _widened(low: float, high: float) -> list[float]:
    return [float(low - REACH * (high - low)), float(high + REACH * (high - low))]


class _Survey(NamedTuple):
    """What the usable pairs of a design cover."""

    places: list[np.ndarray]  # by side, period and place: whether it has such a pair
    least_costs: list[np.ndarray]  # by side and place, leaving out remote destinations
    pair_ranges: dict[str, tuple[float, float]]  # by attribute of pairs: its least and greatest value
    has_zero: bool  # whether the two ends of a pair are on one spot


def _survey(design: Design) -> _Survey:
    names = [name for name in design.groups[0].terms if name not in (*DECAY_TERMS, "intrazonal")]
    places = [np.zeros(active.shape, bool) for active in design.active]
    least_costs = [np.full(active.shape[1], np.inf) for active in design.active]
    lows, highs, has_zero = np.full(len(names), np.inf), np.full(len(names), -np.inf), False

    def work(observed: PeriodFlows, pairs: Pairs) -> tuple:
        usable = observed.usable(pairs)
        costs = np.where(usable, decay_cost(pairs, design.shift), np.inf)
        if pairs.snapshot.destinations.remote.any():
            costs[pairs.remote & usable] = FAR
        attributes = [pair_values(name, pairs) for name in names]
        ends = [
            [each.min(where=usable, initial=np.inf), each.max(where=usable, initial=-np.inf)] for each in attributes
        ]
        least = [_minima(pairs, side, costs) for side in SIDES]
        may_have_zero = (least[0] <= pairs.snapshot.travel_costs.stand_in()).any()  # This spares most blocks a search.
        return least, np.reshape(ends, (-1, 2)), bool(may_have_zero and ((measured_cost(pairs) == 0) & usable).any())

    for group in design.groups:
        for least, ends, zero in group.observed.snapshot.map(partial(work, group.observed)):
            for side in (0, 1):
                places[side][group.periods] |= np.isfinite(least[side])
                np.minimum(least_costs[side], least[side], out=least_costs[side])
            lows, highs, has_zero = np.minimum(lows, ends[:, 0]), np.maximum(highs, ends[:, 1]), has_zero or zero
    least_costs = [np.where(costs < FAR, costs, np.inf) for costs in least_costs]
    return _Survey(places, least_costs, dict(zip(names, zip(lows, highs, strict=True), strict=True)), has_zero)


def _minima(pairs: Pairs, side: str, values: np.ndarray) -> np.ndarray:
    """The least of a block's values for each of the snapshot's places on one side."""
    least = np.full(len(pairs.snapshot.side(side)), np.inf)
    if pairs.is_grid:
        least[pairs.end(side).ravel()] = values.min(axis=int(side == "origin"))
    else:
        np.minimum.at(least, pairs.end(side), values)
    return least
