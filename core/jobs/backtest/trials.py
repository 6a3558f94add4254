"""The scenario of one event, made from the flows before it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...data import SIDES, Places, Snapshot, pair_codes, place_totals, union
from ...errors import NotApplicableError
from ...fitting import Model
from ...inputs import Geography
from ...inputs.flowdata import FlowData
from ...intervals.errors import IntervalErrors
from ...modelfile.saved import LastFlows, SavedModel
from ...models.baselines import Mean
from ...runtime import checkpoint, stage
from ...whatif.baseline import Baseline
from ...whatif.capacity import capacities
from ...whatif.cross_section import learn_substitution
from ...whatif.edited_flows import EditedFlows
from ...whatif.effects import Effects
from ...whatif.events import Event
from ...whatif.from_events import learn_from_events
from ...whatif.limited import LimitedBaseline
from ...whatif.pull import PullModel, pull_gravity
from ...whatif.spells import ends_of
from ...whatif.substitution import Substitution
from ..shared.baseline import PERSISTENCE, Source, scenario_baseline, substitution_of

METHODS = ("predicted", "proportional")


class Settings(NamedTuple):
    """The keywords that ``backtest`` shares with ``scenario``."""

    substitution: float | None
    new_demand: float | None
    places_are: str


@dataclass(eq=False)
class Trial:
    """An event, the ``substitution`` of its scenario, and each destination's change: observed, and by ``METHODS``."""

    effects: Effects
    substitution: Substitution
    changes: dict[str, np.ndarray]
    scenario: np.ndarray  # each destination's flow as ``scenario`` gives it, with no allowance for the far places

    @classmethod
    def of(cls, data: FlowData, effects: Effects, settings: Settings) -> Trial:
        """Fit on the flows before an event, and apply it as an edit."""
        event = effects.event
        with stage(0, 0.8):
            saved = _fitted_before(event, data)
        rules = substitution_of(saved, settings.places_are).with_given(settings.substitution, settings.new_demand)
        before, _ = saved.observed()
        baseline, edited = scenario_baseline(saved, before, Source(PERSISTENCE, [])), _edited(before, event)
        capacity = _capacities(event, data.geography) if data.geography.has_capacities else None
        in_proportion = Substitution(stations=rules.stations).with_given(0.0, 0.0)

        def after(substitution: Substitution, capacity: np.ndarray | None = None) -> np.ndarray:
            checkpoint()
            changes = _changes(baseline, edited, substitution, capacity)
            moved = np.mean([changes[side] for side in ends_of(event.periods_before[0])], axis=0)
            # The baseline fills in unknown flows, so only the difference from it is comparable with observed ones.
            return np.asarray(np.maximum(effects.before + moved / len(event.periods_before), 0))

        scenario = after(rules, capacity)
        changes = map(effects.change, (effects.after, scenario, after(in_proportion)))
        return cls(effects, rules, dict(zip(("observed", *METHODS), changes, strict=True)), scenario)


def _changes(
    baseline: Baseline, edited: Snapshot, rules: Substitution, capacity: np.ndarray | None
) -> dict[str, np.ndarray]:
    """By side, the change in each place's total, as ``scenario`` works it out."""
    if capacity is None:
        flows = EditedFlows(baseline, edited, rules)
        totals = place_totals(flows.snapshot, flows.predicted)
    else:
        limits = LimitedBaseline(baseline, capacity)
        start = limits.start_for(edited, lambda _: capacity, rules.stations)
        flows = EditedFlows(start, edited, rules, capacity_of=lambda _: capacity)
        totals = place_totals(flows.snapshot, limits.place(flows, flows.predicted, capacity, flows.totals))
        baseline = limits.limited
    return {side: totals[side] - baseline.totals[side] for side in SIDES}


def _capacities(event: Event, geography: Geography) -> np.ndarray:
    """Each destination's capacity over the first window. One that opened has that of its first period."""
    snapshots = event.periods_before[-1].snapshot, event.periods_after[0].snapshot
    before, after = (capacities(geography, snapshot, snapshot.period) for snapshot in snapshots)
    return np.asarray(np.where(event.opened, after, before) * len(event.periods_before))


def _fitted_before(event: Event, data: FlowData) -> SavedModel:
    """As much of a saved model as a scenario from observed flows needs. It is given no flow after the first window."""
    earlier = data.slice_periods(None, event.periods_before[-1].snapshot.step + 1)
    window = event.before()
    train = earlier.with_flows([window], data.geography).for_one_run()
    pull_model = PullModel.fit(train)
    try:
        model: Model = pull_gravity(None).shared_fit(train)
    except NotApplicableError:
        model = Mean().fit(train)  # It only fills in unknown flows.
    saved = SavedModel(model.name, model, data.geography, pull_model, IntervalErrors(), {}, LastFlows.of(window))
    saved.substitution = learn_from_events(earlier, learn_substitution(window, pull_model))
    return saved


def _edited(before: Snapshot, event: Event) -> Snapshot:
    """The places before the event, less those that closed, and with those that opened as their layer has them after.

    Other places keep their masses, since later ones may be made from the flows that are to be predicted.
    """
    after = event.periods_after[0].snapshot
    places = {side: before.side(side) for side in SIDES}
    for side in ends_of(event.periods_before[0]):
        places[side] = _with_changes(before.side(side), after.side(side), event)
    edited = replace(before, origins=places["origin"], destinations=places["destination"])
    if before.only_pairs is not None:
        (height, width), opened = before.shape, np.flatnonzero(event.opened)
        new_pairs = [pair_codes(np.arange(height)[:, None], opened, width).ravel()]
        if before.travel_costs.same_places:
            new_pairs.append(pair_codes(opened[:, None], np.arange(width), width).ravel())
        edited.only_pairs = union([before.only_pairs, *new_pairs])
    return replace(edited, travel_costs=after.travel_costs)


def _with_changes(before: Places, after: Places, event: Event) -> Places:
    def chosen(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.where(event.opened, new, old)

    names = ("lon", "lat", "x", "y", "area", "remote", "mass", "raw_mass")
    values: dict = {name: chosen(getattr(before, name), getattr(after, name)) for name in names}
    attributes = {name: chosen(old, after.attributes[name]) for name, old in before.attributes.items()}
    return replace(before, exists=before.exists & ~event.closed | event.opened, attributes=attributes, **values)
