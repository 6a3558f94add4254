"""One side's fitted place effects, and what they imply for other places and periods."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...data import PeriodFlows, Places, Snapshot
from ...stored import Stored, file_keys
from .support import Support
from .terms import Terms

MAX_STEPS, MAX_MOVE, MOVE_TOLERANCE = 200, 10, 1e-8  # of _regress, where a move is a change in a linear predictor
CONSTANT_SHARE, RANK_TOLERANCE = 1e-9, 1e-6  # below these a term counts as constant, or as collinear
ROUNDING, MIN_GAIN = 1e-12, 1e-16  # for a unit of flow


@dataclass(eq=False)
class Effects(Stored):
    """One side's effects, split so that they extend to places that the fit has not seen.

    effect[t, i] = levels[t] + weights . (the terms of place i) + residuals[t, i]

    A place that was not seen in the fit gets a residual of 0, and so the effect that its mass and attributes imply.
    """

    FILE_KEYS = file_keys("side keys terms levels weights residuals rates")

    side: str
    keys: np.ndarray
    terms: Terms
    levels: np.ndarray  # by period
    weights: np.ndarray  # by term
    residuals: np.ndarray  # period by place: -inf where a place had no flow, NaN where it was not seen
    rates: np.ndarray  # each place's last known total for a unit of its mass; NaN where there is none

    @classmethod
    def fit(cls, side: str, observed: list[PeriodFlows], terms: Terms, effects: np.ndarray, totals: np.ndarray) -> Self:
        """Split the solver's ``effects`` (-inf with no flow), given the ``totals``. Both are by period and place.

        The ``rates`` are left empty. They need the whole model's predictions, so ``LogLinear`` fills them in.
        """
        values = np.stack([terms.place_values(period.snapshot, side) for period in observed], axis=1)
        levels, weights = _regress(values, effects, totals)
        residuals = effects - levels[:, None] - np.einsum("k,ktn->tn", weights, values)
        for period, row, sums in zip(observed, residuals, totals, strict=True):
            exists = period.snapshot.side(side).exists
            seen = exists if (sums > 0)[exists].all() or _knows_every_pair(period) else period.places_with_data(side)
            row[~seen] = np.nan
        keys = observed[-1].snapshot.side(side).keys
        return cls(side, keys, terms, levels, weights, residuals, np.full(len(keys), np.nan))

    def values(self, snapshot: Snapshot, period: int, support: Support) -> np.ndarray:
        """The effects of a snapshot's places at the level of one fitted period."""
        residuals = snapshot.side(self.side).align(self.keys, self.residuals[period])
        implied = self.levels[period] + support.place_part(self.terms, self.weights, snapshot, self.side)
        return implied + np.where(np.isnan(residuals), 0.0, residuals)

    def totals(self, places: Places) -> np.ndarray:
        """The last known totals times the change in mass; NaN for a place with none."""
        return places.align(self.keys, self.rates) * places.mass


def _knows_every_pair(observed: PeriodFlows) -> bool:
    """Whether every pair is in reach and known, which spares a pass to find the places that were seen."""
    travel_costs = observed.snapshot.travel_costs
    all_in_reach = travel_costs.cutoff is None and travel_costs.costs is None
    return all_in_reach and observed.is_whole and observed.snapshot.only_pairs is None


def _regress(values: np.ndarray, effects: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A level for each period and a weight for each term, such that implied effects would give the right totals.

    It is a Poisson regression of the totals, with each place's total at an effect of 0 as the offset. The levels have
    a closed form. The weights are found by Newton's method with step halving, on terms that are centred in each period
    and scaled to at most 1.
    """
    used = np.isfinite(effects)
    periods = used.any(axis=1)
    offsets = np.where(used, np.log(np.where(used, totals, 1.0)) - np.where(used, effects, 0.0), -np.inf)[periods]
    flows, values = np.where(used, totals, 0.0)[periods], values[:, periods]
    sums = flows.sum(axis=1)
    centres = np.einsum("ktn,tn->kt", values, flows) / sums
    centred = values - centres[:, :, None]
    sizes = np.abs(centred * used[periods]).max(axis=(1, 2), initial=0)
    sizes = np.where(sizes > CONSTANT_SHARE * np.abs(centres).max(axis=1, initial=0), sizes, np.inf)
    centred /= sizes[:, None, None]

    def profile(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each place's share of its period's flow, and the best levels. The likelihood rises with levels @ sums."""
        eta = offsets + np.einsum("k,ktn->tn", weights, centred)
        top = eta.max(axis=1)
        shares = np.exp(eta - top[:, None])
        return shares / shares.sum(axis=1, keepdims=True), np.log(sums / shares.sum(axis=1)) - top

    # Least squares on the effects is close to the answer.
    roots = np.sqrt(flows)
    target = (np.where(used, effects, 0.0)[periods] * roots).ravel()
    weights = np.linalg.lstsq((centred * roots).reshape(len(values), roots.size).T, target, RANK_TOLERANCE)[0]
    shares, best = profile(weights)
    for _ in range(MAX_STEPS):
        means = np.einsum("ktn,tn->kt", centred, shares)
        weighted = ((centred - means[:, :, None]) * np.sqrt(shares * sums[:, None])).reshape(len(weights), shares.size)
        curvature = weighted @ weighted.T + ROUNDING * sums.sum() * np.eye(len(weights))
        step = -np.linalg.solve(curvature, means @ sums)
        move = np.abs(step).max(initial=0)
        if move < MOVE_TOLERANCE or -step @ means @ sums < MIN_GAIN * sums.sum():
            break
        step *= min(1.0, MAX_MOVE / move)
        while (trial := profile(weights + step))[1] @ sums < (best - ROUNDING) @ sums and np.abs(step).max() > ROUNDING:
            step /= 2
        weights, (shares, best) = weights + step, trial
    levels = np.full(len(periods), np.nan)
    levels[periods] = best - (weights / sizes) @ centres
    # A period with no flow takes the level of the nearest before it.
    nearest = np.maximum.accumulate(np.where(periods, np.arange(len(periods)), periods.argmax()))
    return levels[nearest], weights / sizes
