"""How far a count may move from one period to the next by chance alone."""

import numpy as np

from .quantiles import NORMAL, Bounds


def flow_unit(flows: np.ndarray) -> float:
    """The least step between flows, which is 1 for most counts, and next to nothing for money."""
    return float(np.diff(np.unique(np.append(flows, 0))).min())


def chance_bounds(flows: np.ndarray, unit: float, level: float) -> Bounds:
    """The bounds of a second Poisson count of ``unit``, with the same mean as the one that gave each of ``flows``.

    The square root of such a count has a variance of about unit / 4, whatever its mean. So with z the normal quantile::

        bounds = (sqrt(flow) ± z × sqrt(unit / 2))²
    """
    roots, margin = np.sqrt(flows), NORMAL.inv_cdf(0.5 + level / 2) * np.sqrt(unit / 2)
    return np.square(np.maximum(roots - margin, 0)), np.square(roots + margin)
