"""Refuses a new place that lies so far from the others that their flows say nothing of it."""

import numpy as np

from ..data import SIDES, Snapshot
from ..data.geometry import nearest
from ..errors import InputError
from ..inputs import Geography
from .spacing import points_of

MIN_GAP = 20.0  # km. Around a small study area, a site within this distance is still a fair question.


def check_in_study_area(before: Snapshot, after: Snapshot, edited: Geography) -> None:
    """Refuse a new place that is farther from all of those ``before`` than the study area is wide.

    ``after`` is a snapshot of the geography ``edited``. With a cost table, positions are not checked.
    """
    known = np.vstack([points[placed] for points, placed in (points_of(before.side(side)) for side in SIDES)])
    if after.travel_costs.costs is not None or not len(known):
        return
    width = 2 * np.linalg.norm(known - known.mean(axis=0), axis=1).max()
    for side in SIDES[::-1]:
        places = after.side(side)
        points, is_new = points_of(places)
        is_new &= places.among(before.side(side).keys) < 0
        is_new &= ~np.isin(np.arange(len(places)), edited.side(side).find(edited.trusted))
        gap = np.zeros(len(places))
        if is_new.any():
            gap[is_new] = nearest(points[is_new], known, 1)[0][:, 0]
        if (is_far := gap > max(width, MIN_GAP)).any():
            raise InputError(
                f"The new {side} {places.names(is_far)} lies {gap[is_far][0]:,.0f} km from the nearest of the model's "
                f"places, which span {width:,.0f} km. Their flows say nothing of a place so far outside. Check its "
                "coordinates and their CRS. If the position is real, list its id in TRUSTED_PLACES."
            )
