"""The range of each place's total in a scenario."""

from __future__ import annotations

import numpy as np

from ...data import ratio
from ...intervals.bounds import Intervals
from ...intervals.quantiles import Bounds
from ...whatif.capacity import Placement
from ...whatif.edited_flows import EditedFlows
from ...whatif.sums import sums_by


def total_ranges(
    edited: EditedFlows, intervals: Intervals, side: str, predicted: np.ndarray, change: np.ndarray
) -> Bounds:
    """The bounds for the places that are new or whose total changes, and NaN for the others. A closed one has 0.

    A new place has the errors of held-out places. Any other has three errors, which are added as independent ones: that
    of a forecast of its total; that of its change, which is taken to be as far off as the total of a new place; and
    that of the strength of substitution.
    """
    places = edited.edits.sides[side]
    lower, upper = intervals.totals(side, predicted)
    if_small, if_large = _size_factors(edited, side, intervals.level)
    excess = edited.excess if side == "destination" else 1.0  # A full site errs as its unlimited flow does.
    new_lower, new_upper = np.array(intervals.totals(side, predicted * excess)) / excess
    new_bounds = new_lower * if_small, np.minimum(new_upper * if_large, _most_drawn(edited, side, predicted))

    # The changes add up to what the edited places draw or drew, so they share that total's relative error.
    moved = np.full(1, max(change[change > 0].sum(), -change[change < 0].sum()))
    least, most = ratio(intervals.of_new_places("destination", moved), moved, otherwise=1)
    least, most = least * if_small.min(), most * if_large.max()
    smaller, larger = np.abs(change) * (1 - least), np.abs(change) * (most - 1)
    margins = np.where(change > 0, [smaller, larger], [larger, smaller])
    of_forecast = np.array([predicted - lower, upper - predicted])
    of_strength = edited.doubt[side] + (predicted * edited.size_doubt if side == "destination" else 0.0)
    below, above = np.sqrt(np.square(margins) + np.square(of_forecast) + np.square(of_strength))
    bounds = np.where(places.new, new_bounds, [np.maximum(predicted - below, 0), predicted + above])
    lower, upper = np.where(places.new | (change != 0), bounds, np.nan)
    return np.where(places.gone, 0.0, lower), np.where(places.gone, 0.0, upper)


def _most_drawn(edited: EditedFlows, side: str, predicted: np.ndarray) -> np.ndarray:
    """The flow that a new place would have if it drew all that is in its reach. A new home has no such limit."""
    if side == "origin" or not edited.edits.destinations.new.any():
        return np.full(len(predicted), predicted.sum() if edited.substitution.stations else np.inf)
    (in_reach,) = sums_by(side, edited.snapshot, lambda pairs: [pairs.valid * edited.totals[pairs.i]])
    growth = max(ratio(predicted.sum(), edited.totals.sum(), otherwise=1), 1)  # to meet given totals
    return np.asarray(np.maximum(in_reach * growth, predicted))


def within_limits(bounds: Bounds, placement: Placement, predicted: np.ndarray) -> Bounds:
    """The destinations' ``bounds`` under their capacities. One that turns flow away may stay full with less.

    That does not hold for a segment, whose ``predicted`` flow is only a part of the load: others would take its room.
    """
    lower, upper = bounds
    is_whole = np.isclose(predicted, placement.load)
    lower = lower * np.maximum(ratio(placement.demand * is_whole, placement.load, otherwise=1), 1)
    limit = np.nan_to_num(placement.capacity, nan=np.inf)
    return np.minimum(lower, np.minimum(predicted, limit)), np.minimum(upper, limit)


def _size_factors(edited: EditedFlows, side: str, level: float) -> Bounds:
    """For a new place with an empty mass, its pull at a small and a large mass over that at the median. Else 1."""
    places = edited.edits.sides[side]
    known = places.before.raw_mass[places.before.exists & (places.before.raw_mass > 0)]
    is_unsized = places.new & np.isnan(places.after.raw_mass)
    if places.after.mass_name is None or not len(known) or not is_unsized.any():
        return np.ones(len(is_unsized)), np.ones(len(is_unsized))
    exponent = edited.pull_model.exponent_of(side)
    if side == "destination" or edited.substitution.stations:
        exponent += edited.baseline.site_rule(side).mass_correction
    small, large = (np.quantile(known, [[0.5 - level / 2], [0.5 + level / 2]]) / places.after.mass) ** exponent
    return np.where(is_unsized, np.minimum(small, 1), 1), np.where(is_unsized, np.maximum(large, 1), 1)
