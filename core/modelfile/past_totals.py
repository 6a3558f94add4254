"""Each place's total in the last periods, which the report of a forecast shows as its history."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data import SIDES, PeriodFlows, Places
from ..options import MIN_SHARED_COUNT
from ..stored import Stored, file_keys

MAX_PERIODS = 48  # two cycles of hours, or four of months


@dataclass(eq=False)
class PastTotals(Stored):
    """The sums of places' known flows. They are NaN where a place did not exist or was not observed."""

    FILE_KEYS = file_keys("periods keys totals")

    periods: list[str]  # their labels, the earliest first. Flows with no period have one empty label.
    keys: dict[str, np.ndarray]  # of each side's places
    totals: dict[str, np.ndarray]  # by side, with a row for each period and a column for each place

    @classmethod
    def of(cls, periods: Sequence[PeriodFlows], hides_small_counts: bool) -> PastTotals:
        """The totals of the last ``periods``. To hide small counts, those must be the protected flows.

        Their totals give nothing away. But a small one is then a stand-in, so it is left out and not shown as observed.
        """

        def known(period: PeriodFlows, side: str) -> np.ndarray:
            totals = period.totals(side)
            is_stand_in = hides_small_counts & (totals > 0) & (totals.round(3) < MIN_SHARED_COUNT)
            is_known = period.snapshot.side(side).exists & ~period.unobserved_places(side) & ~is_stand_in
            return np.where(is_known, totals, np.nan)

        periods = periods[-MAX_PERIODS:]
        labels = ["" if each.snapshot.period is None else str(each.snapshot.period) for each in periods]
        keys = {side: periods[-1].snapshot.side(side).keys for side in SIDES}
        return cls(labels, keys, {side: np.array([known(each, side) for each in periods]) for side in SIDES})

    def of_places(self, side: str, places: Places) -> np.ndarray:
        """The totals of any ``places`` of a side, with a row for each period."""
        at = places.among(self.keys[side])
        return np.where(at >= 0, self.totals[side][:, at], np.nan)
