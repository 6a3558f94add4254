"""The capacities of a scenario, from the baseline's layer and the edited one."""

from typing import Any

import numpy as np

from ...data import Predictor, Snapshot, place_totals
from ...errors import InputError
from ...inputs import Geography
from ...whatif.baseline import Baseline
from ...whatif.capacity import FULL_GAP, Placement, capacities
from ...whatif.edited_flows import EditedFlows
from ...whatif.limited import LimitedBaseline
from ...whatif.sums import padded
from ...wording import amount, counted


class Limits:
    """The capacities before and after the edits, and the ``baseline`` within the former.

    Where only the ``edited`` places have capacities, those hold for the baseline too, since they are no edit.
    """

    def __init__(self, baseline: Baseline, base: Geography, edited: Geography, period: Any) -> None:
        self._edited, self._period = edited, period
        was = capacities(base if base.has_capacities else edited, baseline.snapshot, period)
        self.baseline: LimitedBaseline = baseline.cached(
            ("limited", was.tobytes()), lambda: LimitedBaseline(baseline, was)
        )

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

    def place(self, edited: EditedFlows, flows: Predictor, given: dict[str, np.ndarray]) -> Placement:
        """The ``flows`` within the capacities. A destination whose total is ``given`` takes no overflow."""
        snapshot = edited.snapshot
        capacity, fixed = self.after(snapshot), given.get("destination", np.nan)
        if not given:
            return self.baseline.place(edited, flows, capacity, edited.totals)
        totals = place_totals(snapshot, flows)
        fixed = np.where(np.isnan(fixed), np.nan, totals["destination"])
        if (over := fixed > capacity * (1 + FULL_GAP)).any():
            raise InputError(
                f"DESTINATION_TOTAL is above the capacity of {snapshot.destinations.names(over)}. Lower the total, or "
                "raise the capacity."
            )
        placement = self.baseline.place(edited, flows, np.fmin(capacity, fixed), totals["origin"])
        placement.capacity = capacity
        return placement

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
