"""The capacities of a scenario, from the baseline's layer and the edited one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...data import Predictor, Snapshot, place_totals
from ...errors import InputError
from ...inputs import Geography
from ...whatif.baseline import Baseline
from ...whatif.capacity import FULL_GAP, Placement, capacities
from ...whatif.edited_flows import EditedFlows
from ...whatif.limited import Claim, LimitedBaseline, placed
from ...whatif.sums import padded
from ...wording import amount, counted


class Limits:
    """The capacities before and after the edits, and the ``baseline`` within the former.

    Where only the ``edited`` places have capacities, those hold for the baseline too, since they are no edit.
    """

    def __init__(self, baseline: LimitedBaseline, edited: Geography, period: Any) -> None:
        self.baseline, self._edited, self._period = baseline, edited, period

    @classmethod
    def sharing(cls, baselines: Sequence[Baseline], base: Geography, edited: Geography, period: Any) -> list[Limits]:
        """The limits of each segment's baseline. All segments share the capacities."""
        was = capacities(base if base.has_capacities else edited, baselines[0].snapshot, period)

        def limited() -> list[LimitedBaseline]:
            placements = placed(list(map(Claim.of, baselines)), was)
            return [LimitedBaseline(each, was, own) for each, own in zip(baselines, placements, strict=True)]

        return [cls(each, edited, period) for each in baselines[0].cached((*baselines[1:], was.tobytes()), limited)]

    @classmethod
    def of_sum(cls, baseline: Baseline, segments: Sequence[Limits]) -> Limits:
        """The limits of a ``baseline`` that is the sum of those of some ``segments``."""
        placement, first = Placement.of_sum([each.baseline.placement for each in segments]), segments[0]
        return cls(LimitedBaseline(baseline, placement.capacity, placement), first._edited, first._period)

    def after(self, snapshot: Snapshot) -> np.ndarray:
        """The edited capacity of each destination."""
        return capacities(self._edited, snapshot, self._period)

    def before(self, snapshot: Snapshot) -> np.ndarray:
        """The baseline's capacity of each destination of an edited ``snapshot``."""
        was = self.baseline.placement.capacity
        return np.r_[was, np.full(snapshot.shape[1] - len(was), np.nan)]

    def unserved_before(self, snapshot: Snapshot) -> np.ndarray:
        """The baseline's unserved flow of each origin of an edited ``snapshot``."""
        return padded(self.baseline.placement.unserved, snapshot.shape[0])

    def warnings(self) -> list[str]:
        """A sentence if the baseline's own flows do not fit."""
        placement, places = self.baseline.placement, self.baseline.unlimited.snapshot.destinations
        over = placement.overflow > 0
        if not over.any() or self.baseline.unlimited.observed is None:
            return []
        count = int(over.sum())
        return [
            f"Before any edit, capacity is exceeded at {counted(count, 'destination')}: {places.names(over)}. "
            f"The excess of {amount(placement.overflow.sum())} is turned away in the baseline too, so that baseline "
            "differs from observed, and change shows the edits alone. If they can take that much, raise their "
            "capacities. Check that those are in the unit of the flows, for one period."
        ]


def place_within(
    limits: Sequence[Limits], edited: Sequence[EditedFlows], flows: Sequence[Predictor], given: dict[str, np.ndarray]
) -> list[Placement]:
    """Each segment's ``flows`` within the capacities. A destination whose total is ``given`` takes no overflow."""
    snapshot, sent = edited[0].snapshot, [each.totals for each in edited]
    room = capacity = limits[0].after(snapshot)
    if given:
        totals = [place_totals(snapshot, each) for each in flows]
        fixed = np.where(
            np.isnan(given.get("destination", np.nan)), np.nan, sum(each["destination"] for each in totals)
        )
        if (over := fixed > capacity * (1 + FULL_GAP)).any():
            raise InputError(
                f"DESTINATION_TOTAL is above the capacity of {snapshot.destinations.names(over)}. Lower the total, or "
                "raise the capacity."
            )
        room, sent = np.fmin(capacity, fixed), [each["origin"] for each in totals]
    claims = [Claim(each.snapshot, own, each.pull, total) for each, own, total in zip(edited, flows, sent, strict=True)]
    return [
        replace(own.baseline.after_edits(each, placement), capacity=capacity)
        for own, each, placement in zip(limits, edited, placed(claims, room), strict=True)
    ]
