"""The growth of places' masses, as far as it can foretell a change in their flow. All growth is in logs."""

import numpy as np

from ...data import PairTable, Places, ratio

MIN_PLACES = 10  # to take a correlation from
CORRELATION_POWER = 4  # It is high, so that only a strong correlation discounts the growth much.


def unexplained_change(totals: np.ndarray, places: list[Places]) -> np.ndarray:
    """The change in log(total / mass) into each period (rows) at each place (columns). The first is a change from 0."""
    flow_per_mass = np.where(totals > 0, totals, np.nan) / [period.mass for period in places]
    return np.diff(np.log(flow_per_mass), axis=0, prepend=0)


def mass_growth(before: Places, now: Places, unexplained: np.ndarray) -> np.ndarray:
    """log(mass now / mass before) for each place of ``before``, or 0 where either mass is zero or empty.

    Some masses only follow the flows: last year's total, used as a mass, grows by what the flow grew a year earlier,
    and says nothing of the next change. Such growth correlates with ``unexplained``, the ``unexplained_change`` into
    the period ``before``. So where that correlation r is positive, all growth is multiplied by 1 - r⁴.
    """
    mass_now = before.align(now.keys, np.where(now.exists, now.raw_mass, np.nan))
    has_both = (mass_now > 0) & (before.raw_mass > 0) & before.exists
    growth = np.log(np.where(has_both, mass_now, 1.0) / np.where(has_both, before.raw_mass, 1.0))
    compared = np.array([growth, unexplained])[:, has_both & np.isfinite(unexplained)]
    if compared.shape[1] < MIN_PLACES or compared.std(axis=1).min() < 1e-9:
        return growth
    return growth * (1 - max(np.corrcoef(compared)[0, 1], 0) ** CORRELATION_POWER)


def with_catchments(growth: np.ndarray, origin_growth: np.ndarray, flows: PairTable) -> np.ndarray:
    """The destinations' ``growth``, in which one whose own mass says nothing grows with the origins that it serves.

    Those are weighted by their ``flows`` to it. Their growth is net of that of all origins, since it moves a share.
    """
    before, grown = (
        np.bincount(flows.j, flows.values * factor, len(growth)) for factor in (1, np.exp(origin_growth)[flows.i])
    )
    return np.where(growth == 0, np.log(ratio(grown / grown.sum(), before / before.sum(), otherwise=1)), growth)


def overall_growth(totals: np.ndarray, growth: np.ndarray) -> np.ndarray:
    """The growth of all places together, each weighted by its total flow, as an array of one value."""
    weights = np.nan_to_num(totals)
    return np.log([np.average(np.exp(growth), weights=weights) if weights.any() else 1.0])
