"""An allocation's flows within the destinations' capacities."""

import numpy as np

from ...data import SIDES, Pairs, Predictor, Snapshot
from ...models.huff import Allocator, effective_mass
from ...whatif.capacity import Placement, within_capacity

SMALLEST_FLOW = 1e-280  # It stays above 0 as a share of any total.


def place(model: Allocator, snapshot: Snapshot, flows: Predictor, capacity: np.ndarray) -> Placement:
    """The ``flows`` of ``model``, with their overflow moved on, even to where a steep decay underflows to 0."""
    sends, draws = (effective_mass(snapshot.side(side)) for side in SIDES)

    def floored(pairs: Pairs) -> np.ndarray:
        has_masses = pairs.valid & (sends[pairs.i] > 0) & (draws[pairs.j] > 0)
        return np.asarray(np.maximum(flows(pairs), SMALLEST_FLOW * has_masses))

    totals = model.scale * sends if model.constraint == "production" else None
    return within_capacity(snapshot, floored, capacity, totals)
