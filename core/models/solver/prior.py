"""A prediction that needs next to no data, and holds a fit in check where its own formula cannot be trusted.

The *prior* flow is  level[period] * O_i * D_j * guide(c_ij),  with the masses O and D and the guide of ``short_trips``.
A constrained place multiplies that by  r ** (n / (n + 1)),  where r is its observed over its prior flow on its n known
pairs. Half the least flow is added to both parts of r, so a place whose few known flows are all 0 keeps some flow.

A pair that was not in the fit stays within a factor of the prior in two cases.

- The fit has few *spare* pairs, which are those beyond the number of its parameters. It can then match them with any
  coefficients. The factor is ``TOLERANCE`` with none to spare, and doubles with every ``DOUBLING_PAIRS``.
- The model has no decay, and the trip is very short. The order of the distances cannot tell a place next door from
  one that is merely the nearest. The factor is ``TOLERANCE``.

Intrazonal pairs and remote destinations have their own terms, and stay out of all this.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data import SIDES, Pairs, PeriodFlows, Predictor, Snapshot, pair_codes, ratio, union
from ...stored import Stored, file_keys
from .decay import measured_cost
from .short_trips import TOLERANCE, ShortTrips

DOUBLING_PAIRS, ENOUGH_PAIRS = 10, 40  # With enough to spare, the fit stands alone.
VERY_SHORT = 0.1  # in typical trips


def log_masses(snapshot: Snapshot, period: int = 0) -> Predictor:
    """A function from pairs to log(O_i * D_j), which is alike for every ``period``."""
    origins, destinations = (np.log(snapshot.side(side).mass) for side in SIDES)
    return lambda pairs: origins[pairs.i] + destinations[pairs.j]


def spare_pairs(observed: list[PeriodFlows], parameters: int) -> int:
    """The known pairs beyond the ``parameters``, up to ``ENOUGH_PAIRS``. A pair counts once for all periods."""
    if max(len(period.flows) for period in observed) >= parameters + ENOUGH_PAIRS:  # This spares counting the zeros.
        return ENOUGH_PAIRS
    return int(np.clip(max(period.usable_count for period in observed) - parameters, 0, ENOUGH_PAIRS))


@dataclass(eq=False)
class Prior(Stored):
    """The rule of this module for one fit. Arrays are by side, in the order of ``keys``."""

    FILE_KEYS = file_keys("short_trips levels keys effects spare fitted very_short")

    short_trips: ShortTrips
    levels: np.ndarray  # by period: the logarithm of the level
    keys: dict[str, np.ndarray]
    effects: dict[str, np.ndarray]  # the logarithm of each place's own factor
    spare: int
    fitted: np.ndarray  # the codes of the pairs in the fit, if few are spare
    very_short: float  # the cost under which a trip is very short; 0 for a model with a decay

    @classmethod
    def of(
        cls, observed: list[PeriodFlows], short_trips: ShortTrips, constrained: list[str], spare: int, very_short: float
    ) -> Prior | None:
        """The prior of some periods' flows, or None if they are all intrazonal or remote."""
        flows, prior, counts = np.stack([_place_sums(period, short_trips) for period in observed], axis=1)
        if not flows.any():
            return None
        totals, count = flows.sum(axis=1), counts.max(axis=0)
        levels = np.where(totals > 0, ratio(totals, prior.sum(axis=1)), totals.sum() / prior.sum())
        half = min(period.flows.values.min(initial=np.inf) for period in observed) / 2
        keys = {side: observed[-1].snapshot.side(side).keys for side in SIDES}
        own = np.log((flows.sum(axis=0) + half) / (levels @ prior + half)) * count / (count + 1)
        by_side = zip(SIDES, np.split(own, [len(keys["origin"])]), strict=True)
        effects = {side: values * (side in constrained) for side, values in by_side}
        known = [codes for period in observed for codes in _known_codes(period)] if spare < ENOUGH_PAIRS else []
        fitted = union([np.empty(0, np.int64), *known])
        return cls(short_trips, np.log(levels), keys, effects, spare, fitted, very_short)

    def holding(
        self, log_flow: Predictor, snapshot: Snapshot, period: int, level: float, fitted_to: list[np.ndarray]
    ) -> Predictor:
        """``log_flow`` under the rule. It gives a new array of the logarithms of flows, less ``level``.

        ``fitted_to`` has the least cost that the fit saw from each origin, and then to each destination.
        """
        places = [(snapshot.side(side), self.keys[side], self.effects[side]) for side in SIDES]
        rows, columns = (np.log(each.mass) + each.align(keys, effects, 0.0) for each, keys, effects in places)
        row_in_fit, column_in_fit = (each.among(keys) for each, keys, _ in places)
        has_few, width = self.spare < ENOUGH_PAIRS, len(self.keys["destination"])

        def held(pairs: Pairs) -> np.ndarray:
            values, costs = log_flow(pairs), measured_cost(pairs)
            is_checked = pairs.valid if has_few else costs < self.very_short
            at = np.flatnonzero(is_checked & ~pairs.intrazonal & ~pairs.remote)
            (i, j), cost = pairs.ends(at), costs.take(at)
            reach = np.full(len(at), np.inf)
            if has_few:
                codes = pair_codes(row_in_fit[i], column_in_fit[j], width)
                is_new = (row_in_fit[i] < 0) | (column_in_fit[j] < 0) | ~np.isin(codes, self.fitted)
                reach[is_new] = np.log(TOLERANCE * 2 ** (self.spare / DOUBLING_PAIRS))
            reach[cost < np.minimum(self.very_short, np.maximum(fitted_to[0][i], fitted_to[1][j]))] = np.log(TOLERANCE)
            prior = self.levels[period] - level + rows[i] + columns[j] + self.short_trips.log_guide(cost)
            values.flat[at] = np.clip(values.take(at), prior - reach, prior + reach)
            return values

        return held


def _known_codes(period: PeriodFlows) -> list[np.ndarray]:
    return list(period.snapshot.map(lambda pairs: pairs.codes[period.usable(pairs)]))


def _place_sums(period: PeriodFlows, short_trips: ShortTrips) -> np.ndarray:
    """Rows of observed flow, prior flow at a level of 1, and known pairs, for the origins and then the destinations."""
    masses = log_masses(period.snapshot)

    def of_block(pairs: Pairs) -> np.ndarray:
        known = period.usable(pairs) & ~pairs.intrazonal & ~pairs.remote
        prior = np.exp(masses(pairs) + short_trips.log_guide(measured_cost(pairs)))
        values = (np.where(known, each, 0.0) for each in (pairs.lookup(period.flows), prior, 1.0))
        return np.array([np.r_[pairs.by_origin(each), pairs.by_destination(each)] for each in values])

    return np.asarray(sum(period.snapshot.map(of_block)))
