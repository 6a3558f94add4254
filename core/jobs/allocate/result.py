"""The flows of an allocation."""

import numpy as np

from ...data import SIDES, Columns, Snapshot, place_totals, ratio
from ...inputs import Geography
from ...models.huff import Allocator, effective_mass
from ...whatif.capacity import Placement
from ...whatif.totals import check_converged, unequal_sums_notes
from ...wording import Topic, amount, counted, without_topic
from ..shared.capacity import capacity_fields, capacity_notes, unserved_warnings
from ..shared.flow_result import FlowResult
from .placement import place
from .totals_fit import TotalsFit


class AllocationResult(FlowResult):
    """The tables of an allocation. ``Allocation`` adds the report and saving, and lists the attributes."""

    def __init__(
        self,
        model: Allocator,
        geography: Geography,
        snapshot: Snapshot,
        capacity: np.ndarray | None,
        fit: TotalsFit | None,
        decay_source: str,
        max_lines: int,
        notes: list[str],
    ) -> None:
        self.model, self.geography, self.fit = model, geography, fit
        self.decay_source = decay_source  # how a decay that was not fitted came about, such as "typed in"
        self.decay_value = np.nan if model.method == "radiation" else model.decay_value
        self.mass_exponent, self.scale = model.mass_exponent, model.scale
        self.error = np.nan if fit is None else fit.tested.relative_error
        flows = model.balanced(snapshot)
        check_converged(flows, snapshot)
        self.capacity = capacity
        self.placement: Placement | None = None
        if capacity is not None:
            self.placement = place(model, snapshot, flows, capacity)
        # A fit lets the median stand in for a zero mass, and says so. An allocation does not.
        notes = [*without_topic(geography.notes, Topic.MEDIAN_MASS), *notes]
        super().__init__(snapshot, self.placement or flows, max_lines, notes, [] if fit is None else fit.warnings)
        if self.placement is None:
            self._note_masses({side: self._sums[side, "predicted"].flow for side in SIDES})
        else:
            self._note_masses(place_totals(snapshot, flows))
            self._note_capacity(self.placement)
        if snapshot.destinations.remote.any() and model.method != "radiation":
            names = snapshot.destinations.names(snapshot.destinations.remote)
            self.notes.append(f"The remote destination {names} draws as an average place of its mass.")

    def _note_capacity(self, placement: Placement) -> None:
        self.notes += capacity_notes(self.snapshot, placement)
        self.warnings += unserved_warnings(self.snapshot, placement.unserved)

    def _note_masses(self, totals: dict[str, np.ndarray]) -> None:
        """Tell the user of masses that are zero, empty or out of reach, and of two sides whose sums differ.

        ``totals`` are the places' flows by side, before any capacity.
        """
        mass_with_flow = {}
        for side in SIDES:
            places, total = self.snapshot.side(side), totals[side]
            mass = effective_mass(places)
            mass_with_flow[side] = mass[total > 0]
            if (zero := places.exists & (mass == 0)).any():
                self.notes.append(f"The {side} {places.names(zero)} has a mass of zero, and so no flow.")
            if (empty := places.exists & np.isnan(places.raw_mass)).any():
                self.warnings.append(
                    f"The {side} {places.names(empty)} has no mass. The median, {mass[empty][0]:g}, stands in."
                )
            if (lost := (mass > 0) & (total == 0)).any():
                self.warnings.append(
                    f"Nothing is in reach of {counted(lost.sum(), side)} with a mass of {amount(mass[lost].sum())}, so "
                    f"there is no flow at {places.names(lost)}."
                )
        if self.model.constraint == "doubly":
            self.notes += unequal_sums_notes(*mass_with_flow.values())

    def _outcome(self) -> str:
        decay = "" if self.model.method == "radiation" else f" with {self.model.decay} decay {self.decay_value:.4g}"
        return f"{super()._outcome()}, by {self.model.method}{decay}, constraint={self.model.constraint}"

    def _pair_fields(self, columns: Columns) -> Columns:
        predicted, origin_totals = columns["predicted"], self._sums["origin", "predicted"].flow
        return {"predicted": predicted, "share": ratio(predicted, origin_totals[columns["i"]])}

    def _place_fields(self, side: str) -> Columns:
        sums = self._sums[side, "predicted"]
        fields = {"predicted": sums.flow, "share": ratio(sums.flow, self.total()), "mean_distance": sums.mean_distance}
        if side == "destination" and self.fit is not None:
            fields |= {"observed": self.fit.known, "left_out": self.fit.left_out}
        if self.placement is not None and side == "origin":
            fields["unserved"] = self.placement.unserved
        elif self.placement is not None:
            fields |= capacity_fields(self.snapshot, self.placement, sums.flow)
        return fields
