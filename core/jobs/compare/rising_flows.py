"""Finds fits in which flows rise with distance or cost, which nearly always means a fault in the data."""

from collections.abc import Mapping

import numpy as np

from ...data import PeriodFlows
from ...fitting import Model
from ...models.gravity import Gravity
from ...report.text import listed

_TYPICAL_TRIPS = [0.1, 0.9]  # the quantiles of the observed pairs' distances between which a decay is judged
_ROUNDING = 1e-6  # of the logarithm of a flow


def rising_flows_warning(fits: Mapping[str, Model], last: PeriodFlows) -> str | None:
    """A warning with the likely causes, if any of the ``fits`` holds a gravity model with a positive decay."""
    lengths = last.snapshot.pairs(last.flows).trip_length
    if np.isnan(lengths).all():
        return None
    short_and_long = np.nanquantile(lengths, _TYPICAL_TRIPS)

    def rises(model: Model) -> bool:
        curves = (part.decay_curve() for part in model.parts() if isinstance(part, Gravity) and part.is_fitted)
        return any(np.diff(curve.log(short_and_long)) > _ROUNDING for curve in curves)

    names = [name for name, model in fits.items() if rises(model)]
    if not names:
        return None
    what, causes = "distance", "wrong positions, ids that match the wrong places"
    if last.snapshot.travel_costs.costs is not None:
        what, causes = "cost", "a COST_VALUE that is no cost, such as a speed, a number that stands for no route"
    return (
        f"Flows rise with {what} in the fit of {listed(names)}, where they nearly always fall. The likely causes are "
        f"{causes}, flows from a sample that leaves out short trips, or distant places that draw more than their mass "
        "says. Check those before you use the result."
    )
