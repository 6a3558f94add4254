"""A baseline and its edits within the destinations' capacities.

The baseline keeps to the capacities as every scenario does. Otherwise its overflow would show as the effect of an edit.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..data import Pairs, Predictor, Snapshot, ratio
from .baseline import Baseline
from .capacity import Placement, within_capacity
from .edited_flows import EditedFlows
from .edits import Edits
from .sums import padded, sums_by

LAST_RESORT = 1e-9  # The weight of the pairs that have no flow, as a share of their origin's.


class LimitedBaseline:
    """``unlimited`` with its overflow moved on. ``capacity`` is for its destinations, and NaN for no limit.

    Attributes
    ----------
    placement : Placement
        The baseline's capacities, overflow and unserved flow.
    limited : Baseline
        Its flows within them. It is ``unlimited`` itself if no capacity is exceeded.
    """

    def __init__(self, unlimited: Baseline, capacity: np.ndarray) -> None:
        has_flow = unlimited.totals["destination"] > 0

        def pull(pairs: Pairs) -> np.ndarray:
            return np.asarray(unlimited.pull_model.pull(pairs) * has_flow[pairs.j])

        self.unlimited = unlimited
        self.placement = _placed(unlimited.snapshot, unlimited.flows, pull, capacity, unlimited.totals["origin"])
        binds = (self.placement.destination_factor[has_flow] < 1).any()
        self.limited = replace(unlimited, predict=self.placement) if binds else unlimited

    def start_for(self, edited: Snapshot, capacity_of: Callable[[Snapshot], np.ndarray], stations: bool) -> Baseline:
        """The flows to apply some edits to.

        Most edits can make room for flow that was turned away, so they start from the demand with no limits. Closing a
        destination or lowering a capacity cannot. Those move only the flow that is there, so that no other one loses.
        """
        if self.limited is self.unlimited:
            return self.unlimited
        base = self.unlimited.snapshot
        edits, was = Edits(base, edited, self.unlimited.idle), self.placement.capacity
        is_raised = edits.destinations.after.exists[: len(was)] & np.isfinite(was) & ~(capacity_of(base) <= was)
        places = edits.sides.values()
        changed = [mask for each in places for mask in (each.new, each.resized, *each.attributes.values())]
        may_make_room = edits.costs_differ or any(mask.any() for mask in (is_raised, edits.origins.gone, *changed))
        return self.unlimited if may_make_room or (stations and edits.destinations.gone.any()) else self.limited

    def place(self, edited: EditedFlows, flows: Predictor, capacity: np.ndarray, totals: np.ndarray) -> Placement:
        """The ``flows`` of ``edited`` within the ``capacity`` of its destinations. ``totals`` are the origins'."""
        placement = _placed(edited.snapshot, flows, edited.pull, capacity, totals)
        placement.demand = placement.demand * edited.excess
        if edited.baseline is self.unlimited:
            return placement
        return replace(placement, unserved=placement.unserved + padded(self.placement.unserved, len(totals)))


def _placed(
    snapshot: Snapshot, flows: Predictor, pull: Predictor, capacity: np.ndarray, totals: np.ndarray
) -> Placement:
    """``within_capacity``. Before any flow is left unserved, it may go by ``pull`` to the pairs that had none."""
    placement = within_capacity(snapshot, flows, capacity, totals)
    if not placement.unserved.any():
        return placement

    def unused(pairs: Pairs) -> np.ndarray:
        return np.where(flows(pairs) > 0, 0.0, pull(pairs))

    (pull_sums,) = sums_by("origin", snapshot, lambda pairs: [unused(pairs)])
    if not pull_sums.any():
        return placement
    per_pull = LAST_RESORT * ratio(totals, pull_sums, otherwise=0)
    return within_capacity(snapshot, lambda pairs: flows(pairs) + unused(pairs) * per_pull[pairs.i], capacity, totals)
