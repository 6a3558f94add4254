"""What a fit has seen, and so how far its formula can be trusted for other places and pairs.

A log-linear model has no bounds: a little beyond its data it can be wrong by orders of magnitude. Five rules hold it
back. None of them changes the prediction for a pair that a Poisson fit used.

- The decay of a short trip follows ``short_trips``.
- A coefficient applies up to ``REACH`` times the width of its term's fitted range beyond that range. Further out, flow
  is in proportion to a mass, and does not respond to any other term. Where a side has no more places than its terms
  and a level can match exactly, their coefficients apply only within the range.
- The exponent of a mass that few places gave may be anything. For an unseen place it is kept to ``USUAL_EXPONENTS``.
- Where the fit has few pairs to spare, other pairs stay near the simple model of ``prior``.
- A place's flows stay under its ceiling, as ``ceilings`` describes.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...data import SIDES, Pairs, PeriodFlows, Predictor, Snapshot
from ...stored import Stored, file_keys
from .blocks import PairBlock, PeriodGroup
from .ceilings import Ceilings, held_under
from .decay import DECAY_TERMS, POWER, DecayCurve, measured_cost
from .design import Design
from .families import LogNormal, Poisson
from .prior import Prior
from .short_trips import ShortTrips
from .solver import Solver
from .terms import Terms

REACH = 0.5
USUAL_EXPONENTS = 0.0, 1.5
MIN_SPARE_PLACES = 5  # A side has few places if it has not this many more than its terms and a level.
MAX_LOG_FLOW = 200.0  # Where there are no ceilings, this one keeps a wild extrapolation finite.
FAR = 1e300  # the cost of reaching a remote destination, in the search for least costs
ROUNDING = 1e-9  # the relative error of a cost that comes back from its logarithm


@dataclass(eq=False)
class Support(Stored):
    """The limits of one fit. With the defaults there are none. Arrays are by side, in the order of ``keys``."""

    FILE_KEYS = file_keys("ranges doubtful_masses keys fitted_to short_trips prior ceilings")

    ranges: dict[str, list[float]] = field(default_factory=dict)  # by term: where its coefficient applies
    doubtful_masses: list[str] = field(default_factory=list)  # the terms of the masses of sides with few places
    keys: dict[str, np.ndarray] = field(default_factory=dict)
    fitted_to: dict[str, np.ndarray] = field(default_factory=dict)  # each place's least cost in the fit, as in _Survey
    short_trips: ShortTrips | None = None
    prior: Prior | None = None
    ceilings: list[Ceilings] = field(default_factory=list)

    @classmethod
    def of(cls, observed: list[PeriodFlows], terms: Terms, solver: Solver, typical: float) -> Support:
        """The limits of the fit of ``solver``, whose typical trip is ``typical``.

        ``terms`` includes those that its effects absorb. The guide of ``short_trips`` and the ``prior`` need the whole
        model, so ``LogLinear`` fills them in.
        """
        design = solver.design
        support, seen, snapshots = cls(), _survey(design), [period.snapshot for period in observed]
        masses = [np.array([snapshot.side(side).mass for snapshot in snapshots]) for side in SIDES]
        used = [has_data & [each.side(side).exists for each in snapshots] for side, has_data in zip(SIDES, seen.places)]
        for index, side in enumerate(SIDES):
            values = np.hstack([terms.place_values(each, side)[:, at] for each, at in zip(snapshots, used[index])])
            spare = used[index].any(axis=0).sum() - len(values) - 1
            for name, row in zip(terms.of_side(side), values, strict=True):
                support.ranges[name] = _widened(row.min(), row.max(), REACH if spare > 0 else 0.0)
                if name in terms.masses and spare < MIN_SPARE_PLACES:
                    support.doubtful_masses.append(name)
            support.keys[side], support.fitted_to[side] = snapshots[-1].side(side).keys, seen.least_costs[index]
            if isinstance(solver.family, LogNormal):  # It leaves out the zeros, but their places are not unseen.
                has_data = np.any([period.places_with_data(side) for period in observed], axis=0)
                np.minimum(support.fitted_to[side], FAR, out=support.fitted_to[side], where=has_data)
            if side == "origin" or design.has_effects[index]:
                fitted = solver.state.hessian.weights[index] if isinstance(solver.family, Poisson) else 0.0
                rates = design.totals[index] / masses[index], fitted / masses[index]
                other_mass = float((masses[1 - index] * used[1 - index]).sum(axis=1).max())
                support.ceilings.append(
                    Ceilings.of(side, support.keys[side], *rates, used[index].any(axis=0), other_mass)
                )
        support.ranges |= {name: _widened(*ends) for name, ends in seen.pair_ranges.items()}
        if (shortest := seen.least_costs[0].min()) < FAR:
            has_decay = any(name in DECAY_TERMS for name in design.groups[0].terms)
            support.short_trips = ShortTrips(DecayCurve(), typical * has_decay, float(shortest), seen.has_zero)
        return support

    def within_range(self, name: str, values: np.ndarray) -> np.ndarray:
        """A term's values, brought into the range where its coefficient applies."""
        if name not in self.ranges:
            return values
        low, high = self.ranges[name]
        return np.clip(values, low, high)

    def place_part(self, terms: Terms, coefficients: np.ndarray, snapshot: Snapshot, side: str) -> np.ndarray:
        """By place, the sum of one side's ``terms`` times their ``coefficients``."""
        values = terms.place_values(snapshot, side)
        part = np.zeros(values.shape[1])
        for name, coefficient, row in zip(terms.of_side(side), coefficients, values, strict=True):
            within = self.within_range(name, row)
            if name in terms.masses:
                part += row - within
            if name in self.doubtful_masses:  # The line turns about the middle of the range.
                turn = np.clip(coefficient, *USUAL_EXPONENTS) - coefficient
                part += np.where(self.unseen(snapshot, side), turn * (within - np.mean(self.ranges[name])), 0.0)
            row[:] = within
        return coefficients @ values + part

    def unseen(self, snapshot: Snapshot, side: str) -> np.ndarray:
        """Which of a snapshot's places exist, and had no pair in the fit."""
        return np.isinf(self.least_costs(snapshot, side)) & snapshot.side(side).exists

    def least_costs(self, snapshot: Snapshot, side: str) -> np.ndarray:
        """``fitted_to`` for the places of a snapshot."""
        return snapshot.side(side).align(self.keys[side], self.fitted_to[side], np.inf)

    def under_ceilings(self, log_flow: Predictor, snapshot: Snapshot, level: float) -> Predictor:
        """``log_flow``, which gives a new array of the logarithms of flows, held under the ceilings."""
        if not self.ceilings:
            return lambda pairs: np.minimum(log_flow(pairs), MAX_LOG_FLOW)
        unseen = {side: self.unseen(snapshot, side) for side in SIDES}
        return held_under(self.ceilings, log_flow, snapshot, unseen, level)


def _widened(low: float, high: float, reach: float = REACH) -> list[float]:
    return [float(low - reach * (high - low)), float(high + reach * (high - low))]


class _Survey(NamedTuple):
    """What the usable pairs of a design cover."""

    places: list[np.ndarray]  # by side, period and place: whether it has such a pair
    least_costs: list[np.ndarray]  # by side and place: ``FAR`` to a remote destination, and infinite with no pair
    pair_ranges: dict[str, tuple[float, float]]  # by attribute of pairs: its least and greatest value
    has_zero: bool  # whether the two ends of a pair are on one spot


def _survey(design: Design) -> _Survey:
    terms = design.groups[0].terms
    names = [name for name in terms if name not in (*DECAY_TERMS, "intrazonal")]
    places = [np.zeros(active.shape, bool) for active in design.active]
    least_costs = [np.full(active.shape[1], np.inf) for active in design.active]
    lows, highs, has_zero = np.full(len(names), np.inf), np.full(len(names), -np.inf), False

    def work(group: PeriodGroup, block: PairBlock) -> tuple:
        attributes = [block.z[terms.index(name)] for name in names]
        ends = [[-_greatest(block, -1.0 * each), _greatest(block, 1.0 * each)] for each in attributes]
        least = _least_costs(group, block)
        return group.periods, block, least, np.reshape(ends, (-1, 2)), _has_zero(group, block, least[0])

    for periods, block, least, ends, zero in design.map(work):
        for side in (0, 1):
            span = block.span(side)
            places[side][periods, span] |= np.isfinite(least[side])
            least_costs[side][span] = np.minimum(least_costs[side][span], least[side])
        lows, highs, has_zero = np.minimum(lows, ends[:, 0]), np.maximum(highs, ends[:, 1]), has_zero or zero
    return _Survey(places, least_costs, dict(zip(names, zip(lows, highs, strict=True), strict=True)), has_zero)


def _greatest(block: PairBlock, values: np.ndarray) -> float:
    """The greatest of ``values`` on a usable pair. They are overwritten."""
    return float(block.fill_unusable(values, -np.inf).max(initial=-np.inf))


def _least_costs(group: PeriodGroup, block: PairBlock) -> list[np.ndarray]:
    """By side, the least cost of each place in a block. A decay term gives it, and spares measuring the pairs again."""
    snapshot, term = group.observed.snapshot, next(iter(group.terms), None)
    if term in DECAY_TERMS:
        nearness = -block.z[0]
    else:
        nearness = -Pairs(snapshot, block.i + block.rows.start, block.j, block.rows if block.is_grid else None).distance
    if snapshot.destinations.remote.any():
        nearness = np.where(snapshot.destinations.remote[block.j], -FAR, nearness)
    block.fill_unusable(nearness, -np.inf)
    least = [-block.maxima(side, nearness) for side in (0, 1)]
    for costs in least if term == POWER else ():
        costs[costs < FAR] = np.maximum(np.exp(costs[costs < FAR]) - group.shift, 0.0)
    return least


def _has_zero(group: PeriodGroup, block: PairBlock, least_costs: np.ndarray) -> bool:
    """Whether a usable pair of a block has both ends on one spot. Its origins' ``least_costs`` mostly rule that out."""
    snapshot = group.observed.snapshot
    if not (least_costs <= snapshot.travel_costs.stand_in()[block.rows] * (1 + ROUNDING)).any():
        return False
    pairs = snapshot.block(block.rows)
    return bool(((measured_cost(pairs) == 0) & group.observed.usable(pairs)).any())
