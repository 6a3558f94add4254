"""How far a count may move from one period to the next by chance alone."""

import numpy as np

from .changes import Outcomes
from .quantiles import NORMAL, Bounds

TYPICAL_QUANTILE = 0.25  # It is below the median, since a test's sample of pairs favours large predictions.


def flow_unit(flows: np.ndarray) -> float:
    """The least step between flows, which is 1 for most counts, and next to nothing for money."""
    return float(np.diff(np.unique(np.append(flows, 0))).min())


def missed_flow(held_out: list[Outcomes]) -> float:
    """A model's typical prediction for the ``held_out`` pairs that had the least flow, which is mostly none.

    It is next to nothing in a sparse matrix. In a full one, a pair with no flow was unlucky, or its count is hidden.
    """
    predicted, observed = Outcomes.joined(held_out)
    least = observed.min()
    return max(float(np.quantile(predicted[observed == least], TYPICAL_QUANTILE) - least), 0.0)


def chance_bounds(flows: np.ndarray, unit: float, level: float) -> Bounds:
    """The bounds of a second Poisson count of ``unit``, with the same mean as the one that gave each of ``flows``.

    The square root of such a count has a variance of about unit / 4, whatever its mean. So with z the normal quantile::

        bounds = (sqrt(flow) ± z × sqrt(unit / 2))²
    """
    roots, margin = np.sqrt(flows), NORMAL.inv_cdf(0.5 + level / 2) * np.sqrt(unit / 2)
    return np.square(np.maximum(roots - margin, 0)), np.square(roots + margin)
