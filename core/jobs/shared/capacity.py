"""What the results of ``predict``, ``scenario`` and ``allocate`` say about capacity."""

import numpy as np

from ...data import Columns, Snapshot
from ...whatif.capacity import Placement
from ...whatif.describe import MAX_NAMED
from ...wording import amount, counted, with_unit


def capacity_fields(snapshot: Snapshot, placement: Placement, predicted: np.ndarray) -> Columns:
    """The destinations' ``capacity`` and ``full``, and their ``predicted`` totals with no rounding error above it."""
    return {
        "predicted": np.fmin(predicted, placement.capacity),
        "capacity": placement.capacity,
        "full": placement.full & snapshot.destinations.exists,
    }


def capacity_notes(snapshot: Snapshot, placement: Placement) -> list[str]:
    """A sentence on the destinations that are full."""
    full = placement.full & snapshot.destinations.exists
    if not full.any():
        return ["No destination reaches its capacity."]
    return [
        f"Capacity is reached at {counted(full.sum(), 'destination')}: {snapshot.destinations.names(full, MAX_NAMED)}."
    ]


def unserved_warnings(snapshot: Snapshot, unserved: np.ndarray, before: float = 0.0) -> list[str]:
    """A sentence if any origin has ``unserved`` flow. ``before`` is the sum of that in a scenario's baseline."""
    if not unserved.any():
        return []
    origins = f"{counted(int(np.count_nonzero(unserved)), 'origin')}: {snapshot.origins.names(unserved > 0, MAX_NAMED)}"
    return [
        f"A flow of {with_unit(unserved.sum(), snapshot.flow_unit)} is unserved, since no destination in reach is "
        f"open and has room for it. It comes from {origins}."
        + (f" Before the edits, {amount(before)} was unserved." if before else "")
    ]
