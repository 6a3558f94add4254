"""Closes places in an edited snapshot."""

import numpy as np

from ...data import SIDES, Snapshot
from ...errors import InputError
from ...whatif.edits import open_places
from ...wording import Topic, without_topic


def with_closures(
    before: Snapshot, after: Snapshot, listed: np.ndarray, stations: bool, notes: list[str]
) -> tuple[Snapshot, list[str]]:
    """``after`` without the ``listed`` destinations and the places whose mass was set to zero, and the notes so far.

    ``stations`` close at both ends.
    """
    zeroed = {}
    for side in SIDES:
        old, new = before.side(side), after.side(side)
        old_mass = new.align(old.keys, np.where(old.exists, old.raw_mass, np.nan))
        zeroed[side] = new.exists & (new.raw_mass == 0) & (old_mass != 0)
        if (absent := ~open_places(after, side) & (new.among(old.keys) < 0)).any():
            notes.append(f"The new {side} {new.names(absent)} has no row for {after.period}, so it is not opened.")
        if (new_and_zero := zeroed[side] & (new.align(old.keys, old.exists, 0) == 0)).any():
            notes.append(f"The new {side} {new.names(new_and_zero)} has a mass of zero, so it is not opened.")
        if zeroed[side].any():
            # A fit lets the median stand in for a zero mass, and says so. A scenario does not.
            notes = without_topic(notes, Topic.MEDIAN_MASS)
    closed = zeroed["origin"], zeroed["destination"] | listed
    after = after.without(*[np.logical_or(*closed)] * 2 if stations else closed)
    if not after.destinations.exists.any():
        raise InputError(
            "The scenario closes every destination. Leave at least one open. With CLOSE_FEATURES, select the places to "
            "close, and tick 'Selected features only'."
        )
    return after, notes
