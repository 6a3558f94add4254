"""A forecast within the destinations' capacities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...data import Pairs, Predictor, Snapshot, place_totals
from ...errors import InputError
from ...whatif.capacity import FULL_GAP, Placement
from ...whatif.limited import Claim, placed


def within_capacities(
    snapshot: Snapshot, flows: Sequence[Predictor], pull: Predictor, capacity: np.ndarray, totals: np.ndarray | None
) -> list[Placement]:
    """The ``flows`` of each segment, with what overflows moved on as in a scenario's baseline.

    The flows meet any given ``totals`` of the destinations already, so those destinations take no overflow.
    """
    sums = [place_totals(snapshot, each) for each in flows]
    demand = np.sum([each["destination"] for each in sums], axis=0)
    is_given = np.zeros(len(demand), bool) if totals is None else ~np.isnan(totals)
    if (over := is_given & (demand > capacity * (1 + FULL_GAP))).any():
        raise InputError(
            f"DESTINATION_TOTAL is above DESTINATION_CAPACITY for {snapshot.destinations.names(over)}. Lower those "
            "totals, or raise or empty those capacities."
        )

    def pull_where_used(pairs: Pairs) -> np.ndarray:
        return np.asarray(pull(pairs) * (demand > 0)[pairs.j])

    claims = [Claim(snapshot, each, pull_where_used, own["origin"]) for each, own in zip(flows, sums, strict=True)]
    return [replace(each, capacity=capacity) for each in placed(claims, np.where(is_given, demand, capacity))]
