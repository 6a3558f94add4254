"""Who bears the change of a scenario: each group's mean trip, and its displaced and unserved flow."""

from typing import NamedTuple

import numpy as np

from ...data import Columns, Snapshot
from ...report.text import exact
from ..shared.flow_result import FlowSums
from ..shared.groups import GroupComparison, Groups, Measure, Outcome, compare_groups

EXPLANATION = (
    "Demand is flow. Displaced is the share of the baseline that no longer goes where it did, and unserved the share "
    "of demand that finds no destination."
)


class OriginState(NamedTuple):
    """Each origin's trips, before or after the edits."""

    sums: FlowSums
    unserved: np.ndarray | float
    nearest: np.ndarray  # the distance to an open destination; infinite where none is in reach

    def outcome(self, within: float | None) -> Outcome:
        """What the groups are compared by."""
        beyond = None if within is None else self.nearest > within
        return Outcome(self.sums.flow + self.unserved, self.sums.mean_distance, beyond, self.sums.flow_with_length)


def trips_by_group(
    groups: Groups, snapshot: Snapshot, before: OriginState, after: OriginState, effects: Columns, within: float | None
) -> GroupComparison:
    """Compare the groups' mean trips. ``effects`` are the fields of ``OriginEffects``."""
    unit = snapshot.travel_costs.unit
    measure = Measure("mean trip", unit, limit="" if within is None else f"{exact(within)} {unit}")
    now = after.outcome(within)
    shares = {
        "displaced": (effects["displaced"], before.sums.flow),
        "unserved": (now.demand - after.sums.flow, now.demand),
    }
    return compare_groups(groups, snapshot.origins, measure, now, before.outcome(within), shares)
