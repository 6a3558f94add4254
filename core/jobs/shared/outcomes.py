"""From the edited places to the flows of each segment. A model without segments is the case of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...data import Pairs, Predictor, Snapshot, place_totals, ratio, summed
from ...inputs import Geography
from ...modelfile.saved import SavedModel
from ...runtime import in_steps
from ...whatif.baseline import Baseline
from ...whatif.capacity import Placement
from ...whatif.edited_flows import EditedFlows
from ...whatif.likeness import Likeness
from ...whatif.substitution import Substitution
from ...whatif.totals import given_totals
from .baseline import Source, scenario_baseline, scenario_source
from .limits import Limits, place_within
from .segment_flows import scale_sum_to_totals


class Outcome(NamedTuple):
    """What one model makes of the edits."""

    saved: SavedModel
    source: Source
    edited: EditedFlows
    flows: Predictor  # those of ``edited``, scaled to the ``given`` totals
    given: dict[str, np.ndarray]  # by side
    limits: Limits | None
    placement: Placement | None  # ``flows`` within the ``limits``


@dataclass
class Question:
    """What a scenario asks, which is the same for every segment."""

    base: Geography
    edited: Geography
    period: Any
    before: Snapshot
    after: Snapshot
    pivot: bool
    has_other_base: bool  # whether ``base`` is not the model's own, so that a baseline must not be kept with the model
    sides_with_totals: list[str]
    like: Likeness | None
    rules_of: Callable[[SavedModel], Substitution]

    def outcomes(self, saved: SavedModel, notes: list[str]) -> tuple[Outcome, list[Outcome]]:
        """The outcome for all of a model's flows, and that for each of its segments. ``notes`` is added to."""
        models = saved.by_segment
        sources = [scenario_source(each, self.before, self.pivot) for each in models]
        baselines = in_steps(lambda at: self._baseline(models[at], sources[at], saved), range(len(models)))
        limits = Limits.sharing(baselines, self.base, self.edited, self.period) if self.edited.has_capacities else []
        edited = self._edited(models, baselines, limits)
        snapshot, flows = edited[0].snapshot, [each.predicted for each in edited]
        if given := given_totals(self.edited, snapshot, self.period, self.sides_with_totals):
            flows = scale_sum_to_totals(saved, snapshot, flows, summed([each.pull for each in edited]), given, notes)
        placed = list(zip(limits, place_within(limits, edited, flows, given), strict=True)) if limits else None
        parts = [
            Outcome(each, sources[at], edited[at], flows[at], given, *(placed[at] if placed else (None, None)))
            for at, each in enumerate(models)
        ]
        return (self._sum(saved, baselines, parts), parts) if saved.segments else (parts[0], [])

    def _baseline(self, saved: SavedModel, source: Source, whole: SavedModel) -> Baseline:
        compute = partial(scenario_baseline, saved, self.before, source, whole)
        return (
            compute()
            if self.has_other_base
            else saved.cached((self.before.period, self.before.is_average, source.name), compute)
        )

    def _edited(
        self, models: Sequence[SavedModel], baselines: Sequence[Baseline], limits: Sequence[Limits]
    ) -> list[EditedFlows]:
        """Each segment's flows after the edits. The room of a new or grown place is split by what each would send."""
        rules = list(map(self.rules_of, models))
        if limits and not self.sides_with_totals:
            baselines = [each.baseline.start_for(self.after, each.after, rules[0].stations) for each in limits]

        def edit(capacity_of: Callable[[int, Snapshot], np.ndarray] | None) -> list[EditedFlows]:
            def of_segment(at: int) -> EditedFlows:
                own = partial(capacity_of, at) if capacity_of else None
                return EditedFlows(baselines[at], self.after, rules[at], self.like, own)

            return in_steps(of_segment, range(len(models)))

        if len(limits) == 1:
            return edit(lambda _, snapshot: limits[0].after(snapshot))
        unlimited = edit(None)
        snapshot, places = unlimited[0].snapshot, unlimited[0].edits.destinations
        takes_from_neighbours = places.new | (places.altered & any(each.has_nests for each in rules))
        if not limits or np.isnan(limits[0].after(snapshot)[takes_from_neighbours]).all():
            return unlimited
        demand = np.array([place_totals(snapshot, each.predicted)["destination"] for each in unlimited])
        shares = ratio(demand, demand.sum(axis=0), otherwise=1)
        return edit(lambda at, snapshot: limits[at].after(snapshot) * shares[at])

    def _sum(self, saved: SavedModel, baselines: list[Baseline], parts: list[Outcome]) -> Outcome:
        """The sum of the segments' flows. The pooled model tells only what was edited, and how sure the totals are."""
        source = scenario_source(saved, self.before, self.pivot)
        baseline = replace(self._baseline(saved, source, saved), predict=summed([each.flows for each in baselines]))
        limits = [each.limits for each in parts if each.limits]
        whole = Limits.of_sum(baseline, limits) if limits else None
        (edited,) = self._edited([saved], [baseline], [whole] if whole else [])
        placement = Placement.of_sum([each.placement for each in parts if each.placement]) if limits else None
        return Outcome(saved, source, edited, summed([each.flows for each in parts]), parts[0].given, whole, placement)


def site_distance(pairs: Pairs) -> np.ndarray:
    """The distance as measured, so that a site next door is 0 away. Within a zone it is that of the models."""
    raw = pairs.raw_distance
    return np.where(pairs.intrazonal, pairs.distance, raw) if pairs.snapshot.travel_costs.same_places else raw
