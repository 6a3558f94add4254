"""A baseline's flows beside those after some edits."""

import numpy as np
import pandas as pd

from ...data import SIDES, Columns, Pairs, ratio
from ...intervals.bounds import Intervals
from ...whatif.describe import Capacities, differences, size_warnings, statuses
from ...whatif.edited_flows import neighbour_search
from ...whatif.sums import padded
from ...wording import Note, Topic, flow_amount
from ..shared.capacity import capacity_fields, capacity_notes, unserved_warnings
from ..shared.flow_result import FlowResult, SumsBySideAndFlow
from ..shared.groups import GroupComparison, Groups
from ..shared.outcomes import Outcome
from .affected import OriginEffects
from .by_group import OriginState, trips_by_group
from .observed import Observed
from .ranges import total_ranges, within_limits

ROUNDING = 1e-10  # A change below this share of the baseline is none, or a map would draw it as a loss.
TIE_BREAK = 1e-9  # The lines are the largest changes, and after them the largest flows: size = |change| + this × flow.


class ScenarioResult(FlowResult):
    """The tables of a scenario. ``Scenario`` adds the report, and lists the attributes."""

    FLOWS = ("baseline", "predicted")
    by_group: GroupComparison | None = None

    def __init__(self, outcome: Outcome, level: float, max_lines: int, notes: list[str]) -> None:
        saved, source, edited, flows, given, limits, self.placement = outcome
        snapshot, edits = edited.snapshot, edited.edits
        self.saved, self.edits, self.level, self.source = saved, edits, level, source
        self.substitution, self._edited = edited.substitution, edited
        self._observed = Observed(saved, snapshot)
        self._effects, self._limits = OriginEffects(edited), limits
        self._baseline = limits.baseline.limited if limits else edited.baseline
        self._capacities = Capacities(limits.before(snapshot), limits.after(snapshot)) if limits else None
        self.differences = differences(edits, self._capacities)
        self.meets_totals = bool(given)
        self.differences += [f"The {side}s must meet the given totals." for side in given]

        new = {side: edits.sides[side].new for side in SIDES}
        errors = saved.interval_errors.of_scenario(self.substitution.stations)
        intervals = Intervals(errors, level, saved.geography, snapshot, new, source.pivot)
        self.intervals = intervals.given_overall_total() if given else intervals
        ranges = [Note(self.intervals.new_place_note(side), Topic.NEW_PLACE_RANGE) for side in SIDES if new[side].any()]

        self.rule_notes = self._rule_notes()
        depends_on = {
            "mass": snapshot.destinations.mass_name and (edits.destinations.resized | new["destination"]).any(),
            "decay": edits.costs_differ or new["destination"].any(),
        }
        pull_warnings = [text for term, text in saved.pull_model.warnings.items() if depends_on[term]]
        super().__init__(
            snapshot,
            self.placement or flows,
            max_lines,
            [*notes, *self.rule_notes, *ranges],
            [*size_warnings(edits.destinations), *pull_warnings, *saved.warnings],
        )

        self.unserved = self._unserved(given)
        self.notes += self._newly_served_notes()
        if limits and self.placement:
            self.notes += capacity_notes(snapshot, self.placement)
            self.warnings[:0] = limits.warnings()
        unserved_before = limits.unserved_before(snapshot).sum() if limits else 0.0
        self.warnings[:0] = unserved_warnings(snapshot, self.unserved, unserved_before)
        if not self.differences:
            rows = "" if self.period is None else f" Of a layer with periods, the rows for {self.period} count."
            warning = (
                f"The scenario equals the baseline. Name destinations to CLOSE, OPEN_AT one, or edit a layer.{rows}"
            )
            self.warnings.insert(0, warning)

    def compare_groups(self, groups: Groups, within: float | None) -> None:
        """Set ``by_group``. With ``within``, it has the share of demand whose nearest open site is farther."""
        unserved = self._limits.unserved_before(self.snapshot) if self._limits else 0.0, self.unserved
        sums = (self._sums["origin", flow] for flow in self.FLOWS)
        before, after = map(OriginState, sums, unserved, self._effects.nearest)
        self.by_group = trips_by_group(groups, self.snapshot, before, after, self._effects.fields(), within)

    @property
    def groups(self) -> pd.DataFrame | None:
        """A row for each group of origins, if there are groups."""
        return self.by_group.table if self.by_group else None

    def _unserved(self, given: dict[str, np.ndarray]) -> np.ndarray:
        """Each origin's flow for which no destination in reach is open and has room."""
        if self.placement:
            return self.placement.unserved
        return np.where((self._sums["origin", "predicted"].flow == 0) & (not given), self._edited.totals, 0.0)

    def _newly_served_notes(self) -> list[str]:
        """A sentence on the origins that had nothing to send until a destination came into reach."""
        had_none = (self._edited.baseline.totals["origin"] == 0) & self._edited.baseline.snapshot.origins.exists
        served = (padded(had_none, self.snapshot.shape[0]) > 0) & (self._edited.totals > 0) & ~self.edits.origins.new
        if self.substitution.stations or not served.any():
            return []
        return [
            f"The origin {self.snapshot.origins.names(served)} had no destination in reach, and now has one. The model "
            f"gives it {flow_amount(self._edited.totals[served].sum(), self.snapshot.flow_unit)}, which adds to the "
            "total."
        ]

    @property
    def changes_origins(self) -> bool:
        """Whether the edits are to origins, so that their change says more than their displaced flow."""
        return bool((statuses(self.edits.origins) != "kept").any() or not self._effects.fields()["displaced"].any())

    def _sum_block(self, block: Pairs) -> tuple[Columns, SumsBySideAndFlow]:
        columns, sums = super()._sum_block(block)
        self._effects.add(block, columns, _change(columns["baseline"], columns["predicted"]))
        return columns, sums

    def _rule_notes(self) -> list[str]:
        """How places were taken to substitute, if that bears on the edits."""
        opens_or_closes = any((places.new | places.gone).any() for places in self.edits.sides.values())
        if not (opens_or_closes or (self.substitution.has_nests and self.edits.destinations.altered.any())):
            return []
        notes = [] if self.saved.segments else [self.substitution.describe()]  # Each segment has its own.
        if self.substitution.strength and not neighbour_search(self.edits, "destination").placed.any():
            notes.append("The destinations have no positions, so none has neighbours, and SUBSTITUTION has no effect.")
        if self.substitution.stations:
            kind = "stations, which open and close at both ends of a trip. If they are zones, set PLACES_ARE=homes"
        else:
            kind = "zones of homes, which keep their own totals. If they are stations, set PLACES_ARE=stations"
        return [f"The places are taken as {kind}.", *notes] if self.edits.after.travel_costs.same_places else notes

    def _outcome(self) -> str:
        return " ".join(self.differences) or "no difference from the baseline"

    def _columns(self, block: Pairs) -> Columns:
        """The pairs that are in reach before or after the edits. One that is only before keeps its old distance."""
        before, baseline = self._edited.before(block), self._baseline.flows(block)
        existed = self.edits.origins.before.exists[block.i] & self.edits.destinations.before.exists[block.j]
        at = np.flatnonzero(block.valid | (baseline > 0) | (before.valid & existed))
        (i, j), baseline, predicted = block.ends(at), baseline.take(at), self._flows(block).take(at)
        old_distance = before.trip_length.take(at)
        distance = np.where(block.valid.take(at), block.trip_length.take(at), old_distance)
        size = np.abs(predicted - baseline) + TIE_BREAK * baseline
        flows = {"baseline": baseline, "predicted": predicted, "size": size}
        return {"i": i, "j": j, "distance": distance, "baseline_distance": old_distance} | flows

    def _pair_fields(self, columns: Columns) -> Columns:
        observed = self._observed.of_pairs(columns["i"], columns["j"])
        return {"observed": observed} | _with_change(columns["baseline"], columns["predicted"])

    def listed_places(self, side: str) -> np.ndarray:
        """The places that are open before or after the edits."""
        return np.asarray(self.edits.sides[side].before.exists | self.snapshot.side(side).exists)

    def _place_fields(self, side: str) -> Columns:
        baseline, predicted = (self._sums[side, flow] for flow in self.FLOWS)
        totals = _with_change(baseline.flow, predicted.flow)
        lower, upper = total_ranges(self._edited, self.intervals, side, predicted.flow, totals["change"])
        fields = {"observed": self._observed.totals(side)} | totals
        fields |= {
            "change_percent": 100 * ratio(totals["change"], baseline.flow),
            "lower": lower,
            "upper": upper,
            "baseline_distance": baseline.mean_distance,
            "predicted_distance": predicted.mean_distance,
            "status": statuses(self.edits.sides[side], self._capacities if side == "destination" else None),
        }
        if side == "origin":
            before = {"baseline_unserved": self._limits.unserved_before(self.snapshot)} if self._limits else {}
            return fields | self._effects.fields() | before | {"unserved": self.unserved}
        if self.placement and self._capacities:
            fields |= capacity_fields(self.snapshot, self.placement, predicted.flow)
            fields["baseline"] = np.fmin(baseline.flow, self._capacities.before)
            fields["lower"], fields["upper"] = within_limits((lower, upper), self.placement, predicted.flow)
        return fields


def _with_change(baseline: np.ndarray, predicted: np.ndarray) -> Columns:
    return {"baseline": baseline, "predicted": predicted, "change": _change(baseline, predicted)}


def _change(baseline: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    change = predicted - baseline
    change[np.abs(change) <= ROUNDING * baseline] = 0.0
    return change
