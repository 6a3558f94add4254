"""A baseline's flows beside those after some edits."""

import numpy as np

from ...data import SIDES, Columns, Pairs, Predictor, ratio
from ...intervals.bounds import Intervals
from ...modelfile.saved import SavedModel
from ...whatif.describe import differences, statuses
from ...whatif.edited_flows import EditedFlows
from ...wording import Note, Topic
from ..shared.baseline import Source
from ..shared.flow_result import FlowResult
from .observed import Observed
from .ranges import total_ranges

ROUNDING = 1e-12  # A change below this share of the baseline is none, or a map would draw it as a loss.
TIE_BREAK = 1e-9  # The lines are the largest changes, and after them the largest flows: size = |change| + this × flow.


class ScenarioResult(FlowResult):
    """The tables of a scenario. ``Scenario`` adds the report, and lists the attributes."""

    FLOWS = ("baseline", "predicted")

    def __init__(
        self,
        saved: SavedModel,
        edited: EditedFlows,
        flows: Predictor,
        fixed_sides: list[str],
        level: float,
        source: Source,
        max_lines: int,
        notes: list[str],
    ) -> None:
        snapshot, edits = edited.snapshot, edited.edits
        self.saved, self.edits, self.level, self.source = saved, edits, level, source
        self.substitution, self._edited = edited.substitution, edited
        self._observed = Observed(saved.last, snapshot)
        self.differences = differences(edits) + [f"The {side}s must meet the given totals." for side in fixed_sides]

        new = {side: edits.sides[side].new for side in SIDES}
        errors = saved.interval_errors.of_scenario(self.substitution.stations)
        intervals = Intervals(errors, level, saved.geography, snapshot, new, source.pivot)
        self.intervals = intervals.given_overall_total() if fixed_sides else intervals
        ranges = [Note(self.intervals.new_place_note(side), Topic.NEW_PLACE_RANGE) for side in SIDES if new[side].any()]

        depends_on = {
            "mass": edits.destinations.resized.any() or new["destination"].any(),
            "decay": edits.costs_differ or new["destination"].any(),
        }
        pull_warnings = [text for term, text in saved.pull_model.warnings.items() if depends_on[term]]
        super().__init__(
            snapshot, flows, max_lines, [*notes, *self._rule_notes(), *ranges], [*pull_warnings, *saved.warnings]
        )

        baseline, predicted = (self._sums["origin", flow].flow for flow in self.FLOWS)
        self.unserved_origins = unserved = edits.origins.after.exists & (baseline > 0) & (predicted == 0)
        if unserved.any():
            warning = (
                f"{np.count_nonzero(unserved):,} origin(s) have no destination left in reach, and their flow of "
                f"{baseline[unserved].sum():,.6g} is lost: {snapshot.origins.names(unserved, 20)}."
            )
            self.warnings.insert(0, warning)
        if not self.differences:
            rows = "" if self.period is None else f" Of a layer with periods, the rows for {self.period} count."
            warning = f"The scenario equals the baseline. Name destinations to CLOSE, or give an edited layer.{rows}"
            self.warnings.insert(0, warning)

    def _rule_notes(self) -> list[str]:
        """How places were taken to substitute, if any opens or closes."""
        if not any((places.new | places.gone).any() for places in self.edits.sides.values()):
            return []
        notes = [self.substitution.describe()]
        if self.substitution.stations:
            kind = "stations, which open and close at both ends of a trip. If they are zones, set PLACES_ARE=homes"
        else:
            kind = "zones of homes, which keep their own totals. If they are stations, set PLACES_ARE=stations"
        return [f"The places are taken as {kind}.", *notes] if self.edits.after.travel_costs.same_places else notes

    def _outcome(self) -> str:
        return " ".join(self.differences) or "no difference from the baseline"

    def _columns(self, block: Pairs) -> Columns:
        """The pairs that are in reach before or after the edits. One that is only before keeps its old distance."""
        before, baseline = self._edited.before(block), self._edited.baseline.flows(block)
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
        fields, places = _with_change(baseline.flow, predicted.flow), self.edits.sides[side]
        lower, upper = total_ranges(self._edited, self.intervals, side, predicted.flow, fields["change"])
        return (
            {"observed": self._observed.totals(side)}
            | fields
            | {
                "change_percent": 100 * ratio(fields["change"], baseline.flow),
                "lower": lower,
                "upper": upper,
                "baseline_distance": baseline.mean_distance,
                "predicted_distance": predicted.mean_distance,
                "status": statuses(places),
            }
        )


def _with_change(baseline: np.ndarray, predicted: np.ndarray) -> Columns:
    change = predicted - baseline
    change[np.abs(change) <= ROUNDING * baseline] = 0.0
    return {"baseline": baseline, "predicted": predicted, "change": change}
