"""Predicted flows with their intervals."""

import numpy as np

from ...data import Columns, Predictor, Snapshot
from ...intervals.bounds import Intervals
from ...modelfile.saved import SavedModel
from ...whatif.capacity import Placement
from ..shared.capacity import capacity_fields, capacity_notes, unserved_warnings
from ..shared.flow_result import FlowResult, FlowSums


class ForecastResult(FlowResult):
    """The tables of a forecast. ``Forecast`` adds the report, and lists the attributes."""

    def __init__(
        self,
        saved: SavedModel,
        model: str,
        snapshot: Snapshot,
        flows: Predictor,
        intervals: Intervals,
        fixed_sides: list[str],
        max_lines: int,
        notes: list[str],
    ) -> None:
        self.model, self.intervals = model, intervals.given_overall_total() if fixed_sides else intervals
        self.fixed_sides = fixed_sides  # Every total of these sides was given, so none of them is in doubt.
        self._placement = flows if isinstance(flows, Placement) else None
        self.saved, self._stopped = saved, saved.model.closures_.stopped(snapshot)
        new = [
            f"The model has not seen the {side} {snapshot.side(side).names(unseen)}."
            for side, unseen in intervals.unseen.items()
            if unseen.any()
        ]
        super().__init__(snapshot, flows, max_lines, [*notes, *new, *self.intervals.notes()], saved.warnings)
        if self._placement is not None:
            self.notes += capacity_notes(snapshot, self._placement)
            self.warnings += unserved_warnings(snapshot, self._placement.unserved)

    def _values_to_sum(self, columns: Columns, flow: str) -> FlowSums:
        """Add the squared margins of the pairs with a new place, which widen the intervals of known places' totals."""
        values, unseen = super()._values_to_sum(columns, flow), self.intervals.unseen
        if not any(mask.any() for mask in unseen.values()):
            return values
        new = np.flatnonzero(unseen["origin"][columns["i"]] | unseen["destination"][columns["j"]])
        i, j, predicted = (columns[name][new] for name in ("i", "j", "predicted"))
        below, above = np.zeros((2, len(values.flow)))
        below[new], above[new] = np.nan_to_num(np.square(self.intervals.pairs(i, j, predicted) - predicted))
        return values._replace(squared_margin_below=below, squared_margin_above=above)

    def _pair_fields(self, columns: Columns) -> Columns:
        i, j, predicted = columns["i"], columns["j"], columns["predicted"]
        lower, upper = self.intervals.pairs(i, j, predicted)
        upper[self._stopped["origin"][i] | self._stopped["destination"][j]] = 0.0
        if self._placement is not None:
            lower, upper = (
                _at_most(each, np.maximum(self._placement.capacity[j], predicted)) for each in (lower, upper)
            )
        return {"predicted": predicted, "lower": lower, "upper": upper}

    def unlimited_totals(self, side: str) -> Columns:
        """Each place's ``predicted`` total, with the ``lower`` and ``upper`` bounds that it has before any capacity."""
        sums = self._sums[side, "predicted"]
        lower = upper = predicted = sums.flow
        if side not in self.fixed_sides:
            squared_margins = sums.squared_margin_below, sums.squared_margin_above
            lower, upper = self.intervals.totals(side, predicted, squared_margins)
            upper[self._stopped[side]] = 0.0
        return {"predicted": predicted, "lower": lower, "upper": upper}

    def _place_fields(self, side: str) -> Columns:
        fields = self.unlimited_totals(side)
        if (placement := self._placement) is None:
            return fields
        if side == "origin":
            return fields | {"unserved": placement.unserved}
        limited = {name: _at_most(values, placement.capacity) for name, values in fields.items()}
        return limited | capacity_fields(self.snapshot, placement, fields["predicted"])


def _at_most(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """``values`` within their ``limits``. A limit of NaN is none, and a value of NaN stays."""
    return np.where(values > limits, limits, values)
