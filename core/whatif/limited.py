"""A baseline and its edits within the destinations' capacities.

The baseline keeps to the capacities as every scenario does. Otherwise its overflow would show as the effect of an edit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Pairs, Predictor, Snapshot, ratio
from .baseline import Baseline
from .capacity import Demand, Placement, total_unserved, within_shared_capacity
from .edited_flows import EditedFlows
from .edits import Edits
from .sums import padded, sums_by

LAST_RESORT = 1e-9  # The weight of the pairs that have no flow, as a share of their origin's.


class Claim(NamedTuple):
    """One segment's ``flows``, its origins' ``totals``, and the ``pull`` by which they may look for other room."""

    snapshot: Snapshot
    flows: Predictor
    pull: Predictor
    totals: np.ndarray

    @classmethod
    def of(cls, baseline: Baseline) -> Claim:
        """A baseline's claim. It looks for room only where it has flow."""
        has_flow = baseline.totals["destination"] > 0

        def pull(pairs: Pairs) -> np.ndarray:
            return np.asarray(baseline.pull_model.pull(pairs) * has_flow[pairs.j])

        return cls(baseline.snapshot, baseline.flows, pull, baseline.totals["origin"])


class LimitedBaseline:
    """``unlimited`` with its overflow moved on. ``capacity`` is for its destinations, and NaN for no limit.

    A segment that shares the capacities with others is given its ``placement`` among theirs.

    Attributes
    ----------
    placement : Placement
        The baseline's capacities, overflow and unserved flow.
    limited : Baseline
        Its flows within them. It is ``unlimited`` itself if no capacity is exceeded.
    """

    def __init__(self, unlimited: Baseline, capacity: np.ndarray, placement: Placement | None = None) -> None:
        self.unlimited = unlimited
        self.placement = placement or placed([Claim.of(unlimited)], capacity)[0]
        binds = (self.placement.destination_factor[unlimited.totals["destination"] > 0] < 1).any()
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
        changed = [places.new | places.altered for places in edits.sides.values()]
        may_make_room = edits.costs_differ or any(mask.any() for mask in (is_raised, edits.origins.gone, *changed))
        return self.unlimited if may_make_room or (stations and edits.destinations.gone.any()) else self.limited

    def place(self, edited: EditedFlows, flows: Predictor, capacity: np.ndarray, totals: np.ndarray) -> Placement:
        """The ``flows`` of ``edited`` within the ``capacity`` of its destinations. ``totals`` are the origins'."""
        return self.after_edits(edited, placed([Claim(edited.snapshot, flows, edited.pull, totals)], capacity)[0])

    def after_edits(self, edited: EditedFlows, placement: Placement) -> Placement:
        """A ``placement`` of the flows of ``edited``, with what was turned away before they were placed."""
        placement = replace(placement, demand=placement.demand * edited.excess)
        if edited.baseline is self.unlimited:
            return placement
        return replace(placement, unserved=placement.unserved + padded(self.placement.unserved, len(edited.totals)))


def placed(claims: Sequence[Claim], capacity: np.ndarray) -> list[Placement]:
    """``within_shared_capacity``. Before any flow is left unserved, it may go by pull to the pairs that had none."""
    demands = [Demand(each.snapshot, each.flows, each.totals) for each in claims]
    placements = within_shared_capacity(demands, capacity)
    if not total_unserved(placements):
        return placements
    widened = list(map(_with_last_resort, claims))
    if not any(widened):
        return placements
    return within_shared_capacity([wide or own for wide, own in zip(widened, demands, strict=True)], capacity)


def _with_last_resort(claim: Claim) -> Demand | None:
    """A claim with a little weight on the pairs that have pull and no flow. None if there are no such pairs."""

    def unused(pairs: Pairs) -> np.ndarray:
        return np.where(claim.flows(pairs) > 0, 0.0, claim.pull(pairs))

    (pull_sums,) = sums_by("origin", claim.snapshot, lambda pairs: [unused(pairs)])
    if not pull_sums.any():
        return None
    per_pull = LAST_RESORT * ratio(claim.totals, pull_sums, otherwise=0)
    return Demand(claim.snapshot, lambda pairs: claim.flows(pairs) + unused(pairs) * per_pull[pairs.i], claim.totals)
